import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.engine.weights.initial import initialise
from coldframe.errors import DataError
from coldframe.evaluation.boxes import BoxEvaluator
from coldframe.inference.inputs import record_items
from coldframe.testing import check_task
from tests.clips import bank, clip_record, random_run, tiny
from tests.support import write_records

ROWS = [[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]]
IMAGE = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    lists = {"region/is_annotated": [1, 0, 1]}
    clips = [
        clip_record([["dog"], ["cat"], []], bank(ROWS), lists),
        clip_record([["cat"]], {"image/context_feature_length": 3}, name="g"),
    ]
    write_records(folder / "clips.tfrecord", clips)
    return folder


def configured(experiment, folder):
    config = tiny(experiment, folder, str(folder / "clips.tfrecord"))
    if experiment == "context_small":
        config.task.model.context.feature_length = 3
    return config


@pytest.fixture(scope="module")
def predictor(folder):
    return coldframe.load(random_run(configured("context_small", folder), folder / "run"))


@pytest.mark.slow
def test_the_task_keeps_the_contract(folder, two_cpus):
    check_task(configured("context_small", folder))


def test_prediction_reads_the_real_rows_of_a_bank_and_takes_none_as_empty(predictor):
    padded = {"context_features": [*ROWS, [np.nan] * 3], "valid_context_size": 2}
    inputs = [{}, {"context_features": ROWS}, padded]
    empty, given, spoilt = predictor.predict([{"image": IMAGE, **more} for more in inputs])
    assert len(empty["scores"]) == 5 and np.isfinite(empty["boxes"]).all()
    assert not np.allclose(given["scores"], empty["scores"])
    np.testing.assert_allclose(spoilt["scores"], given["scores"], atol=1e-6)
    with pytest.raises(DataError, match="takes rows of 3"):
        predictor.predict({"image": IMAGE, "context_features": [[1, 2]]})


def test_prediction_takes_every_frame_of_a_record_with_its_bank(predictor, folder):
    faults = []
    paths = [str(folder / "clips.tfrecord"), write_records(folder / "bare", [clip_record()])]
    banks = {
        item.id: item.examples[0]["context_features"].tolist()
        for item in record_items(predictor, paths, faults.append)
    }
    assert banks == {"f0": ROWS, "f1": ROWS, "f2": ROWS, "g0": []}
    assert len(faults) == 1 and "image/context_feature_length is missing" in faults[0]


def test_a_model_started_from_a_plain_run_gives_that_runs_outputs(folder):
    plain = random_run(configured("retinanet_small", folder), folder / "plain")
    config = configured("context_small", folder)
    config.task.init_checkpoint = str(plain)
    config.task.model.context.max_num_context_features = 2
    task = coldframe.get_task(config.task)
    model = task.build_model()
    initialise(model, task)
    image = tf.constant(IMAGE[None, :16, :24] / 99, tf.float32)
    memory = {"context_features": tf.constant([ROWS]), "valid_context_size": tf.constant([2])}
    outputs = model({"image": image, **memory}), coldframe.load(plain).model(image)
    tf.nest.map_structure(np.testing.assert_array_equal, *outputs)


def test_a_boxs_weight_scales_its_loss(predictor):
    task = predictor.task
    given = predictor.serving.example({"image": tf.constant(IMAGE)})
    box = {"groundtruth_boxes": tf.constant([[0.25, 0.25, 0.75, 0.5]])}
    box |= {"groundtruth_outputs": tf.constant([1], tf.int64)}

    def box_loss(weight):
        example = given | box | {"groundtruth_weights": tf.constant([weight])}
        batch = tf.nest.map_structure(lambda x: x[None], predictor.serving.parser(example))
        inputs, labels = task.prepare(*batch)
        return float(task.compute_losses(labels, predictor.model(inputs))["box_loss"].total[0])

    assert box_loss(0.25) == pytest.approx(box_loss(1.0) / 4) != box_loss(0.0) == 0


def test_a_box_of_no_weight_is_not_missed():
    evaluator = BoxEvaluator({1: "dog"})
    truth = {
        "source_id": b"1",
        "file_name": b"",
        "groundtruth_boxes": [[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]],
        "groundtruth_classes": [1, 1],
        "groundtruth_area": [-1, -1],
        "groundtruth_is_crowd": [False, False],
        "groundtruth_weights": [0.5, 0],
    }
    found = {"boxes": [[0, 0, 12, 16]], "scores": [0.9], "classes": [1], "num_detections": 1}
    evaluator.update(truth, found | {"image_size": [24, 32]})
    assert evaluator.result().metrics["AP"] == pytest.approx(1)


def test_the_real_record_sets_the_row_length_and_its_bank_gets_a_gradient(shared, tmp_path):
    folder = shared / "serengeti"
    config = tiny("context_small", tmp_path, str(folder / "*.record"))
    config.task.label_map = str(folder / "snapshot_serengeti_label_map.pbtxt")
    task = coldframe.get_task(config.task)
    model = task.build_model()
    inputs, labels = task.prepare(*next(iter(task.build_inputs(config.task.validation_data))))
    assert inputs["context_features"].shape == (2, 100, 2057)
    assert inputs["valid_context_size"].numpy().tolist() == [16, 16]
    with tf.GradientTape() as tape:
        loss = task.compute_losses(labels, model(inputs, training=True))["cls_loss"].total
    assert 0 < tf.norm(tape.gradient(loss, model.get_layer("context").kernel)) < np.inf
