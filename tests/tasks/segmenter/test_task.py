import json
import math

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.cli.main import main
from coldframe.dataloaders.checks import check_sample
from coldframe.dataloaders.decoders.boxes import ClassNames
from coldframe.dataloaders.faults import FAULT
from coldframe.inference.writers.base import Found, ModelFacts
from coldframe.inference.writers.mask_images import MaskImageWriter
from coldframe.ops import bilinear
from coldframe.ops.tiles import windows
from coldframe.ops.transforms.sample import UNLABELLED
from coldframe.records import keys, masks
from coldframe.records.classes import ClassTable
from coldframe.tasks.segmenter import serving
from coldframe.tasks.segmenter.config import SegmenterLosses
from coldframe.tasks.segmenter.decoder import ENCODED, TABLE, PixelDecoder
from coldframe.tasks.segmenter.evaluator import PixelEvaluator
from coldframe.tasks.segmenter.losses import pixel_loss
from coldframe.testing import check_task
from tests.inference.scenes import crossing, write_video
from tests.support import write_records
from tests.tasks.segmenter.samples import blocks, experiment, garden_record, mask_folder, png

DEEPLAB = {
    "backbone.type": "tiny",
    "decoder": {"type": "aspp", "aspp": {"level": 3, "dilation_rates": [2], "num_filters": 8}},
}


def task_of(*overrides):
    task = coldframe.get_task(experiment(*overrides).task)
    task.resolve()
    return task


def records(folder, *listed):
    path = write_records(folder / "a.tfrecord", listed)
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model": DEEPLAB, "losses.top_k_percent_pixels": 0.5},
        {"freeze_backbone": True, "cached_views": 1},
    ],
)
def test_the_segmenter_keeps_the_task_contract(tmp_path, two_cpus, settings):
    config = experiment(mask_folder(tmp_path), {"task": settings})
    check_task(config, ("saved_model", "onnx", "tflite"))


def test_matrix_products_resize_as_tensorflow_does():
    features = tf.random.stateless_normal([2, 5, 7, 3], [0, 0])
    expected = tf.image.resize(features, (12, 20))
    np.testing.assert_allclose(bilinear.resize_features(features, (12, 20)), expected, atol=1e-5)
    planes = bilinear.resize_planes(tf.transpose(features, [0, 3, 1, 2]), (12, 20))
    np.testing.assert_allclose(tf.transpose(planes, [0, 2, 3, 1]), expected, atol=1e-5)


def test_the_loss_on_paper_leaves_out_ignored_pixels():
    logits, labels = tf.math.log([[[[1.0, 3.0]] * 3]]), tf.constant([[[0, 1, 255]]], tf.uint8)
    total, count = pixel_loss(logits, labels, SegmenterLosses(), [2.0, 1.0])
    assert (float(total[0]), float(count[0])) == pytest.approx(
        (2 * math.log(4) + math.log(4 / 3), 2)
    )


def test_logits_are_resized_before_the_argmax_in_bands(monkeypatch):
    monkeypatch.setattr(serving, "VALUES_AT_ONCE", 500)
    logits = np.random.default_rng(0).normal(size=(6, 8, 4)).astype(np.float32)
    expected = tf.image.resize(logits, (30, 80)).numpy().argmax(axis=2)[:, :60]
    assert (serving.best_outputs(logits, np.array([1, 0.75]), (30, 60)) == expected).all()


def test_classes_come_from_the_masks_of_records_and_iou_from_one_matrix(tmp_path, logged):
    first, second = np.uint8([[0, 0, 4, 255]]), np.uint8([[4, 4], [9, 9]])
    task = task_of(records(tmp_path, garden_record(first), garden_record(second)))
    assert task.classes.names == {0: "0", 4: "4", 9: "9"}
    assert any("values are [0, 4, 9]; 255 is ignored" in line for line in logged)
    evaluator, examples = (
        task.build_evaluator(),
        task.build_reader(task.config.validation_data).examples(),
    )
    for example, ids in zip(
        examples.as_numpy_iterator(), ([[0, 4, 4, 9]], [[4, 4], [9, 4]]), strict=True
    ):
        evaluator.update(example, {"label_image": np.uint8(ids)})
    ious = {"iou/0": 1 / 2, "iou/4": 3 / 5, "iou/9": 1 / 2}
    expected = {"mean_iou": 1.6 / 3, "pixel_accuracy": 5 / 7, **ious}
    assert evaluator.result().metrics == pytest.approx(expected)


@pytest.mark.parametrize("ignored", ["sky", "unknown"])
def test_the_ignored_value_stays_so_when_classes_go_by_name(ignored):
    classes = ClassTable.compact({0: "sky", 1: "sea", 2: "sand"})
    decoder = PixelDecoder(classes, 0, ClassNames({"sky": 0, "sea": 1, "sand": 2}, classes))
    listed = {keys.LABEL_IMAGE_IDS: [0, 1, 2], keys.LABEL_IMAGE_NAMES: [ignored, "sand", "sea"]}
    example = decoder.parse(tf.constant(garden_record(blocks(0), changes=listed)))
    assert example[FAULT] == "" and example[TABLE].numpy()[:3].tolist() == [UNLABELLED, 2, 1]


def test_an_image_with_nan_is_wrong_and_a_rare_class_is_to_get_more_weight():
    evaluator = PixelEvaluator(ClassTable.compact({0: "wall", 1: "crack"}))
    truth = np.uint8([[0] * 9 + [1]])
    for logit in (0, np.nan):
        prediction = {"label_image": 0 * truth, "logits": np.full((1, 1, 2), logit)}
        evaluator.update({ENCODED: png(truth), TABLE: np.arange(2)}, prediction)
    scores = evaluator.result()
    assert (scores.metrics["pixel_accuracy"], scores.metrics["iou/wall"]) == (9 / 20, 9 / 19)
    assert "1 image with NaN" in scores.notes[0] and "class_weights" in scores.advice[0]


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (
            garden_record(blocks(0, values=(0, 5))),
            "has the value 5, which is not in the range 0 to 2",
        ),
        (
            garden_record(blocks(0), np.zeros((8, 9), np.uint8)),
            "mask is 60x40, but its image is 9x8",
        ),
        (garden_record(np.dstack([blocks(0)] * 3), blocks(0)), "no grey PNG"),
        (
            garden_record(blocks(0), changes={"image/segmentation/class/encoded": None}),
            "is missing",
        ),
        (
            garden_record(
                blocks(0), changes={"image/segmentation/class/encoded": png(blocks(0))[:60]}
            ),
            "mask cannot be decoded",
        ),
    ],
    ids=range(5),
)
def test_a_faulty_mask_is_refused_with_its_record(tmp_path, record, said):
    data = records(tmp_path, garden_record(blocks(1)), record)
    task = task_of(data, "task.model.num_classes=3")
    with pytest.raises(coldframe.DataError, match=f"record 2.*{said}"):
        check_sample(task.build_reader(task.config.train_data))


@pytest.mark.parametrize(
    "settings",
    [
        {"train_data": {"aug_scale_min": 0.5, "aug_scale_max": 2}},
        {"train_data": {"preserve_aspect_ratio": False, "parser.transforms": ["quarter_turns"]}},
        {"train_data": {"output_size": [64, 128], "crop_size": [32, 64]}},
        {"tile": 40},
    ],
)
def test_labels_stay_on_their_pixels(tmp_path, settings):
    plain = "task.train_data={seed: 0, parser.transforms: []}"
    task = task_of(mask_folder(tmp_path, size=(60, 90)), plain, {"task": settings})
    images, labels = next(iter(task.build_inputs(task.config.train_data).rebatch(24)))
    grey, outputs = images.numpy()[..., 0], labels["masks"].numpy()
    for output, level in {0: 0, 1: 128, 2: 255}.items():
        assert np.mean(np.abs(grey[outputs == output] - float(level)) < 64) > 0.93
    assert not grey[outputs == 255].any()


def test_tiles_join_to_the_image_that_they_were_cut_from(tmp_path):
    joined = task_of(mask_folder(tmp_path)).build_serving().merged
    whole, places = blocks(0, (100, 170)), windows((100, 170), (40, 64)).numpy()
    parts = [
        {"label_image": whole[top:bottom, left:right].copy()} for top, left, bottom, right in places
    ]
    for part, (top, left, bottom, right) in zip(parts, places, strict=True):
        # A tile is least sure along its seams.
        part["label_image"][: 3 * (top > 0)] = part["label_image"][:, : 3 * (left > 0)] = 9
        part["label_image"][40 - 3 * (bottom < 100) :] = part["label_image"][
            :, 64 - 3 * (right < 170) :
        ] = 9
    assert (joined(places, parts)["label_image"] == whole).all()


@pytest.mark.parametrize(("width", "is_tiled"), [(6, True), (400, False)])
def test_large_images_are_tiled_only_for_thin_classes(tmp_path, width, is_tiled):
    stripes = np.uint8(np.tile(np.arange(2400) // width % 2, (1600, 1)))
    task = task_of(records(tmp_path, garden_record(stripes)), "task.model.input_size=auto")
    assert bool(task.config.tile) == is_tiled


@pytest.mark.parametrize(
    ("source", "mode", "expected"),
    [
        ({"mode": "grey", "values": [0, 128, 255], "colours": []}, "L", [0, 255]),
        ({"mode": "grey", "values": [0, 1, 900], "colours": []}, "I;16", [0, 900]),
        (
            {"mode": "palette", "values": [3, 1, 8], "colours": ["#010203", "#000000", "#FF0000"]},
            "P",
            [3, 8],
        ),
        (
            {"mode": "colour", "values": [], "colours": ["#010203", "#000000", "#FF0000"]},
            "RGB",
            None,
        ),
    ],
)
def test_masks_are_written_in_the_values_of_the_source(tmp_path, source, mode, expected):
    facts = ModelFacts("m", {0: "a", 2: "c"}, None, False, {"mask_files": source})
    entry = {"category_id": 2, "segmentation": masks.of_pixels(np.array([[False, True]]))}
    MaskImageWriter(tmp_path, facts).add(Found("in/a.jpg", 2, 1, [entry], None))
    image = Image.open(tmp_path / "in/a.png")
    assert image.mode == mode and (not expected or np.asarray(image).tolist() == [expected])
    assert not source["colours"] or np.asarray(image.convert("RGB")).tolist() == [
        [[1, 2, 3], [255, 0, 0]]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("tile", ["null", "40"])
def test_the_masks_that_predict_writes_are_those_that_were_scored(tmp_path, monkeypatch, tile):
    monkeypatch.chdir(tmp_path)
    more = f"task.tile={tile},trainer.train_steps=300,task.model.backbone.type=tiny"
    more += ",trainer.optimizer_config.learning_rate.cosine.initial_learning_rate=0.01"
    coldframe.run(experiment(mask_folder(tmp_path / "data"), more), "run")
    assert main(["predict", "--model_dir=run", "--out=found", "data/images"]) == 0
    found, truth = (
        np.array([Image.open(f"{folder}/masks/{n}.png") for n in range(6)])
        for folder in ("found", "data")
    )
    line = coldframe.evaluate("run", data="data")
    assert line["pixel_accuracy"] == pytest.approx(np.mean(found == truth), abs=1e-3)
    assert line["pixel_accuracy"] > 0.5
    [one] = coldframe.load("run").predict("data/images/0.png")
    assert (np.uint8([0, 128, 255])[one["mask"]] == found[0]).mean() > 0.999
    # Without the middle level, the other data gives 255 another id.
    mask_folder(tmp_path / "other", values=(0, 255))
    assert coldframe.evaluate("run", data="other")["iou/255"] > 0.3
    write_video(tmp_path / "clip.mp4", crossing(2), codec="mpeg4", pixels="yuv420p")
    assert main(["predict", "--model_dir=run", "--out=moving", "clip.mp4"]) == 0
    assert len([*tmp_path.glob("moving/masks/clip/*.png")]) == 2
    assert {e["frame"] for e in json.loads((tmp_path / "moving/predictions.json").read_text())} == {
        0,
        1,
    }
