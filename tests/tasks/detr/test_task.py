import math

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.configs.auto import Means
from coldframe.configs.starters import DatasetFacts, choose_recipe
from coldframe.inference.trained import open_trained
from coldframe.ops.smooth_resize import smooth_resize
from coldframe.tasks.detr.transformer import sine_positions
from coldframe.testing import check_task
from tests.rectangles import rectangle_data
from tests.tasks.detector.samples import scenes
from tests.tasks.detr.samples import experiment

UNCACHED = "task.freeze_backbone=false,task.model.transformer.dropout_rate=0.1"
TRIMMED = f"{UNCACHED},task.model.input_size=[48,48,3],task.model.short_side=24"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "formats"),
    [
        (f"{TRIMMED},task.min_short_side=16", ("saved_model", "onnx", "hub")),
        ("task.freeze_backbone=true,task.cached_views=1", ("onnx", "tflite")),
    ],
)
def test_detr_keeps_the_task_contract(tmp_path, two_cpus, settings, formats):
    check_task(experiment(rectangle_data(tmp_path), settings), formats)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return rectangle_data(tmp_path_factory.mktemp("rectangles"))


def info(height, width):
    """Of an image that was halved into a canvas of 32 by 48."""
    return tf.constant([[[height, width], [32, 48], [0.5, 0.5], [0, 0]]], tf.float32)


def test_the_losses_on_paper(data):
    task = coldframe.get_task(experiment(data).task)
    # The image fills 32 by 24 of the canvas, and its one object is its upper left quarter.
    labels = {
        "image_info": info(64, 48),
        "boxes": tf.constant([[[0.0, 0, 16, 12], [0, 0, 0, 0]]]),
        "classes": tf.constant([[1, -1]]),
        "weights": tf.constant([[1.0, 0]]),
    }
    far, twice_as_wide, exact = [0.9, 0.9, 0.1, 0.1], [0.25, 0.5, 0.5, 1], [0.25, 0.25, 0.5, 0.5]
    scores = [[[0.25, 0.25, 0.5], [0.2, 0.6, 0.2]], [[0.1, 0.8, 0.1], [0.3, 0.3, 0.4]]]
    outputs = {
        "logits": tf.math.log([scores]),
        "boxes": tf.constant([[[far, twice_as_wide], [exact, far]]]),
    }
    found = {
        name: float(loss.total[0] / loss.count[0])
        for name, loss in task.compute_losses(labels, outputs).items()
    }
    entropy = -(math.log(0.6 * 0.8) + 0.1 * math.log(0.5 * 0.4)) / 1.1
    assert found == pytest.approx({"cls_loss": entropy, "l1_loss": 5 * 0.75, "iou_loss": 2 * 0.5})


def test_each_query_gives_its_best_class_in_the_pixels_of_the_image(data):
    task = coldframe.get_task(experiment(data).task)
    last = tf.math.log([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]])
    boxes = tf.constant([[0.5, 0.5, 0.5, 2.0], [0.25, 0.75, 0.5, 0.25]])
    outputs = {"logits": tf.stack([-last, last])[None], "boxes": tf.stack([boxes / 2, boxes])[None]}
    found = task.predict(lambda *_, training: outputs, None, {"image_info": info(64, 48)})
    assert found["classes"].numpy().tolist() == [[1, 2]]
    np.testing.assert_allclose(found["scores"], [[0.6, 0.2]], rtol=1e-5)
    np.testing.assert_allclose(found["boxes"], [[[0, 30, 32, 42], [16, 0, 48, 48]]], atol=1e-4)


def test_positions_turn_once_across_the_image_whatever_the_canvas():
    codes, is_inside = sine_positions(tf.constant([[2.0, 4.0]]), tf.constant([3.0, 5.0]), 8)
    assert is_inside.numpy().reshape(3, 5).tolist() == [[1, 1, 1, 1, 0]] * 2 + [[0] * 5]
    y, x = math.pi, 1.5 * math.pi  # Of the first row and the third column.
    expected = [f(angle / wave) for angle in (y, x) for wave in (1, 100) for f in (np.sin, np.cos)]
    np.testing.assert_allclose(codes[0, 2], expected, atol=1e-5)


@pytest.mark.parametrize("settings", [UNCACHED, TRIMMED])
def test_neither_padding_nor_the_rest_of_a_batch_changes_an_images_results(data, settings):
    """The tiny backbone's cells do not overlap, so only attention could mix them."""
    task = coldframe.get_task(experiment(data, settings).task)
    model, random = task.build_model(), np.random.default_rng(0)
    canvases = np.float32(random.normal(size=(2, *task.config.model.size, 3)))
    extents = np.float32([[16, 24], [32, 16]])
    together = model((tf.constant(canvases), tf.constant(extents)))
    alone = model((tf.constant(canvases[:1, :16, :24]), tf.constant(extents[:1])))
    for name, values in alone.items():
        np.testing.assert_allclose(together[name][0], values[0], atol=1e-5)
        assert np.abs(together[name][1] - values[0]).max() > 1e-3


@pytest.mark.parametrize("is_portable", [False, True])
@pytest.mark.parametrize("size", [(9, 13), (50, 31)])
def test_images_are_resized_as_pillow_resizes_them(size, is_portable):
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    expected = Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR)
    found = smooth_resize(tf.constant(pixels), tf.constant(size), is_portable=is_portable)
    np.testing.assert_allclose(found, expected, atol=1.01)


@pytest.mark.parametrize(
    ("size", "resized"), [((480, 640), (800, 1066)), ((1000, 250), (1333, 333))]
)
def test_the_short_side_is_800_unless_the_long_one_would_pass_1333(size, resized):
    parser = coldframe.DetrParser(coldframe.get_experiment("detr_coco").task.model)
    pixels, _ = parser.place(tf.fill([*size, 3], np.uint8(9)), tf.zeros(2, tf.int64))
    assert (np.count_nonzero(pixels[:, 0, 0]), np.count_nonzero(pixels[0, :, 0])) == resized


@pytest.mark.parametrize(("objects", "queries"), [(100, 100), (150, 180)])
def test_there_are_more_queries_than_objects(tmp_path, objects, queries):
    crowded = scenes(tmp_path, (64, 64), 8, counts=[1, objects])
    config = coldframe.get_task(experiment(crowded, "task.model.num_queries=auto").task).resolve()
    assert config.model.num_queries == config.max_num_eval_detections == queries
    assert config.train_data.parser.max_num_instances == objects


@pytest.mark.parametrize(
    ("classes", "is_detr"),
    [(["Person", "motorbike", "potted_plant"], True), (["person", "helmet"], False)],
)
def test_it_is_chosen_for_the_classes_that_it_knows(classes, is_detr):
    facts = DatasetFacts({"train": {"images": 80, "objects": 200}}, classes, {})
    assert (choose_recipe(facts, Means(), "street").experiment == "detr_small") is is_detr
    from_above = facts._replace(box_side=0.03)
    assert choose_recipe(from_above, Means(), "street").experiment != "detr_small"


def test_the_published_model_runs_smaller_than_it_ever_trained():
    assert open_trained("detr_coco", 320).config.task.model.short_side == 320
