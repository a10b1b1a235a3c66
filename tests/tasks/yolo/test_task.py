import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import coldframe
from coldframe.configs.auto import take_stored
from coldframe.configs.compare import flatten
from coldframe.configs.loading.loader import to_yaml
from coldframe.dataloaders.faults import NOTES
from coldframe.dataloaders.reader import Stream
from coldframe.tasks.yolo.anchor_fitting import fit_anchors
from coldframe.testing import check_task
from tests.clips import clip_record
from tests.support import ROOT, box_record, write_records

BOXES = ((0.25, 0.125, 0.75, 0.5), (0.0, 0.5, 0.25, 1.0), (0.5, 0.5, 1.0, 0.75))
TINY = {
    "input_size": [32, 48, 3],
    "backbone.darknet": {"model_id": "cspdarknettiny", "width_scale": 0.125}
    | {"min_level": 2, "max_level": 2},
    "decoder.yolo_decoder.type": "tiny",
    "detection_generator": {"scale_xy": 1.5, "max_boxes": 5},
    "loss.object_normalizer": 1,
    "anchors": "auto",
}


@pytest.fixture
def configure(tmp_path):
    def configure(recipe, labels=(1, 2, 13), changes=None, **task):
        records = [box_record(BOXES, labels, changes, seed) for seed in range(4)]
        data = {"input_path": write_records(tmp_path / "data.tfrecord", records)}
        data |= {"global_batch_size": 2, "parser.max_num_instances": 12}
        tiny = {"model": TINY, "train_data": data, "validation_data": data}
        layers = [{"task": tiny, "runtime.mixed_precision_dtype": "float32"}, {"task": task}]
        return coldframe.get_experiment(recipe, overrides=layers)

    return configure


def first_batch(task, data):
    return next(iter(task.build_inputs(data)))


@pytest.mark.slow
def test_the_task_keeps_the_contract(configure, two_cpus):
    check_task(configure("yolo_darknet", model={"num_classes": None}))


@pytest.mark.parametrize("is_anchor_free", [False, True])
@pytest.mark.slow
def test_both_forms_of_an_augmented_batch_give_the_same_loss_and_picture(configure, is_anchor_free):
    free = {"anchor_boxes.level_limits": [], "detection_generator.box_type": "anchor_free"}
    data = {"seed": 1, "parser.mosaic.mosaic_frequency": 0, "parser.aug_rand_translate": 0.2}
    config = configure("scaled_yolo", model=free if is_anchor_free else {}, train_data=data).task
    task, results = coldframe.get_task(config), []
    model = task.build_model()
    for config.train_data.parser.targets in ("host", "device"):
        batch = first_batch(task, config.train_data)
        inputs, labels = task.prepare(*batch)
        losses = task.compute_losses(labels, model(inputs))
        picture = task.draw_input(*tf.nest.map_structure(lambda rows: rows[0].numpy(), batch))
        results.append((picture, [[loss.total, loss.count] for loss in losses.values()]))
    assert_array_equal(results[0][0], results[1][0])
    assert_allclose(results[0][1], results[1][1], rtol=1e-5)
    assert np.min(results[0][1]) > 0


@pytest.mark.parametrize(
    "parser", [{}, {"letter_box": False}, {"label_format": "dense", "targets": "host"}]
)
def test_logits_that_encode_the_labels_predict_the_original_boxes(configure, parser):
    config = configure("scaled_yolo", validation_data={"parser": parser}).task
    config.validation_data.parser.anchor_thresh = 1.9
    task = coldframe.get_task(config)
    batch = next(iter(task.build_batches(config.validation_data, None, Stream())))
    assert tf.string not in [value.dtype for value in tf.nest.flatten(batch)]
    inputs, labels = task.prepare(batch.inputs, batch.labels, training=False)
    anchors = np.array([anchor.box for anchor in task.config.model.anchor_boxes.boxes])
    logits = np.full((2, 8, 12, 3, 85), -20, np.float32)
    for (row, column, anchor), label in zip(
        labels["inds"]["2"][0], labels["upds"]["2"][0].numpy(), strict=True
    ):
        if label[4]:
            shift = (label[:2] * [12, 8] - [column, row] + 0.25) / 1.5
            shares = np.append(shift, np.sqrt(label[2:4] * [48, 32] / anchors[anchor]) / 2)
            shares = shares.clip(1e-6, 1 - 1e-6)
            logits[0, row, column, anchor, :4] = np.log(shares / (1 - shares))
            logits[0, row, column, anchor, [4, 5 + int(label[5])]] = 5
    outputs = {"2": tf.reshape(logits, [2, 8, 12, -1])}
    found = task.predict(lambda *_, **__: outputs, inputs, labels)
    assert_array_equal(found["num_detections"], [3, 0])
    order = np.argsort(found["classes"][0, :3])
    assert_array_equal(found["classes"].numpy()[0, order], [1, 2, 13])
    assert_allclose(found["boxes"].numpy()[0, order], np.array(BOXES) * [24, 32, 24, 32], atol=0.01)


def test_the_anchor_free_demo_recolours_no_more_than_its_recipe_does_with_anchors(tmp_path):
    Image.new("RGB", (32, 32), (40, 40, 40)).save(tmp_path / "grey.png")
    grey = {"image/encoded": (tmp_path / "grey.png").read_bytes(), "image/height": 32}
    data = {"input_path": write_records(tmp_path / "a.tfrecord", [box_record(changes=grey)])}
    data |= {"seed": 0, "global_batch_size": 32, "parser.mosaic.mosaic_frequency": 0}
    overrides = {"task": {"train_data": data, "validation_data.input_path": data["input_path"]}}
    config = coldframe.get_experiment("yolo_small", ROOT / "configs/demo_yolo.yaml", overrides).task
    images, _ = first_batch(coldframe.get_task(config), config.train_data)
    gains = images.numpy()[:, 64, 64, 0] / 40
    assert 0.8 <= gains.min() < 0.95 and 1.05 < gains.max() <= 1.2


@pytest.mark.parametrize(("brightness", "notes"), [(0.2, 1), (1.2, 0)])
def test_a_colour_gain_that_would_be_read_as_a_factor_is_noted(
    configure, logged, brightness, notes
):
    config = configure("yolo_darknet", train_data={"parser.aug_rand_brightness": brightness})
    coldframe.get_task(config.task).resolve()
    assert sum("up to 5 times. For changes of 20%, set it to 1.2" in t for t in logged) == notes


def test_coco_ids_are_packed_and_other_objects_are_counted(configure):
    names = {"image/object/class/text": ["person", "street sign", "toothbrush"]}
    task = coldframe.get_task(configure("yolo_darknet", (1, 12, 90), names).task)
    example = next(iter(task.build_reader(task.config.train_data).examples()))
    assert_array_equal(example["groundtruth_outputs"], [0, 79])
    assert_array_equal(example["groundtruth_boxes"], [BOXES[0], BOXES[2]])
    assert example[NOTES]["objects outside COCO's 80 classes, dropped by coco91_to_80"] == 1
    assert (task.classes.size, task.classes.names[90]) == (80, "toothbrush")


@pytest.mark.parametrize(("num_classes", "outputs"), [(None, [0, 1, 2]), (80, [0, 12, 26])])
def test_data_with_a_label_map_is_not_taken_for_coco(configure, tmp_path, num_classes, outputs):
    (tmp_path / "labels.csv").write_text("id,name\n0,ant\n12,bee\n26,fly\n")
    settings = {"label_map": str(tmp_path / "labels.csv"), "model.num_classes": num_classes}
    task = coldframe.get_task(configure("yolo_darknet", (0, 12, 26), **settings).task)
    example = next(iter(task.build_reader(task.config.train_data).examples()))
    assert_array_equal(example["groundtruth_outputs"], outputs)


@pytest.mark.parametrize(("letter_box", "width"), [(False, 48), (True, 32 * 32 / 24)])
def test_fitted_anchors_are_the_boxes_sizes_and_are_saved(configure, tmp_path, letter_box, width):
    no_size = {"image/height": None, "image/width": None}
    config = configure("scaled_yolo", changes=no_size, train_data={"parser.letter_box": letter_box})
    config.task = coldframe.get_task(config.task).resolve()
    (tmp_path / "params.yaml").write_text(to_yaml(config))
    (tmp_path / "data.tfrecord").unlink()
    saved = coldframe.get_experiment(config_files=tmp_path / "params.yaml").task
    anchors = [
        anchor.box for anchor in coldframe.get_task(saved).resolve().model.anchor_boxes.boxes
    ]
    expected = [[0.25 * width, 16], [0.375 * width, 16], [0.5 * width, 8]]
    assert_allclose(sorted(anchors), expected, atol=0.05)


def test_a_rare_size_gets_an_anchor_of_its_own():
    random = np.random.default_rng(0)
    centres = [[8, 6]] * 10 + [[40, 60]] * 500 + [[200, 90]] * 10
    anchors = fit_anchors(centres * random.uniform(0.95, 1.05, (520, 2)), 3)
    assert_allclose(anchors, [[8, 6], [40, 60], [200, 90]], rtol=0.04)
    assert_array_equal(fit_anchors(np.array([[5.0, 7.0]]), 3), [[5, 7]] * 3)


def test_anchors_cannot_be_fitted_to_no_boxes(configure, tmp_path):
    config = configure("scaled_yolo").task
    write_records(tmp_path / "data.tfrecord", [box_record((), ())])
    with pytest.raises(coldframe.DataError, match="no box to fit anchors to"):
        coldframe.get_task(config).resolve()


def test_yolov4_tiny_has_its_published_size():
    model = coldframe.get_task(coldframe.get_experiment("yolo_tiny_coco").task).build_model()
    assert round(model.count_params() / 1e6, 2) == 6.06
    assert [model.output[level].shape[1:] for level in "45"] == [(26, 26, 255), (13, 13, 255)]


@pytest.mark.parametrize("targets", ["host", "device"])
@pytest.mark.slow
def test_the_annotated_frames_of_clips_give_labels_with_their_weights(configure, tmp_path, targets):
    lists = {"region/is_annotated": [1, 0], "region/label/confidence": [[0.25, 0.0], [1.0]]}
    clips = write_records(tmp_path / "clips", [clip_record([["dog", "cat"], ["cat"]], lists=lists)])
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    data = {"input_path": clips, "decoder.type": "sequence_decoder", "parser.targets": targets}
    data |= {"seed": 0, "parser.mosaic.mosaic_frequency": 0}
    anchors = {
        "anchors": None,
        "anchor_boxes.boxes": [{"box": [side, side]} for side in (8, 16, 24)],
    }
    names, model = str(tmp_path / "names.txt"), anchors | {"num_classes": None}
    config = configure("yolo_darknet", train_data=data, label_map=names, model=model).task
    task = coldframe.get_task(config)
    _, labels = task.prepare(*first_batch(task, config.train_data))
    rows = labels["upds"]["2"].numpy().reshape(-1, 6)
    assert {(weight, output) for *_, weight, output in rows if weight} == {(0.25, 1)}


def test_a_resumed_run_fits_the_same_anchors_again(configure):
    first = coldframe.get_task(
        configure("yolo_darknet", model={"num_classes": None}).task
    ).resolve()
    again = configure("yolo_darknet", model={"num_classes": None}).task
    take_stored(again, flatten({"task": first.as_dict()}))
    assert coldframe.get_task(again).resolve().model == first.model
