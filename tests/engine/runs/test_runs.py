"""Run directories: modes, resuming, and what happens when things go wrong."""

import errno
import json
import os
import threading

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe import ConfigError, UserError
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints, read_checkpoint, write_checkpoint
from tests.support import metrics
from tests.tiny import line_data

OFTEN = "trainer={summary_interval: 2, checkpoint_interval: 2, validation_interval: 2}"
STATEFUL = "task.model={norm: local, dropout: 0.3},trainer.optimizer_config.ema={}"
RATE = "trainer.optimizer_config.learning_rate.constant.learning_rate"


def steps(model_dir, split):
    return [line["step"] for line in metrics(model_dir, split)]


def assert_equal(first, second):
    assert first.keys() == second.keys()
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_a_run_directory_holds_its_config_metrics_events_and_versions(train, tmp_path):
    train("run", OFTEN, "trainer.max_to_keep=2,trainer.profile_steps=[2,3]", mode="train_and_eval")
    run = tmp_path / "run"
    assert steps(run, "train") == steps(run, "validation") == [2, 4, 6]
    assert sorted(os.listdir(run / "checkpoints")) == ["best.npz", "ckpt-4.npz", "ckpt-6.npz"]
    assert coldframe.get_experiment(config_files=run / "params.yaml").trainer.max_to_keep == 2
    info = json.loads((run / "run.json").read_text())
    assert info["format_version"] == 2
    assert info["launches"][0]["versions"]["tensorflow"] == tf.__version__
    assert list(run.glob("plugins/profile/*/*.xplane.pb"))
    events = tf.data.TFRecordDataset([str(path) for path in run.glob("train/events*")])
    values = [v for e in events for v in tf.compat.v1.Event.FromString(e.numpy()).summary.value]
    losses = [float(tf.make_ndarray(value.tensor)) for value in values if value.tag == "loss"]
    assert losses == pytest.approx([line["loss"] for line in metrics(run, "train")])


def test_validation_loss_is_the_weighted_mean_with_the_averaged_weights(train, tmp_path):
    arrays = train("run", "trainer.optimizer_config.ema={}", mode="train_and_post_eval")
    assert not np.allclose(arrays["ema/head/kernel"], arrays["model/head/kernel"], atol=1e-4)
    x, weights = np.random.default_rng(0).normal(size=(21, 4)), np.arange(21) % 3
    guess = x @ arrays["ema/backbone/hidden/kernel"] @ arrays["ema/head/kernel"]
    errors = ((guess + arrays["ema/head/bias"])[:, 0] - x.sum(axis=1)) ** 2
    (line,) = metrics(tmp_path / "run", "validation")
    assert line["loss"] == pytest.approx(weights @ errors / (weights.sum() + 1), rel=1e-4)


def test_epochs_become_steps_and_a_step_limit_says_what_was_scored(train, tmp_path, logged):
    train("run", "trainer={train_epochs: 1.5, validation_steps: 2}", mode="train_and_eval")
    line = metrics(tmp_path / "run")[-1]
    assert (line["step"], line["examples"]) == (4, 16)
    assert any("16 of 21 examples" in message for message in logged)


def test_a_damaged_checkpoint_falls_back_and_the_run_ends_as_before(train, tmp_path, logged):
    unbroken = train("run", OFTEN, STATEFUL, mode="train_and_eval")
    before = [line["loss"] for line in metrics(tmp_path / "run")]
    newest = tmp_path / "run/checkpoints/ckpt-6.npz"
    content = bytearray(newest.read_bytes())
    content[content.index(unbroken["model/head/kernel"].tobytes())] ^= 1
    newest.write_bytes(content)
    with open(tmp_path / "run/metrics.jsonl", "a") as stream:
        stream.write('{"step": 8, "spl')
    assert_equal(unbroken, train("run", OFTEN, STATEFUL, mode="train_and_eval"))
    assert any("ckpt-6.npz: is damaged" in message for message in logged)
    assert [line["loss"] for line in metrics(tmp_path / "run")] == before


def test_the_logged_loss_does_not_depend_on_how_many_steps_a_call_takes(train, tmp_path):
    for size in (1, 40):
        train(f"by{size}", f"trainer={{train_steps: 40, steps_per_loop: {size}}}")
    assert metrics(tmp_path / "by1")[0]["loss"] == metrics(tmp_path / "by40")[0]["loss"]


def test_more_steps_resume_and_the_checkpoint_wins_over_initial_weights(train, tmp_path):
    train("parts", STATEFUL, "trainer.train_steps=2")
    resumed = train("parts", STATEFUL, f"task.init_checkpoint={tmp_path}/absent")
    assert_equal(train("whole", STATEFUL), resumed)
    other = train("other", STATEFUL, "runtime.seed=1")
    assert not np.allclose(other["model/head/kernel"], resumed["model/head/kernel"])


def test_another_model_or_other_data_is_refused_with_the_difference(train, tmp_path):
    train("run")
    with pytest.raises(ConfigError, match=r'task.model.norm: was "none", now "local"'):
        train("run", "task.model.norm=local")
    line_data(tmp_path, count=30)
    with pytest.raises(ConfigError, match="the files there have changed"):
        train("run")
    assert steps(tmp_path / "run", "train") == [6]


@pytest.mark.parametrize(
    ("overrides", "mode", "expected"),
    [
        ("", "eval", "holds no checkpoint"),
        ("trainer.continuous_eval_timeout=0", "continuous_eval", "holds no checkpoint"),
        ("task.validation_data.input_path=nowhere/*", "train_and_eval", "validation_data: input_"),
        ("task.validation_data.input_path=''", "train_and_eval", "--mode=train"),
        ("task.init_checkpoint=nowhere", "train", "no checkpoint there"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_step(
    train, tmp_path, overrides, mode, expected
):
    with pytest.raises(UserError, match=expected):
        train("run", overrides, mode=mode)
    assert not (tmp_path / "run/metrics.jsonl").exists()


def test_initial_weights_of_which_nothing_fits_are_refused(train, tmp_path):
    write_checkpoint(f"{tmp_path}/a.npz", {"model/head/kernel": np.zeros((3, 3))}, {"step": 1})
    with pytest.raises(ConfigError, match="none of its weights fits"):
        train("run", f"task.init_checkpoint={tmp_path}/a.npz")


def test_a_loss_that_is_not_finite_stops_at_its_step_and_keeps_the_last_checkpoint(train, tmp_path):
    in_order = "task.train_data={global_batch_size: 2, shuffle_buffer_size: 1}"
    with pytest.raises(UserError, match=r"Step 6: the loss is nan.*ckpt-4.npz"):
        train("run", in_order, "task.poison=10,trainer={train_steps: 9, checkpoint_interval: 4}")
    assert Checkpoints(str(tmp_path / "run")).steps() == [4]


def test_early_stopping_keeps_the_best_checkpoint_and_holds_on_a_rerun(train, tmp_path):
    # The loss falls, so asking for a high one makes the first score the best.
    wish = "{best_checkpoint_eval_metric: loss, best_checkpoint_metric_comp: higher, "
    wish += "early_stopping_patience: 2, train_steps: 99}"
    for _ in range(2):
        train("run", OFTEN, f"trainer={wish},{RATE}=0.001", mode="train_and_eval")
        assert steps(tmp_path / "run", "validation") == [2, 4, 6]
    assert Checkpoints(str(tmp_path / "run")).best().state["step"] == 2


def test_continuous_eval_follows_a_trainer_to_its_last_step(train, configure, tmp_path):
    train("run", "trainer.train_steps=2")
    train("ahead")
    config, result = configure("trainer.continuous_eval_timeout=120"), {}
    follower = threading.Thread(
        target=lambda: result.update(
            coldframe.run(config, tmp_path / "run", mode="continuous_eval")
        )
    )
    with locks.hold(str(tmp_path / "run"), "training"):
        follower.start()
        while follower.is_alive() and not steps(tmp_path / "run", "validation"):
            follower.join(0.05)
        os.rename(*(tmp_path / name / "checkpoints/ckpt-6.npz" for name in ("ahead", "run")))
        follower.join()
    assert steps(tmp_path / "run", "validation") == [2, 6] and result["step"] == 6


def test_a_full_disk_stops_the_run_and_keeps_the_last_good_state(train, tmp_path, monkeypatch):
    train("run", "trainer.train_steps=2,trainer.max_to_keep=1")
    sync = os.fsync

    def fail_on_checkpoints(descriptor):
        if list(tmp_path.glob("run/checkpoints/*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fail_on_checkpoints)
    with pytest.raises(UserError, match="the disk is full"):
        train("run", "trainer.max_to_keep=1")
    assert os.listdir(tmp_path / "run/checkpoints") == ["ckpt-2.npz"]
    assert read_checkpoint(f"{tmp_path}/run/checkpoints/ckpt-2.npz").state["step"] == 2


def test_what_a_newer_version_stored_is_refused(train, tmp_path):
    write_checkpoint(f"{tmp_path}/run/checkpoints/ckpt-1.npz", {}, {"step": 1, "format_version": 2})
    with pytest.raises(UserError, match="newer coldframe"):
        train("run")
