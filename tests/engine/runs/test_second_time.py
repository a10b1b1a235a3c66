"""A run directory that is given other settings or other data."""

import os
import shutil

import numpy as np
import pytest

import coldframe
from coldframe import ConfigError, UserError
from coldframe.cli.main import main
from coldframe.engine.runs import fingerprints
from coldframe.engine.runs.checkpoints import Checkpoints, read_checkpoint
from coldframe.engine.runs.comparison import read_run
from tests.support import metrics
from tests.tiny import LineTask, line_data

pytestmark = pytest.mark.slow

RATE = "trainer.optimizer_config.learning_rate.constant.learning_rate"
OFTEN = f"trainer.validation_interval=2,{RATE}=0.001"
BOTH = "train_and_eval"


def best(folder):
    return Checkpoints(str(folder)).best().state


def other_validation(tmp_path, count=9):
    (tmp_path / "other").mkdir(exist_ok=True)
    line_data(tmp_path / "other", count, seed=1)
    return f"task.validation_data.input_path={tmp_path}/other/line.tfrecord"


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("metric", ["loss", "error"])
def test_a_loss_is_better_when_lower(train, tmp_path, metric):
    train("run", OFTEN, f"trainer.best_checkpoint_eval_metric={metric}", mode=BOTH)
    losses = [line["loss"] for line in metrics(tmp_path / "run", "validation")]
    assert losses == sorted(losses, reverse=True) and best(tmp_path / "run")["step"] == 6


@pytest.mark.parametrize(
    ("recipe", "metric", "expected"),
    [
        ("keypoints_resnet_coco", "median_error_px", "lower"),
        ("keypoints_resnet_coco", "mean_error_px", "lower"),
        ("keypoints_resnet_coco", "median_error_px/nose", "lower"),
        ("keypoints_resnet_coco", "PCK/error", "higher"),
        ("keypoints_resnet_coco", "AP", "higher"),
        ("retinanet_small", "AP50", "higher"),
        ("yolo_small", "AP/loss", "higher"),
        ("pose_embedding", "hit@5", "higher"),
    ],
)
def test_a_task_knows_the_direction_of_its_metrics(recipe, metric, expected):
    task = coldframe.get_task(coldframe.get_experiment(recipe).task)
    assert task.direction_of(metric) == expected


def test_an_unknown_or_contradicted_direction_is_noted(train, tmp_path, monkeypatch, logged):
    def compute_metrics(self, labels, prediction):
        return {"miss": coldframe.Loss(abs(prediction["outputs"][:, 0, 0, 0] - labels["y"]))}

    monkeypatch.setattr(LineTask, "compute_metrics", compute_metrics)
    train("run", OFTEN, "trainer.best_checkpoint_eval_metric=miss", mode=BOTH)
    assert best(tmp_path / "run")["step"] == 2
    assert sum("does not say which way miss is better" in text for text in logged) == 1
    wish = "trainer={best_checkpoint_eval_metric: miss, best_checkpoint_metric_comp: lower}"
    train("run", OFTEN, wish, mode=BOTH)
    assert best(tmp_path / "run")["step"] == 6
    wish = "trainer={best_checkpoint_eval_metric: loss, best_checkpoint_metric_comp: higher}"
    train("run", OFTEN, wish, mode=BOTH)
    assert any("loss is better when lower, but" in text for text in logged)


def test_other_validation_data_starts_the_best_score_and_the_patience_anew(train, tmp_path, logged):
    # Nothing is learnt, so the first score stays the best, and two more end the run.
    stalls = f"{RATE}=0,trainer.early_stopping_patience=2,trainer.train_steps=99"
    run, other = tmp_path / "run", other_validation(tmp_path)
    train("run", OFTEN, stalls, mode=BOTH)
    first = best(run)
    train("run", OFTEN, stalls, other, mode=BOTH)
    lines = metrics(run, "validation")
    assert [(line["step"], line["examples"]) for line in lines] == [
        *((step, 21) for step in (2, 4, 6)),
        *((step, 9) for step in (6, 8, 10)),
    ]
    assert (best(run)["step"], best(run)["value"]) == (6, lines[3]["loss"])
    assert read_run(str(run)).best == lines[3]
    assert read_checkpoint(f"{run}/checkpoints/former-best-2.npz").state == first
    assert sum("start anew, after a change of the validation data" in t for t in logged) == 1

    train("run", OFTEN, stalls, other, "task.validation_data.global_batch_size=3", mode=BOTH)
    assert sum("start anew" in text for text in logged) == 1 and best(run)["step"] == 6
    train("run", OFTEN, stalls, other, "trainer.validation_steps=1", mode=BOTH)
    assert any("after a change of trainer.validation_steps" in text for text in logged)


@pytest.mark.parametrize("always_read", [0, 2**28])
def test_mended_labels_are_other_data_and_moved_files_are_not(
    train, tmp_path, monkeypatch, always_read
):
    monkeypatch.setattr(fingerprints, "ALWAYS_READ", always_read)
    train("run", "trainer.train_steps=2")
    records = tmp_path / "line.tfrecord"
    moved, before = shutil.copy(records, tmp_path / "renamed.tfrecord"), records.stat()
    line_data(tmp_path, seed=1)
    os.utime(records, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert records.stat().st_size == before.st_size
    with pytest.raises(ConfigError, match="the files there have changed"):
        train("run")
    assert train("run", f"task.train_data.input_path={moved}")["optimizer/step"] == 6


def test_large_data_is_read_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "ALWAYS_READ", 0)
    (tmp_path / "a").write_text("records")
    known = fingerprints.fingerprint([str(tmp_path / "a")])
    monkeypatch.delattr("coldframe.files.sha256")
    assert fingerprints.fingerprint([str(tmp_path / "a")], known) == known


def test_a_finished_run_is_never_credited_with_other_settings(train, tmp_path, logged):
    run = tmp_path / "run"
    train("run", mode=BOTH)
    before = stored(run)
    for change in (f"{RATE}=0.5", "runtime.seed=1", "task.train_data.global_batch_size=4"):
        with pytest.raises(ConfigError, match=f"ended at step 6(.|\n)*{change.split('=')[0]}: was"):
            train("run", change, mode=BOTH)
    assert stored(run) == before
    train("run", "trainer.train_steps=3,task.init_checkpoint=imagenet,trainer.max_to_keep=9")
    config = coldframe.get_experiment(config_files=run / "params.yaml")
    assert (config.trainer.train_steps, config.task.init_checkpoint) == (6, None)
    assert config.trainer.max_to_keep == 9 and any("too late" in text for text in logged)


def test_compare_says_that_a_run_changed_its_settings_on_the_way(train, tmp_path, logged):
    train("run", "trainer.train_steps=2")
    train("run", f"{RATE}=0.02")
    read_run(str(tmp_path / "run"))
    assert f"had other values of {RATE} up to step 2" in logged[-1]


def test_eval_on_other_data_is_not_recorded_as_validation(train, configure, tmp_path, logged):
    run = tmp_path / "run"
    train("run", mode=BOTH)
    report, own = (run / "report.html").read_bytes(), metrics(run, "validation")
    line = coldframe.run(configure(other_validation(tmp_path)), run, mode="eval")
    assert (line["split"], line["examples"]) == ("eval", 9) and metrics(run)[-1] == line
    assert metrics(run, "validation") == own and read_run(str(run)).best == own[0]
    assert (run / "report.html").read_bytes() == report
    assert any("not the run's validation score" in text for text in logged)
    assert coldframe.run(configure(f"{RATE}=0.777"), run, mode="eval") == own[0]
    assert "0.777" not in (run / "report.html").read_text()


def test_following_a_run_on_other_data_leaves_its_best_alone(train, configure, tmp_path):
    run = tmp_path / "run"
    train("run", mode=BOTH)
    first, own = best(run), metrics(run, "validation")
    line = coldframe.run(configure(other_validation(tmp_path)), run, mode="continuous_eval")
    assert (line["split"], line["examples"]) == ("eval", 9)
    assert best(run) == first and metrics(run, "validation") == own


def test_a_loss_of_another_objective_or_of_fewer_examples_is_not_compared(train, tmp_path, logged):
    few = "trainer.validation_steps=1"
    train("run", few, mode=BOTH)
    longer = f"{few},trainer.train_steps=8,task.weigh_by_output=true"
    train("run", longer, mode=BOTH)
    assert any("anew, after a change of task.weigh_by_output." in text for text in logged)
    train("run", longer, "task.validation_data.global_batch_size=3", mode=BOTH)
    assert any("change of task.validation_data.global_batch_size." in text for text in logged)


def test_naming_the_direction_that_a_metric_has_anyway_changes_nothing(train, logged):
    for way in ("lower", "auto", "lower"):
        wish = f"{{best_checkpoint_eval_metric: loss, best_checkpoint_metric_comp: {way}}}"
        train("run", f"trainer={wish}", mode=BOTH)
    assert not any("start anew" in text for text in logged)


def test_a_launch_that_fails_before_a_checkpoint_leaves_the_settings(train, tmp_path):
    train("run", "trainer.train_steps=2")
    before = (tmp_path / "run/params.yaml").read_text()
    with pytest.raises(UserError, match="training has stopped"):
        train("run", f"{RATE}=1e9")
    assert (tmp_path / "run/params.yaml").read_text() == before


def test_compare_says_that_the_best_score_is_of_earlier_validation_data(train, tmp_path, logged):
    train("run", mode=BOTH)
    train("run", other_validation(tmp_path), "trainer.train_steps=8")
    read_run(str(tmp_path / "run"))
    assert "had other values of the validation data up to step 6" in logged[-1]


def test_a_run_starts_from_settings_put_into_its_folder(tmp_path):
    (tmp_path / "params.yaml").write_text("experiment: line\ntrainer: {train_steps: 2}")
    flags = [f"--model_dir={tmp_path}", f"--params_override={line_data(tmp_path)}"]
    assert main(["train", *flags]) == 0 and best(tmp_path)["step"] == 2


@pytest.mark.parametrize("name", ["params.yaml", "report.html", "metrics.jsonl", "run.json"])
def test_a_folder_with_files_of_another_program_is_refused(train, tmp_path, name):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text('{"mine": 1}')
    with pytest.raises(UserError, match=f"{name}: is not from a coldframe run"):
        train("run")
    assert (tmp_path / "run" / name).read_text() == '{"mine": 1}'


def test_a_best_checkpoint_left_alone_is_not_taken_for_a_new_runs(train, tmp_path):
    arrays = train("run", mode=BOTH)
    os.remove(tmp_path / "run/checkpoints/ckpt-6.npz")
    with pytest.raises(UserError, match="none to resume from"):
        train("run", f"{RATE}=0.5")
    started = train("next", f"task.init_checkpoint={tmp_path}/run,{RATE}=0")
    assert np.array_equal(started["model/head/kernel"], arrays["model/head/kernel"])


def test_a_finished_sweep_refuses_other_settings_and_mended_data(tmp_path, capsys, monkeypatch):
    def train_here(settings, model_dir, plugins, is_hopeless):
        (tmp_path / "trial.yaml").write_text(settings)
        trained.append(model_dir)
        return main(["train", f"--config_file={tmp_path}/trial.yaml", f"--model_dir={model_dir}"])

    trained = []
    monkeypatch.setattr("coldframe.engine.runs.sweep._train", train_here)
    (tmp_path / "sweep.yaml").write_text("grid: {runtime.seed: [1]}")
    flags = ["sweep", "--experiment=line", f"--sweep={tmp_path}/sweep.yaml"]
    flags += [f"--model_dir={tmp_path}/runs", f"--params_override={line_data(tmp_path)}"]
    flags += [f"--params_override={other_validation(tmp_path)},trainer.train_steps=2"]
    assert main(flags) == main(flags) == 0 and len(trained) == 1
    other_validation(tmp_path, count=5)
    assert main(flags) == 0 and read_run(trained[1]).best["examples"] == 5
    before = stored(tmp_path / "runs")
    assert main([*flags, f"--params_override={RATE}=0.5"]) == 2
    assert f"{RATE}: was 0.01, now 0.5\nNo trial was started" in capsys.readouterr().err
    line_data(tmp_path, seed=2)
    assert main(flags) == 2 and "the data there has changed" in capsys.readouterr().err
    assert stored(tmp_path / "runs") == before
