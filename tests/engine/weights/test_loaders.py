"""Loaders of weights by name, and backbones that state their own range of pixels."""

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.engine.weights.initial import initialise
from tests import tiny


def read_constant(text, model, config):
    return {"head/bias": np.array([float(text)]), "head/kernel": np.zeros((3, 3))}


def adapt(text, config):
    config.model.dropout = 0.25


class Centred(coldframe.Config):
    normalisation = coldframe.Normalisation(mean=(0.5, 0.25, 0.0), std=(0.5, 0.25, 2.0))


coldframe.register_weights("constant", read_constant, adapt=adapt)
coldframe.register_variant("backbone", "centred", Centred, tiny.build_backbone)


def started(config):
    task = coldframe.get_task(config.task)
    initialise(model := task.build_model(), task)
    return task, coldframe.named_weights(model)


def test_a_named_loader_gives_what_fits_and_the_rest_is_listed(configure, logged):
    task, weights = started(configure("task.init_checkpoint=constant:7"))
    assert weights["head/bias"].numpy() == [7] and task.config.model.dropout == 0.25
    assert "start anew: backbone/hidden/kernel, head/kernel" in logged[-1]


@pytest.mark.parametrize("source", ["run", "run:run"])
def test_a_folder_with_the_name_of_a_loader_is_still_a_folder(
    train, configure, tmp_path, monkeypatch, source
):
    stored = train("run")
    monkeypatch.chdir(tmp_path)
    weights = started(configure(f"task.init_checkpoint={source}"))[1]
    assert weights["head/bias"].numpy() == stored["model/head/bias"] != 0


@pytest.mark.parametrize("targets", ["host", "device"])
@pytest.mark.parametrize("recipe", ["retinanet_small", "yolo_small", "keypoints_small"])
def test_a_backbone_gets_pixels_in_the_range_that_it_states(recipe, targets):
    changes = {"init_checkpoint": None, "model.backbone.type": "centred"}
    changes |= {"model.input_size": [64, 128, 3], "validation_data.parser.targets": targets}
    changes |= {"validation_data.dtype": "float32", "model.num_classes": 2}
    if recipe == "yolo_small":
        changes["model.anchor_boxes.boxes"] = [{"box": [n + 4, n + 4]} for n in range(9)]
    if recipe == "keypoints_small":
        changes["skeleton.names"] = ["nose"]
    task = coldframe.get_task(coldframe.get_experiment(recipe, (), {"task": changes}).task)
    image = tf.tile(tf.constant([[[255, 51, 102]]], tf.uint8), [64, 128, 1])
    example = coldframe.Serving(None).example({"image": image}) | {
        "crop_box": tf.constant([0.0, 0, 1, 1]),
        "object_index": tf.constant(-1),
        "groundtruth_keypoints": tf.zeros([0, 1, 2]),
        "groundtruth_visibility": tf.zeros([0, 1], tf.int32),
    }
    row = task.build_parser(task.config.validation_data)(example)
    inputs, _ = task.prepare(*tf.nest.map_structure(lambda v: v[None], row), training=False)
    np.testing.assert_allclose(inputs[0, 32, 64], [1.0, -0.2, 0.2], atol=1e-5)
