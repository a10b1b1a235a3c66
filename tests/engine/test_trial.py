import os
import re
import subprocess

import pytest
import tensorflow as tf
import yaml

import coldframe
from benchmarks.xla_recipes import compare_steps
from coldframe.cli.main import main
from coldframe.engine import trial
from coldframe.ops.tuning import devices
from tests import tiny
from tests.support import ROOT


@pytest.fixture
def line_on_its_data(configure, monkeypatch, tmp_path):
    monkeypatch.setattr(trial, "on_demo_data", lambda name: configure())
    monkeypatch.setenv("PATH", str(tmp_path))  # No driver, whatever this machine has.
    monkeypatch.setenv("COLUMNS", "200")


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path, capsys):
    settings = tiny.line_data(tmp_path) + ",trainer.train_epochs=8"
    flags = [f"--model_dir={tmp_path}/run", f"--params_override={settings}", "--dry_run"]
    assert main(["train", "--experiment=line", *flags]) == 0
    shown = capsys.readouterr().out
    assert yaml.safe_load(shown)["trainer"]["train_steps"] == 21
    for expected in (
        "one CPU",
        "21 steps of 8",
        "41, of which 41",
        "GB at the peak",
        "Time: +about",
    ):
        assert re.search(expected, shown)
    assert not (tmp_path / "run").exists()


def test_doctor_lists_what_there_is_and_passes_a_sound_task(line_on_its_data, capsys):
    assert main(["doctor", "--train", "--experiment=line"]) == 0
    shown = capsys.readouterr().out
    assert re.search(rf"tensorflow +{tf.__version__}", shown) and re.search("driver +none", shown)
    assert re.search(r"line +0.0e\+00 +0.0e\+00 +yes +8 +\d", shown)


def test_doctor_fails_a_task_whose_gradient_differs_by_device(
    line_on_its_data, monkeypatch, capsys
):
    sound = tiny.LineTask.compute_losses

    def compute_losses(self, labels, outputs):
        if devices.is_plain_gpu():
            outputs = 2 * outputs - tf.stop_gradient(outputs)
        return sound(self, labels, outputs)

    monkeypatch.setattr(tiny.LineTask, "compute_losses", compute_losses)
    assert main(["doctor", "--train", "--experiment=line"]) == 1
    assert re.search(r"line +0.0e\+00 +1.0e\+00 +NO", capsys.readouterr().out)


def test_every_task_has_a_recipe_to_try():
    tried = {type(trial.on_demo_data(name).task) for name in trial.trial_recipes()}
    folders = {kind.__module__.split(".")[2] for kind in tried}
    assert folders == {path.parent.name for path in ROOT.glob("coldframe/tasks/*/recipes.py")}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_xla_gives_the_plain_graphs_losses(tmp_path, dtype):
    settings = [tiny.box_data(tmp_path), f"runtime.mixed_precision_dtype={dtype}"]
    assert compare_steps(coldframe.get_experiment("tiny_retinanet", (), settings))


def test_the_slurm_script_tells_each_node_its_place(tmp_path):
    """Slurm's two commands are mocks, and so is coldframe."""
    tools = {
        "scontrol": "echo node1; echo node2",
        "srun": 'shift; SLURM_NODEID=0 "$@" && SLURM_NODEID=1 "$@"',
        "coldframe": 'echo "[$TF_CONFIG, \\"$1 $2\\"]," ',
    }
    for name, script in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_NODELIST": "node[1-2]"}
    said = subprocess.check_output([ROOT / "examples/slurm.sh", "--tag=a b"], env=env, text=True)
    cluster = {"worker": ["node1:2222", "node2:2222"]}
    places = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in (0, 1)]
    assert yaml.safe_load(f"[{said}]") == [[place, "train --tag=a b"] for place in places]
