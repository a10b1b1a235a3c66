import types

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.errors import DataError
from coldframe.inference.inputs import record_items
from coldframe.testing import check_task
from tests import tiny  # noqa: F401  It registers the backbone.
from tests.support import ROOT, write_records
from tests.tasks.keypoints import samples

TINY = {
    "model.backbone.type": "tiny",
    "model.network": {"type": "deconv", "deconv.num_filters": 4},
    "model.heatmap_stride": 8,
    "losses.background": "weight",
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_records(tmp_path_factory.mktemp("k") / "r", [samples.record(*samples.crowd())])


@pytest.fixture(scope="module")
def example():
    return samples.decoded(samples.record(*samples.crowd()))[0]


def batch_of(example, task, form):
    task.config.validation_data.parser.targets = form
    parsed = task.build_parser(task.config.validation_data)(example)
    return tf.nest.map_structure(lambda value: value[None], parsed)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        # Each of 2 parts and 4 cells has target 1, background 2 and prediction 0, in 3 stacks.
        ({"background": "unused"}, 4 * (1 + 1 + 1)),
        ({"background": "weight"}, 4 * (3 + 3 + 3)),
        ({"background": "add"}, 4 * (3**2 + 2**2 + 1)),
        ({"background": "unused", "ignore_unlabelled": True}, 2 * (1 + 1 + 1)),
    ],
)
def test_squared_error_sums_over_stacks_with_each_use_of_the_background(settings, expected):
    ones = tf.ones([1, 2, 2, 2])
    labels = {"heatmaps": ones, "background_heatmaps": 2 * ones}
    labels["part_visibilities"] = tf.constant([[1, 0]])
    task = samples.task("", {"losses": settings})
    losses = task.compute_losses(labels, dict.fromkeys("012", 0 * ones))
    assert losses["heatmap_loss"].total.numpy().tolist() == [expected]


def test_both_forms_of_a_batch_give_the_same_inputs_and_loss(example):
    task = samples.task()
    outputs = dict.fromkeys("01", tf.random.stateless_uniform([1, 16, 16, 5], [0, 0]))
    host, device = (
        task.prepare(*batch_of(example, task, form), False) for form in ("host", "device")
    )
    np.testing.assert_allclose(host[0], device[0], atol=1e-5)
    totals = [task.compute_losses(b[1], outputs)["heatmap_loss"].total for b in (host, device)]
    np.testing.assert_allclose(*totals, rtol=1e-5)


@pytest.mark.parametrize("crop", ["tight", "loose"])
def test_serving_maps_back_to_the_image_and_flip_averaging_cancels_a_bias(crop):
    marks = np.array([[20.2, 31.4], [41.7, 22.3]])
    y, x = np.mgrid[:60, :90][..., None] + 0.5
    spots = 255 * np.exp(-((y - marks[:, 0]) ** 2 + (x - marks[:, 1]) ** 2) / 18)
    given = {
        "image": spots.sum(2, keepdims=True).repeat(3, 2).astype(np.uint8),
        "box": [6, 13, 54, 44],
    }

    def model(crops, training):
        """Takes the upper mark for the nose, and the lower for the ear of the side that it is on.

        Reading the pixel that starts each cell puts every part half a pixel up and to the left.
        """
        seen = (crops[0, ::2, ::2, 0] - np.min(crops[..., 0])).numpy()
        nose, ear = (
            seen * half for half in (np.arange(32)[:, None] < 16, np.arange(32)[:, None] >= 16)
        )
        is_left = ear.max(0).argmax() < nose.max(0).argmax()
        return {"0": np.dstack([nose, ear * is_left, ear * ~is_left, nose, nose])[None]}

    errors = {}
    for flips in (False, True):
        model_settings = {"crop": crop, "input_size": [64, 64, 3]}
        task = samples.task("", {"flip_average": flips, "model": model_settings})
        serving = task.build_serving()
        batch = tf.nest.map_structure(lambda v: v[None], serving.parse(serving.accept(given)))
        found = task.predict(model, *task.prepare(*batch, training=False))
        [entry] = serving.entries({name: value[0].numpy() for name, value in found.items()})
        errors[flips] = np.reshape(entry["keypoints"], (5, 3))[:2, 1::-1] - marks
    bias = -0.5 * (48 if crop == "tight" else 60) / 64
    np.testing.assert_allclose(errors[False], bias, atol=0.15)
    np.testing.assert_allclose(errors[True], [[bias, 0]] * 2, atol=0.2)
    assert entry["keypoint_names"] == samples.NAMES


def test_serving_crops_as_validation_does_and_defaults_to_the_frame(example):
    task = samples.task("", {"model": {"crop": "loose"}})
    serving, pixels = task.build_serving(), samples.crowd()[0]
    crop, _ = serving.parse(serving.from_record(tf.nest.map_structure(np.asarray, example)))
    np.testing.assert_array_equal(crop, batch_of(example, task, "device")[0][0])
    assert serving.accept(pixels)["box"].tolist() == [0, 0, 60, 90]
    with pytest.raises(DataError, match="ymin, xmin, ymax, xmax"):
        serving.accept({"image": pixels, "box": [30, 0, 10, 5]})


def test_pictures_show_parts_heatmaps_and_each_stage(path, example):
    task = samples.task(path, {"train_data.parser": {"aug_color_probability": 1}})
    inputs, labels = tf.nest.map_structure(
        lambda v: v[0].numpy(), batch_of(example, task, "device")
    )
    picture = task.draw_input(0 * inputs, labels)
    assert picture.shape == (32, 96, 3)
    x, y = (labels["parts"][:2] * 32).astype(int)
    assert picture[y, x].max() == 255 and picture[y, 32 + x].max() > 200
    stages = task.summary_pictures(task.config.train_data)
    assert list(stages) == ["original", "augmented", "crops"]
    assert (stages["original"] != stages["augmented"]).mean() > 0.5


@pytest.mark.parametrize(("stride", "use_skips"), [(2, True), (8, False)])
def test_the_deconvolution_head_fits_another_backbone_and_stride(stride, use_skips):
    model = {
        "input_size": [64, 32, 3],
        "heatmap_stride": stride,
        "backbone": {"type": "mobilenet", "mobilenet": {"filter_size_scale": 0.25}},
        "network": {"type": "deconv", "deconv": {"num_filters": 8, "use_skips": use_skips}},
    }
    built = samples.task("", {"model": model, "losses.background": "unused"}).build_model()
    assert built.output["0"].shape == (None, 64 // stride, 32 // stride, 5)


def test_the_demo_brings_its_own_skeleton():
    config = coldframe.get_experiment(
        "keypoints_hourglass_coco", ROOT / "configs/demo_keypoints.yaml"
    )
    assert coldframe.get_task(config.task).skeleton.names[:3] == ["hip", "neck", "head"]


def test_each_hourglass_gives_heatmaps_and_feeds_the_next():
    model = samples.task("", {"model.input_size": [16, 24, 3]}).build_model()
    with tf.GradientTape() as tape:
        outputs = model(tf.random.stateless_normal([2, 16, 24, 3], [0, 0]), training=True)
    assert {name: maps.shape for name, maps in outputs.items()} == dict.fromkeys(
        "01", (2, 8, 12, 5)
    )
    first = model.get_layer("head").get_layer("stack0_heatmaps").kernel
    assert np.any(tape.gradient(outputs["1"], first.value))


@pytest.mark.slow
def test_the_task_keeps_the_contract(path, two_cpus):
    augmentation = {"aug_rand_hflip": True, "aug_rotation": 20, "targets": "device"}
    settings = {"train_data.parser": augmentation, "flip_average": True}
    check_task(samples.experiment(path, TINY, settings))


def test_predict_keeps_the_objects_of_a_record_together(path):
    task = samples.task(path)
    predictor = types.SimpleNamespace(task=task, serving=task.build_serving())
    [item] = record_items(predictor, path, pytest.fail)
    assert (item.id, len(item.examples)) == (7, 3)
