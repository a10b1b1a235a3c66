"""Initial weights from a run with other classes or parts."""

import keras
import numpy as np
import pytest
import yaml

import coldframe
from coldframe.engine.runs.checkpoints import write_checkpoint
from coldframe.engine.weights.initial import initialise
from coldframe.models.weights import named_weights
from tests import tiny

PIXELS = np.random.default_rng(0).normal(size=(1, 32, 64, 3)).astype(np.float32)
SMALL = {"task.init_checkpoint": None, "task.model.input_size": [32, 64, 3]}
BACKBONE = {"task.model.backbone.type": "tiny"}


def classes(names):
    entries = [{"id": 7 + n, "name": name, "output": n} for n, name in enumerate(names)]
    return {"task.classes": entries, "task.model.num_classes": len(names)}


def parts(names):
    return {"task.skeleton.names": list(names)}


def retinanet_scores(outputs, count):
    return outputs["cls_outputs"]["3"].numpy().reshape(-1, count), outputs["box_outputs"]["3"]


def yolo_scores(outputs, count):
    rows = outputs["3"].numpy().reshape(-1, 5 + count)
    return rows[:, 5:], rows[:, :5]


def heatmaps(outputs, count):
    return outputs[max(outputs)].numpy().reshape(-1, count), 0


ANCHORS = {"task.model.anchor_boxes.boxes": [{"box": [n + 4, n + 4]} for n in range(9)]}
HOURGLASS = {"task.model.network.hourglass": {"num_stacks": 2, "depth": 1, "num_filters": 8}}
KINDS = {
    "retinanet": ("tiny_retinanet", {}, classes, retinanet_scores),
    "separable": (
        "tiny_retinanet",
        {"task.model.head.use_separable_conv": True},
        classes,
        retinanet_scores,
    ),
    "yolo": ("yolo_small", BACKBONE | ANCHORS, classes, yolo_scores),
    "keypoints": ("keypoints_small", BACKBONE, parts, heatmaps),
    "hourglass": ("keypoints_hourglass_coco", HOURGLASS, parts, heatmaps),
}


def build(kind, names, start=None):
    recipe, settings, naming, _ = KINDS[kind]
    overrides = [SMALL, settings, naming(names), {"task.init_checkpoint": start and str(start)}]
    task = coldframe.get_task(coldframe.get_experiment(recipe, (), overrides).task)
    return task, task.build_model()


def store(model, folder, task=None):
    """Random weights, as format version 1 stored them: the names are in params.yaml alone."""
    generator = np.random.default_rng(0)
    for name, weight in named_weights(model).items():
        if "variance" not in name:
            weight.assign(generator.normal(0, 0.2, weight.shape))
    arrays = {f"model/{name}": weight.numpy() for name, weight in named_weights(model).items()}
    write_checkpoint(f"{folder}/checkpoints/ckpt-1.npz", arrays, {"step": 1})
    if task:
        (folder / "params.yaml").write_text(yaml.safe_dump({"task": task.config.as_dict()}))


@pytest.mark.parametrize(
    ("kind", "new"),
    [
        ("retinanet", "bcd"),
        ("separable", "daBc"),
        ("yolo", "bcd"),
        ("yolo", "c"),
        ("keypoints", "dcab"),
        ("hourglass", "cab"),
    ],
)
def test_each_class_keeps_its_own_outputs(tmp_path, logged, kind, new):
    task, old_model = build(kind, "abc")
    store(old_model, tmp_path, task)
    task, model = build(kind, new, tmp_path)
    initialise(model, task)
    read = KINDS[kind][3]
    (before, rest_before), (after, rest) = read(old_model(PIXELS), 3), read(model(PIXELS), len(new))
    np.testing.assert_allclose(rest, rest_before, atol=1e-4)
    for index, name in enumerate(new.lower()):
        alike = [np.allclose(after[:, index], column, atol=1e-4) for column in before.T]
        assert alike == [name == old for old in "abc"]
    assert not any("start anew" in text for text in logged)
    if new == "bcd":
        assert (
            "2 of 3 outputs keep their weights, by name. New, so untrained: d. Dropped: a."
            in logged
        )


def test_weights_without_names_are_taken_in_order_with_a_note(tmp_path, logged):
    _, old_model = build("retinanet", "abc")
    store(old_model, tmp_path)
    task, model = build("retinanet", "bcd", tmp_path)
    initialise(model, task)
    assert np.allclose(*(retinanet_scores(m(PIXELS), 3)[0] for m in (model, old_model)))
    assert any("taken in order. Check that they stood for: b, c, d" in text for text in logged)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_plugin_keeps_one_row_a_class_from_a_lone_checkpoint_and_no_layout_is_guessed(
    configure, tmp_path, monkeypatch, logged, rows
):
    def build_model(self):
        layers = [
            keras.layers.Dense(2, name="hidden"),
            keras.layers.Dense(rows * self.classes.size),
        ]
        return keras.Sequential([keras.Input([1, 1, 4]), *layers])

    monkeypatch.setattr(tiny.LineTask, "build_model", build_model)
    coldframe.run(configure(classes("ab")), tmp_path / "run", mode="train")
    lone = (tmp_path / "run/checkpoints/ckpt-6.npz").rename(tmp_path / "lone.npz")
    task = coldframe.get_task(configure(classes("ba"), f"task.init_checkpoint={lone}").task)
    initialise(model := task.build_model(), task)
    old, new = np.load(lone)["model/dense/kernel"], model.layers[1].kernel.numpy()
    if rows == 1:
        assert np.array_equal(new, old[:, ::-1])
    else:
        assert not np.isin(new, old).any() and "start anew: dense/kernel" in logged[-1]


def test_a_layer_for_each_class_cannot_be_matched_and_says_so(
    configure, tmp_path, monkeypatch, logged
):
    def build_model(self):
        pixels = keras.Input([1, 1, 4])
        heads = [keras.layers.Dense(1, name=f"c{n}")(pixels) for n in range(self.classes.size)]
        return keras.Model(pixels, keras.layers.Add()(heads))

    monkeypatch.setattr(tiny.LineTask, "build_model", build_model)
    coldframe.run(configure(classes("ab")), tmp_path / "run", mode="train")
    task = coldframe.get_task(configure(classes("ba"), f"task.init_checkpoint={tmp_path}/run").task)
    initialise(task.build_model(), task)
    assert any("taken in order. Check that they stood for: b, a" in text for text in logged)
