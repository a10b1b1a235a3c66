"""What a released version stored opens whole. `.ci/release` has that version store it first."""

import importlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.cli.main import main
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.plugins import load_plugin
from tests.clips import read_clips
from tests.release.store import BANK, EXPORTS, PLUGIN, RESUMED_FROM, RUNS, STEPS, train_flags
from tests.support import metrics

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def root():
    root = Path(os.environ["COLDFRAME_RELEASE"])
    load_plugin(str(root / "source" / PLUGIN))
    return root


def assert_same_figures(today, released):
    close = {k: pytest.approx(v, 1e-4, 1e-6) for k, v in released.items() if isinstance(v, float)}
    assert {name: today[name] for name in released} == released | close


def test_the_stored_list_of_public_names_is_the_releases_own(root):
    listed = Path(__file__).with_name(f"{root.name}.txt")
    assert listed.read_text() == (root / "surface.txt").read_text()


def test_every_module_of_the_release_still_imports(root):
    paths = [path.relative_to(root / "source") for path in root.glob("source/coldframe/**/*.py")]
    names = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths}
    modules = [importlib.import_module(name) for name in names - {"coldframe.__main__"}]
    assert len(modules) > 200 and not any(m.__file__.startswith(str(root)) for m in modules)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_scores_as_it_did(root, name):
    line = coldframe.evaluate(root / name)
    [released] = [old for old in metrics(root / name, "validation") if old["step"] == line["step"]]
    assert_same_figures(line, released)
    figure = Checkpoints(str(root / name)).best().state["value"]
    assert figure > 0, "a score of zero would be the same whatever the weights"


@pytest.mark.parametrize("name", RUNS)
def test_the_same_command_resumes_a_run_to_the_weights_that_it_reached(
    root, tmp_path, logged, name
):
    run = shutil.copytree(root / name, tmp_path / "run")
    checkpoints = Checkpoints(str(run))
    released = checkpoints.require().arrays
    os.remove(checkpoints.path(STEPS))
    start = checkpoints.require()
    assert start.state["step"] == RESUMED_FROM
    assert main([*train_flags(root, name), f"--model_dir={run}"]) == 0

    def distance(arrays):
        weights = [key for key in released if key.startswith(("model/", "ema/"))]
        return np.sqrt(sum(np.square(arrays[key] - released[key]).sum() for key in weights))

    assert distance(checkpoints.require().arrays) < 0.01 * distance(start.arrays)
    assert_same_figures(metrics(run)[-1], metrics(root / name)[-1])
    assert not any("changed settings" in text or "start anew" in text for text in logged)


def test_a_finished_run_goes_on_from_its_folder_alone_and_is_compared(root, tmp_path):
    run = shutil.copytree(root / "pose", tmp_path / "run")
    more = f"--params_override=trainer.train_steps={STEPS + 2}"
    assert main(["train", f"--model_dir={run}", more]) == 0
    assert metrics(run)[:-2] == metrics(root / "pose") and metrics(run)[-1]["step"] == STEPS + 2
    assert main(["compare", str(run), str(root / "pose"), str(root / "yolo")]) == 0


def test_a_run_that_kept_its_worst_checkpoint_is_put_right_by_one_more_launch(root, tmp_path):
    run = shutil.copytree(root / "worst", tmp_path / "run")
    losses = [line["loss"] for line in metrics(run, "validation")]
    assert Checkpoints(str(run)).best().state["value"] == max(losses) > losses[-1]
    assert main(["train", f"--model_dir={run}"]) == 0
    assert Checkpoints(str(run)).best().state["value"] == pytest.approx(losses[-1], rel=1e-4)


def test_a_converted_dataset_trains_the_released_plugin_and_gives_its_test_split(root, tmp_path):
    assert main([*train_flags(root, "plugin"), f"--model_dir={tmp_path}"]) == 0
    assert metrics(tmp_path)[-1]["accuracy"] == 1
    assert coldframe.evaluate(tmp_path, split="test")["examples"] == 5


def test_a_bank_built_today_has_the_rows_that_released_runs_learnt_from(root, tmp_path):
    out = shutil.copytree(root / "banked", tmp_path / "banked")
    assert main(["bank", f"--model_dir={root}/plain", f"--out={out}", "--overwrite", *BANK]) == 0
    today, released = (
        np.concatenate([clip["image/context_features"] for clip in read_clips(folder)])
        for folder in (out, root / "banked")
    )
    assert len(released) > 0
    np.testing.assert_allclose(today, released, atol=1e-4)


def test_predictions_are_the_same_and_may_be_written_again(root, tmp_path):
    out = shutil.copytree(root / "found", tmp_path / "found")
    flags = [f"--model_dir={root}/retinanet", f"--out={out}", f"{root}/images/test"]
    assert main(["predict", *flags]) == 0
    today, released = (
        json.loads((folder / "predictions.json").read_text()) for folder in (out, root / "found")
    )
    assert len(today) == len(released) > 0
    for new, old in zip(today, released, strict=True):
        assert new.pop("bbox") == pytest.approx(old.pop("bbox"), abs=0.01)
        assert_same_figures(new, old)


def test_a_saved_model_gives_what_its_run_predicts_today(root):
    image = np.asarray(Image.open(next((root / "images/test").glob("*.png"))))
    [today] = coldframe.load(root / "retinanet").predict(image)
    serve = tf.saved_model.load(str(root / "exported")).signatures["serving_default"]
    released = {name: rows[0] for name, rows in serve(image=tf.constant(image[None])).items()}
    assert len(today["boxes"]) == released["num_detections"] > 0
    np.testing.assert_allclose(today["boxes"], released["boxes"][: len(today["boxes"])], atol=0.01)


@pytest.mark.parametrize("format", EXPORTS)
def test_an_export_is_replaced_and_its_description_keeps_every_entry(root, tmp_path, format):
    def holds(today, released):
        if not isinstance(released, dict):
            return today == released
        return all(key in today and holds(today[key], released[key]) for key in released)

    shutil.copytree(root / "exported", tmp_path / "exported")
    for name in ("exported.onnx", "exported.onnx.json"):
        shutil.copy(root / name, tmp_path)
    coldframe.export(root / "retinanet", tmp_path / EXPORTS[format], format)
    name = "exported.onnx.json" if format == "onnx" else "exported/assets.extra/coldframe.json"
    today, released = (json.loads((folder / name).read_text()) for folder in (tmp_path, root))
    assert released["classes"] and holds(today, released)
