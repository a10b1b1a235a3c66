"""Sweeps that Optuna leads."""

import json
from pathlib import Path

import pytest

from coldframe.cli.main import main
from tests.support import kill_at, metrics, start
from tests.tiny import line_data

RATE = "trainer.optimizer_config.learning_rate.constant.learning_rate"


def flags(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(text)
    words = ["sweep", "--plugin=tests.tiny", "--experiment=line", f"--model_dir={tmp_path}/runs"]
    return [*words, f"--sweep={tmp_path}/sweep.yaml", f"--params_override={line_data(tmp_path)}"]


@pytest.mark.slow
def test_a_killed_search_goes_on_and_stops_a_hopeless_trial(tmp_path, capsys):
    words = flags(tmp_path, f"search: optuna\ntrials: 3\nrandom:\n  {RATE}: [0.01, 0.005, 1e-9]\n")
    words.append("--params_override=trainer.train_steps=600,trainer.validation_interval=50")
    state = tmp_path / "runs/search.json"
    state.parent.mkdir()
    order = [{"values": {RATE: index}, "state": "started"} for index in range(2)]
    space = {RATE: ["0.01", "0.005", "1e-9"]}
    state.write_text(json.dumps({"format_version": 1, "space": space, "trials": order}))
    kill_at("Trial 2 of 3:", "-m", "coldframe", *words)
    second = start("-m", "coldframe", *words)
    output = second.communicate()[0]
    assert second.returncode == 0 and output.count("Training line") == 2, output
    trials = json.loads(state.read_text())["trials"]
    assert [trial["state"] for trial in trials] == ["finished", "finished", "pruned"]
    ends = sorted(metrics(folder)[-1]["step"] for folder in state.parent.glob("trial-*"))
    assert ends[0] < 600 == ends[1]

    third = start("-m", "coldframe", *words)
    assert "Training line" not in third.communicate()[0] and third.returncode == 0
    (tmp_path / "sweep.yaml").write_text(f"search: optuna\ntrials: 3\nrandom:\n  {RATE}: [0.1]\n")
    assert main(words) == 2 and "other settings or ranges" in capsys.readouterr().err


def test_optuna_closes_in_on_the_best_value(tmp_path, monkeypatch):
    from coldframe.engine.runs import search

    monkeypatch.setattr(search, "run_trial", lambda *_: "finished")
    scores = lambda self, trial: {1: -abs(float(trial.layer.value[RATE].value) - 0.8)}  # noqa: E731
    monkeypatch.setattr(search._History, "_scores", scores)
    text = f"search: optuna\ntrials: 30\nrandom:\n  {RATE}: {{min: 0.001, max: 1}}\n"
    assert main(flags(tmp_path, text)) == 0
    trials = json.loads((tmp_path / "runs/search.json").read_text())["trials"]
    # After the first ten: of 20 random draws 4 would lie this near, and 10 in one search of 400.
    assert sum(abs(trial["values"][RATE] - 0.8) < 0.1 for trial in trials[10:]) >= 10


@pytest.mark.parametrize(("step", "last"), [(8, "finished"), (4, "pruned")])
def test_a_trial_by_epochs_is_stopped_only_before_its_end(tmp_path, monkeypatch, step, last):
    from coldframe.engine.runs import search

    scores = {}

    def run_trial(folder, config, plugins, is_hopeless):
        """Each takes 8 steps, and scores below those before it."""
        assert config.trainer.train_steps is None
        (folder := Path(folder)).mkdir()
        (folder / "params.yaml").write_text("trainer: {train_steps: 8}")
        (folder / "metrics.jsonl").write_text(json.dumps({"step": step, "split": "validation"}))
        scores[folder.name] = {step: -len(scores)}
        return "pruned" if is_hopeless() else "finished"

    monkeypatch.setattr(search, "run_trial", run_trial)
    monkeypatch.setattr(search._History, "_scores", lambda self, trial: scores[trial.name])
    words = flags(tmp_path, f"search: optuna\ntrials: 3\nrandom:\n  {RATE}: [0.1, 0.2, 0.3]\n")
    assert main([*words, "--params_override=trainer={train_steps: null, train_epochs: 2}"]) == 0
    trials = json.loads((tmp_path / "runs/search.json").read_text())["trials"]
    assert [trial["state"] for trial in trials] == ["finished", "finished", last]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{search: optuna, grid: {runtime.seed: [1]}}", "takes no grid"),
        ("{search: optima, random: {runtime.seed: [1]}, trials: 1}", "optuna"),
        ("{prune: true, random: {runtime.seed: [1]}, trials: 1}", "needs `search: optuna`"),
    ],
)
def test_a_faulty_search_is_refused(tmp_path, capsys, text, said):
    assert main(flags(tmp_path, text)) == 2 and said in capsys.readouterr().err
