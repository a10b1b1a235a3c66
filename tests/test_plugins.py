import os
import sys

import pytest
import tensorflow as tf

import coldframe
from coldframe import plugins
from coldframe.testing import check_task
from tests import tiny
from tests.support import ROOT, start

RECIPE = """
import coldframe
def recipe():
    "From a plugin."
    return coldframe.ExperimentConfig()
coldframe.register_experiment("{name}", recipe)
"""


def install(folder, name, code):
    """Lays out a package as pip would."""
    (folder / f"{name}.py").write_text(code)
    (info := folder / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[coldframe.plugins]\n{name} = {name}\n")


def test_installed_plugins_are_listed_and_a_broken_one_stops_nothing(tmp_path):
    install(tmp_path, "good", RECIPE.format(name="from_good"))
    install(tmp_path, "bad", "\nimport no_such_library")
    install(tmp_path, "twin", RECIPE.format(name="retinanet_coco"))
    install(tmp_path, "earlier", RECIPE.format(name="detector_small"))
    (local := tmp_path / "elsewhere").mkdir()
    (local / "mine.py").write_text(RECIPE.format(name="from_a_file"))
    path = {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"}
    process = start("-m", "coldframe", "list", f"--plugin={local}/mine.py", env=path)
    output = process.communicate()[0]
    assert process.returncode == 0 and output.count("From a plugin.") == 3
    assert '"detector_small" of earlier takes the place of a built-in one' in output
    assert f"No module named 'no_such_library' ({tmp_path}/bad.py:2)" in output
    assert "registered by both coldframe.tasks.retinanet.recipes and twin" in output


@pytest.mark.slow
def test_a_run_says_which_plugin_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setitem(plugins.loaded, "tests.tiny", "pass --plugin=tests.tiny")
    config = coldframe.get_experiment(
        "line", (), [tiny.line_data(tmp_path), "trainer.train_steps=1"]
    )
    coldframe.run(config, tmp_path / "run", mode="train")
    process = start(
        "-m", "coldframe", "export", f"--model_dir={tmp_path}/run", f"--out={tmp_path}/x"
    )
    assert "plugin tests.tiny, which is not loaded: pass --plugin" in process.communicate()[0]
    assert process.returncode == 2


@pytest.mark.slow
def test_the_example_plugin_keeps_the_contract(tmp_path, two_cpus, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "loaded", {})
    if "object_counter" not in sys.modules:
        plugins.load_plugin(str(ROOT / "examples/counting_plugin/object_counter"))
    overrides = [tiny.box_data(tmp_path), "task.model={backbone.type: tiny, input_size: [32, 64]}"]
    check_task(coldframe.get_experiment("counting_tiny", (), overrides))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x, labels: (x, labels | {"name": tf.constant("a")}), "strings"),
        (lambda x, labels: (x, labels | {"some": tf.range(labels["id"] * 0)}), "no fixed shape"),
        (lambda x, labels: (x + tf.random.normal([4], seed=None), labels), "after resuming"),
        (lambda x, labels: (x, labels | {"id": labels["id"] * 0}), "no gradient"),
    ],
)
@pytest.mark.slow
def test_the_contract_check_catches_a_broken_task(
    tmp_path, two_cpus, monkeypatch, change, expected
):
    def build_parser(self, data):
        return lambda example, seed: change(*sound(self, data)(example, seed))

    sound = tiny.LineTask.build_parser
    monkeypatch.setattr(tiny.LineTask, "build_parser", build_parser)
    with pytest.raises(AssertionError, match=expected):
        check_task(coldframe.get_experiment("line", (), tiny.line_data(tmp_path)))


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [(tf.stop_gradient, "no gradient"), (lambda x: tf.sqrt(0 * x), "gradient that is not finite")],
)
def test_weight_decay_does_not_hide_losses_that_teach_nothing(
    tmp_path, two_cpus, monkeypatch, spoil, expected
):
    def compute_losses(self, labels, outputs):
        return sound(self, labels, spoil(outputs))

    sound = tiny.LineTask.compute_losses
    monkeypatch.setattr(tiny.LineTask, "compute_losses", compute_losses)
    monkeypatch.setattr(tiny.LineTask, "l2_weight_decay", 0.01)
    with pytest.raises(AssertionError, match=expected):
        check_task(coldframe.get_experiment("line", (), tiny.line_data(tmp_path)))
