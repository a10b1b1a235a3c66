"""Time is a fake here: steps and evaluations advance it by set amounts."""

import types

import pytest
import yaml

import coldframe
from coldframe.engine import budget, run, trainer
from coldframe.engine.feature_cache import FeatureCache
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.score_keeper import ScoreKeeper
from coldframe.engine.train_loop import TrainLoop
from coldframe.tasks import sizing
from tests.support import metrics

COSINE = {
    "learning_rate": {"type": "cosine", "cosine.initial_learning_rate": 0.01},
    "warmup": {"type": "linear", "linear.warmup_steps": 10},
}
SETTINGS = {"optimizer_config": COSINE, "num_evaluations": 2, "summary_interval": 10}


@pytest.fixture
def clock(monkeypatch):
    """A step takes `clock.step(now)` seconds, a trace 4, and an evaluation 3."""
    clock = types.SimpleNamespace(now=100.0, step=lambda now: 0.5)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    for module in (budget, run, trainer):
        monkeypatch.setattr(module, "time", clock)
    take_steps, score, traced = TrainLoop.run, ScoreKeeper.score, []

    def timed_steps(loop, steps):
        clock.now += steps * clock.step(clock.now - 100) + 4 * (loop not in traced)
        traced.append(loop)
        return take_steps(loop, steps)

    def timed_score(keeper, *args, **options):
        clock.now += 3 * (keeper._learner.step not in keeper.scored_steps)
        return score(keeper, *args, **options)

    monkeypatch.setattr(TrainLoop, "run", timed_steps)
    monkeypatch.setattr(ScoreKeeper, "score", timed_score)
    return clock


@pytest.fixture
def spend(configure, clock, tmp_path):
    """Gives the seconds that a run takes."""

    def spend(minutes, *overrides):
        before, config = clock.now, configure({"trainer": SETTINGS}, *overrides)
        coldframe.run(config, tmp_path / "run", minutes=minutes)
        return clock.now - before

    return spend


def stored_steps(folder):
    return yaml.safe_load((folder / "params.yaml").read_text())["trainer"]["train_steps"]


@pytest.mark.parametrize("written", [6, 100_000])
def test_the_schedule_ends_properly_with_the_budget_though_the_machine_slows(
    spend, clock, tmp_path, written
):
    clock.step = lambda now: 0.5 if now < 100 else 0.9
    assert spend(5, f"trainer.train_steps={written}") == pytest.approx(300, rel=0.08)
    lines = metrics(tmp_path / "run", "train")
    assert lines[-1]["step"] == stored_steps(tmp_path / "run")
    assert lines[-1]["learning_rate"] < 1e-5 and lines[1]["learning_rate"] > 9e-3
    assert metrics(tmp_path / "run", "validation")[-1]["step"] == lines[-1]["step"]


@pytest.mark.parametrize(
    ("asked", "seconds_a_row", "views"), [("auto", 0.1, 6), ("auto", 2, 2), ("6", 2, 6)]
)
def test_features_that_come_slowly_leave_time_to_learn_unless_their_views_were_given(
    spend, clock, tmp_path, monkeypatch, asked, seconds_a_row, views
):
    """A view has 21 rows. At 2 s each, a third would end after 126 s, and 90 are allowed."""
    store = FeatureCache._store

    def slowly(*args):
        clock.now += seconds_a_row * (args[-1] == "float16")
        store(*args)

    monkeypatch.setenv("COLDFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(FeatureCache, "_store", slowly)
    monkeypatch.setattr(sizing, "views_to_cache", lambda task: (6, "the test says so"))
    seconds = spend(2, f"task.freeze_backbone=true,task.cached_views={asked}")
    stored = yaml.safe_load((tmp_path / "run/params.yaml").read_text())
    assert stored["task"]["cached_views"] == views
    assert (seconds < 130) == (asked == "auto")


def test_a_rerun_takes_what_is_left_of_the_budget_and_a_larger_one_goes_on(spend, tmp_path):
    stop = "trainer.callbacks=[{stop_at: {step: 60}}]"
    assert spend(2, stop) + spend(2) == pytest.approx(120, rel=0.1)
    steps = stored_steps(tmp_path / "run")
    spend(2)
    assert Checkpoints(str(tmp_path / "run")).steps()[-1] == steps
    assert spend(4) == pytest.approx(120, rel=0.15)


def test_without_a_budget_auto_is_the_datas_length_but_ten_minutes_at_most(
    configure, clock, tmp_path
):
    config = configure({"trainer": SETTINGS}, "trainer.train_epochs=auto")
    for name, seconds in {"quick": 0.1, "slow": 3.0}.items():
        clock.now, clock.step = 100.0, lambda now, seconds=seconds: seconds
        coldframe.run(config, tmp_path / name)
    # 1500 / sqrt(21) is 327 passes over 21 examples, in batches of 8.
    assert stored_steps(tmp_path / "quick") == 859
    assert clock.now - 100 == pytest.approx(600, rel=0.08)


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_time(configure, tmp_path, minutes):
    with pytest.raises(coldframe.ConfigError, match="--minutes must be a number above 0"):
        coldframe.run(configure(), tmp_path / "run", minutes=minutes)
