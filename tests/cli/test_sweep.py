import csv

import pytest

from coldframe.cli.main import main
from coldframe.configs.sweep import read_sweep
from coldframe.console import Table
from coldframe.engine.runs.comparison import as_csv
from tests.support import kill_at, metrics, start
from tests.tiny import line_data


@pytest.mark.slow
def test_a_killed_sweep_finishes_on_a_rerun_past_a_failed_trial(tmp_path, capsys):
    (tmp_path / "sweep.yaml").write_text("grid:\n  task.poison: [-1, 1, -2]\n")
    folder = tmp_path / "runs"
    flags = ["sweep", "--plugin=tests.tiny", "--experiment=line", f"--model_dir={folder}"]
    flags += [f"--sweep={tmp_path}/sweep.yaml", "--params_override=trainer.train_steps=6"]
    flags.append(f"--params_override={line_data(tmp_path)}")
    kill_at("Trial 2 of 3", "-m", "coldframe", *flags)
    second = start("-m", "coldframe", *flags)
    output = second.communicate()[0]
    assert second.returncode == 2, output
    assert output.count("already finished") == 1 and output.count("Training line") == 2
    assert "the loss is nan" in output and "These trials failed" in output
    with open(folder / "comparison.csv") as stream:
        rows = list(csv.DictReader(stream))
    assert [list(row) for row in rows] == [["run", "step", "loss", "task.poison"]] * 3
    assert [(row["task.poison"], row["step"]) for row in rows] == [
        ("-1", "6"),
        ("1", ""),
        ("-2", "6"),
    ]
    assert float(rows[0]["loss"]) == metrics(folder / rows[0]["run"])[-1]["loss"]
    assert (folder / "curves.png").exists()

    assert main(["compare", *(str(folder / row["run"]) for row in rows[::2])]) == 0
    assert "task.poison" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "grid:\n  trainer.train_steps:\n  - 5\n  - many",
            "sweep.yaml:4: trainer.train_steps must",
        ),
        ("grid: {trainer.train_step: [1]}", "Did you mean train_steps?"),
        ("gird: {trainer.train_steps: [1]}", "Did you mean grid?"),
        ("grid: {trainer.train_steps: 5}", "with a list"),
        ("random: {runtime.seed: [1]}", "go together"),
        ("{random: {runtime.seed: {min: 0, max: 9, log: true}}, trials: 2}", "above 0 with log"),
        ("{random: {runtime.seed: [1]}, trials: 1e9}", "the limit is 1,000"),
    ],
)
def test_every_trial_is_checked_before_the_first_starts(tmp_path, capsys, text, expected):
    (tmp_path / "sweep.yaml").write_text(text)
    flags = [f"--sweep={tmp_path}/sweep.yaml", f"--model_dir={tmp_path}/runs"]
    assert main(["sweep", "--experiment=retinanet_small", *flags]) == 2
    assert expected in capsys.readouterr().err and not (tmp_path / "runs").exists()


def test_random_trials_lie_in_their_range_and_stay_when_more_are_added(tmp_path):
    def trials(count):
        text = f"{{random: {{a.b: {{min: 1e-4, max: 1, log: true}}}}, trials: {count}}}"
        (tmp_path / "sweep.yaml").write_text(text)
        return read_sweep(str(tmp_path / "sweep.yaml"))

    values = [float(trial.layer.value["a.b"].value) for trial in trials(200)]
    assert min(values) >= 1e-4 and max(values) <= 1 and 80 < sum(v < 0.01 for v in values) < 120
    assert trials(3) == trials(200)[:3]


def test_text_in_a_csv_cannot_become_a_formula():
    table = Table("", [*"abcde"], [["=cmd()", "-1.5", "-x", "-1e-05", "-1+A1"]])
    assert as_csv(table).splitlines()[1] == "'=cmd(),-1.5,'-x,-1e-05,'-1+A1"
