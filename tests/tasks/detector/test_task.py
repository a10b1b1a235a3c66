import math

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.engine.learner import Learner
from coldframe.engine.strategy import Cluster
from coldframe.tasks.detector import losses
from coldframe.tasks.detector.model import Cells
from coldframe.testing import check_task
from tests.rectangles import rectangle_data
from tests.tasks.detector.samples import experiment

FORMATS = ("saved_model", "onnx", "tflite")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("detector_small", "task.model.norm_activation.use_sync_bn=true"),
        ("detector_dino", "task.freeze_backbone=false"),
        ("detector_dino", "task.freeze_backbone=true,task.cached_views=1"),
    ],
)
def test_the_detector_keeps_the_task_contract(tmp_path, two_cpus, name, settings):
    check_task(experiment(rectangle_data(tmp_path), settings, name=name), FORMATS)


def targets(quality, boxes=((0, 0, 0, 0),), weights=(1.0,)):
    rows = [1.0] * len(quality), boxes, quality, weights
    return losses.Targets(*(tf.constant([row], tf.float32) for row in rows))


def test_the_score_loss_is_cross_entropy_weighted_by_the_squared_error():
    logits = tf.constant([[[0.0, math.log(3)]]])  # Scores of 0.5 and 0.75.
    expected = 0.5**2 * math.log(2) - 0.25**2 * (0.5 * math.log(0.75) + 0.5 * math.log(0.25))
    assert float(losses.quality_focal_loss(logits, targets([0.5]), 2)[0]) == pytest.approx(expected)


def test_box_losses_on_paper():
    # One cell at (4, 4), each of whose sides is evenly 0 or 1 stride away: the box (0, 0, 8, 8).
    cells, sides = Cells.of((8, 8), [8]), tf.constant([[[0.0, 0.0, -50.0] * 4]])
    miss, entropy = losses.box_losses(sides, targets([0.5], [[0, 0, 8, 12]]), cells, range(3))
    assert float(miss[0]) == pytest.approx(0.5 * (1 - 64 / 96))
    assert float(entropy[0]) == pytest.approx(0.5 * math.log(2))


def test_nothing_in_a_crowd_is_taught_as_background(tmp_path):
    task = coldframe.get_task(experiment(rectangle_data(tmp_path)).task)
    outputs = task.build_model()(tf.zeros([2, 32, 48, 3]))
    labels = {
        "boxes": tf.zeros([2, 1, 4]),
        "classes": -tf.ones([2, 1], tf.int32),
        "weights": tf.ones([2, 1]),
        "crowds": tf.constant([[[0.0, 0, 0, 0]], [[0, 0, 32, 16]]]),
    }
    found = task.compute_losses(labels, outputs)
    plain, crowded = found["cls_loss"].total.numpy()
    assert crowded == pytest.approx(plain * 2 / 3, rel=1e-3) and plain > 0
    assert not found["iou_loss"].total.numpy().any()


def test_a_cells_box_comes_back_in_the_pixels_of_the_image(tmp_path):
    task = coldframe.get_task(experiment(rectangle_data(tmp_path)).task)
    # An image of 64 by 48 is halved, and lies 12 px from the left of the input.
    example = {"image": tf.zeros([64, 48, 3], tf.uint8)}
    example |= {"groundtruth_boxes": tf.zeros([0, 4]), "groundtruth_is_crowd": tf.zeros(0, bool)}
    image, labels = task.serving_parser()(example | {"groundtruth_classes": tf.zeros(0, tf.int64)})
    outputs = {
        name: {level: np.full(x.shape, -30, np.float32) for level, x in maps.items()}
        for name, maps in task.build_model()(tf.zeros([1, 32, 48, 3])).items()
    }
    outputs["classes"]["3"][0, 1, 2, 1] = 0.0  # The cell at (12, 20).
    outputs["sides"]["3"][0, 1, 2].reshape(4, 6)[range(4), [2, 2, 3, 2]] = 30  # 1, 1, 2, 1 strides.
    info = {"image_info": labels["image_info"][None]}
    found = task.predict(lambda *_, training: outputs, image[None], info)
    assert int(found["num_detections"][0]) == 1 and int(found["classes"][0, 0]) == 2
    assert float(found["scores"][0, 0]) == pytest.approx(0.5)
    np.testing.assert_allclose(found["boxes"][0, 0], [8, 0, 56, 32], atol=1e-3)


def test_boxes_stay_on_their_object_through_the_recipes_transforms(tmp_path):
    image = np.zeros((90, 100, 3), np.uint8)
    image[27:54, 20:45] = 255
    example = {
        "image": tf.constant(image),
        "groundtruth_boxes": tf.constant([[0.3, 0.2, 0.6, 0.45], [0, 0, 1, 1]]),
        "groundtruth_classes": tf.constant([2, 1], tf.int64),
        "groundtruth_is_crowd": tf.constant([False, True]),
    }
    zoom = {"task.train_data.parser.transforms": [{"scale": {"min_factor": 0.7}}]}
    task = coldframe.get_task(experiment(rectangle_data(tmp_path), zoom).task)
    parse = tf.function(task.build_parser(task.config.train_data).__call__, autograph=False)
    sides = set()
    for seed in range(12):
        pixels, labels = parse(example, tf.constant([seed, 0]))
        rows, columns = np.nonzero(pixels[..., 0] > 160)
        drawn = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
        np.testing.assert_allclose(labels["boxes"][0], drawn, atol=1)
        assert labels["classes"][:2].numpy().tolist() == [2, -1]
        sides.add(columns.mean() < 24)
    assert sides == {True, False}


def test_the_first_level_is_frozen_though_the_pyramid_does_not_read_it(tmp_path):
    sizes = "task.model.input_size=[64,64,3],task.model.min_level=4,trainer.train_steps=1"
    config = coldframe.get_experiment("detector_small", overrides=[rectangle_data(tmp_path), sizes])
    task = coldframe.get_task(config.task)
    learner = Learner(config, task, Cluster(tf.distribute.OneDeviceStrategy("CPU:0")))
    parts = {name.partition("_")[0] for name in learner.optimizer.weights if "backbone" in name}
    assert parts == {"backbone/level3", "backbone/level4", "backbone/level5"}
