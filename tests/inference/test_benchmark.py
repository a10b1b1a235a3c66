"""`export --benchmark`, on each way to serve. A detector that has learnt is in test_serving.py."""

import sys

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe import plugins
from coldframe.cli.main import main
from coldframe.inference.export import onnx, timing
from coldframe.inference.export.benchmark import benchmark
from coldframe.inference.export.scoring import ValidationSample
from coldframe.ops.images import ImageInfo
from tests import clips, tiny
from tests.support import ROOT, write_records
from tests.tasks.classifier import samples as classifier
from tests.tasks.keypoints import samples as keypoints
from tests.tasks.segmenter import samples as segmenter


def of_keypoints(folder):
    path = write_records(folder / "r", [keypoints.record(*keypoints.crowd())])
    return keypoints.experiment(path, {"flip_average": False})


def of_context(folder):
    clip = clips.clip_record([["dog"], ["cat"]], clips.bank([[1.0, -2.0, 3.0]]))
    return clips.tiny("context_small", folder, str(write_records(folder / "r", [clip])))


def of_plugin(folder):
    if "object_counter" not in sys.modules:
        plugins.load_plugin(str(ROOT / "examples/counting_plugin/object_counter"))
    model = "task.model={backbone.type: tiny, input_size: [32, 64]}"
    return coldframe.get_experiment("counting_tiny", (), [tiny.box_data(folder), model])


CONFIGS = {
    "segmenter": lambda folder: segmenter.experiment(segmenter.mask_folder(folder), "task.tile=32"),
    "keypoints": of_keypoints,
    "context": of_context,
    "pose": lambda _: coldframe.get_experiment(
        "pose_embedding_small", ROOT / "configs/demo_pose.yaml", "task.model.num_units=16"
    ),
    "plugin": of_plugin,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_the_checkpoint_and_a_float_export_score_as_evaluate_does(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "loaded", {})
    (tmp_path / "data").mkdir()
    run = clips.random_run(CONFIGS[name](tmp_path / "data"), tmp_path / "run")
    table, method = benchmark(run, format="onnx", max_examples=10**6)
    line, (checkpoint, exported) = coldframe.evaluate(run), table.rows
    expected = line[table.columns[3]]
    assert checkpoint[3] == pytest.approx(expected, abs=1e-4), checkpoint
    assert f"all {line['examples']:,} validation examples" in method[1]
    if name == "context":
        assert exported[1:4] == (None, None, None) and "has no onnx form" in exported[4]
    else:
        assert exported[3] == pytest.approx(expected, rel=0.02, abs=1e-3), exported


def test_a_format_that_fails_says_why_and_a_run_without_labels_has_no_score(tmp_path, monkeypatch):
    def unsupported(*_):
        raise ValueError("no such op")

    config = CONFIGS["pose"](tmp_path)
    config.task = coldframe.get_task(config.task).resolve()
    config.task.validation_data.input_path = ""
    monkeypatch.setattr(onnx, "write", unsupported)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    table, method = benchmark(clips.random_run(config, tmp_path), max_examples=5)
    _, saved, failed, lite, int8 = table.rows
    assert saved[1] > 0 and saved[2] > 0 and saved[3] is None
    assert failed == ("ONNX", None, None, None, "ValueError: no such op")
    assert "needs the `export` extra" in lite[4] and lite[4] == int8[4]
    assert method[1] == "There is no score. The model has no validation data."


def test_a_limit_takes_examples_from_all_over_the_data(tmp_path):
    """The folder holds six cats, then three dogs, then three owls."""
    task = coldframe.get_task(classifier.experiment(classifier.class_folders(tmp_path)).task)
    sample = ValidationSample(task.resolve(), 4)
    always = [{"probabilities": np.eye(3)[output]} for output in range(3)]
    shares = [sample.score(lambda _, guess=guess: guess, "") for guess in always]
    assert (sample.scored, sample.total, sum(shares)) == (4, 12, 1) and max(shares) < 1


@pytest.mark.parametrize("shape", [(150, 91), (21, 70)])
@pytest.mark.parametrize(
    ("experiment", "parser"),
    [
        ("retinanet_coco", {}),
        ("yolo_tiny_coco", {"letter_box": True}),
        ("yolo_tiny_coco", {"letter_box": False}),
        ("yolo_tiny_coco", {"label_format": "dense", "letter_box": True}),
    ],
)
def test_an_image_is_fitted_as_its_parser_would_place_it(experiment, parser, shape):
    settings = {"model.input_size": [128, 256, 3], "validation_data.parser": parser}
    config = coldframe.get_experiment(experiment, overrides={"task": settings})
    serving = coldframe.get_task(config.task).build_serving()
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    pixels, labels = serving.parse({"image": tf.constant(image)})
    info, boxes = ImageInfo.of(labels["image_info"]), np.float32([[9, 25, 70, 160]])
    rows, columns = info.extent.numpy().astype(int)

    def export(given):
        fed = given["image"][:rows, :columns].astype(int)
        np.testing.assert_allclose(fed, pixels[:rows, :columns], atol=1)
        return {"boxes": boxes}

    found = serving.predict_fixed({"image": image}, serving.fixed_spec(), export)
    np.testing.assert_allclose(found["boxes"], info.to_original(boxes), atol=1e-3)
    assert found["image_size"].tolist() == list(shape)


def test_latency_is_the_median_of_the_calls_after_the_warm_up(monkeypatch):
    costs, clock = iter([9, 9, 9, 0.001, 5] + [0.002] * 8), [0.0]
    monkeypatch.setattr(timing, "time", type("Clock", (), {"perf_counter": lambda: sum(clock)}))
    watch = timing.Stopwatch(lambda _: clock.append(next(costs)))
    watch("first"), watch("second")
    assert watch.median_ms() == pytest.approx(2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--out is missing"),
        ("--out=x --max_examples=5", "--max_examples is for --benchmark"),
        ("--benchmark --max_examples=0", "Give 1 or more"),
        ("--benchmark --format=hub", "does not measure hub"),
        ("--benchmark --format=onnx --int8", "--int8 is for --format=tflite"),
        ("--benchmark --out=model.onnx", "Give --out a folder"),
        ("--benchmark --out=.", "model.onnx: exists, and is not an earlier"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_text("mine")
    assert main(["export", "--model_dir=absent", *flags.split()]) == 2
    assert message in capsys.readouterr().err
