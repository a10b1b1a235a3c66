import pytest

import coldframe
from coldframe import ConfigError, UserError, registry
from coldframe.engine.runs.checkpoints import Checkpoints
from tests import tiny  # noqa: F401  # Registers its recipes.
from tests.support import metrics

EVERY_TWO = "trainer={summary_interval: 2, checkpoint_interval: 2, validation_interval: 4}"


class Diary(coldframe.Callback):
    def __init__(self):
        self.entries = []

    def on_start(self, run):
        self.entries.append(("start", run.step))

    def on_summary(self, run, line):
        self.entries.append(("summary", line["step"]))

    def on_checkpoint(self, run, path):
        self.entries.append(("checkpoint", Checkpoints(run.model_dir).steps()[-1]))

    def on_evaluation(self, run, line):
        self.entries.append((line["split"], line["step"]))

    def on_end(self, run):
        self.entries.append(("end", run.step))

    def on_failure(self, run, error):
        self.entries.append(("failure", type(error)))


def test_a_callback_hears_of_each_moment_in_order(configure, tmp_path):
    coldframe.run(configure(EVERY_TWO), tmp_path / "run", callbacks=[diary := Diary()])
    assert diary.entries == [
        ("start", 0),
        *[("summary", 2), ("checkpoint", 2)],
        *[("summary", 4), ("checkpoint", 4), ("validation", 4)],
        *[("summary", 6), ("checkpoint", 6), ("validation", 6)],
        ("end", 6),
    ]
    coldframe.run(configure(), tmp_path / "run", mode="eval", callbacks=[diary := Diary()])
    assert diary.entries == [("start", 6), ("validation", 6), ("end", 6)]


def test_one_named_in_yaml_stops_the_run_and_is_not_needed_afterwards(
    configure, tmp_path, logged, monkeypatch
):
    (tmp_path / "my.yaml").write_text(
        "trainer:\n  summary_interval: 3\n  callbacks:\n    - stop_at: {step: 3, reason: lunch}\n"
    )
    config = configure()
    config.trainer = coldframe.get_experiment("line", tmp_path / "my.yaml").trainer
    assert coldframe.run(config, run := tmp_path / "run")["step"] == 3
    assert Checkpoints(str(run)).steps() == [3] and "Stopped early at step 3: lunch." in logged

    monkeypatch.delitem(registry.variants("callback")._entries, "stop_at")
    assert coldframe.evaluate(run)["step"] == 3
    assert coldframe.run(configure(), run)["step"] == 6


def test_one_that_fails_everywhere_changes_nothing_and_is_reported(configure, tmp_path, logged):
    def fail(self, run, *more):
        if more and isinstance(more[0], dict):
            more[0].clear()
        raise ConnectionError("no route")

    hooks = [name for name in vars(coldframe.Callback) if name.startswith("on_")]
    broken = type("Broken", (coldframe.Callback,), dict.fromkeys(hooks, fail))()
    line = coldframe.run(configure(EVERY_TWO), tmp_path / "run", callbacks=[broken])
    assert line == metrics(tmp_path / "run")[-1] and line["step"] == 6
    assert Checkpoints(str(tmp_path / "run")).steps() == [2, 4, 6]
    told = [text for text in logged if "Broken.on_summary" in text]
    assert f"ConnectionError: no route ({__file__}:" in told[0]
    assert told[1:] == ["The callback Broken.on_summary failed 3 times."]


def test_one_that_exits_still_leaves_the_checkpoint_of_its_step(configure, tmp_path):
    class Exits(Diary):
        def on_summary(self, run, line):
            raise SystemExit(3)

    with pytest.raises(SystemExit):
        coldframe.run(configure(EVERY_TWO), tmp_path / "run", callbacks=[exits := Exits()])
    assert exits.entries[1:] == [("checkpoint", 2), ("failure", SystemExit)]


def test_a_failure_of_the_run_is_told_in_place_of_its_end(configure, tmp_path):
    with pytest.raises(UserError, match="training has stopped"):
        coldframe.run(configure("task.poison=1"), tmp_path / "run", callbacks=[diary := Diary()])
    assert diary.entries == [("start", 0), ("failure", UserError)]


def test_a_class_in_place_of_an_object_is_refused(configure, tmp_path):
    with pytest.raises(ConfigError, match=r"not an instance of a coldframe\.Callback"):
        coldframe.run(configure(), tmp_path / "run", callbacks=[Diary])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("stop_t", r"my.yaml:3: .* not a known callback. Did you mean stop_at\?"),
        ("stop_at", r"my.yaml:3: trainer.callbacks.0.stop_at.step must be set"),
        ("stop_at: {step: soon}", "step must be a whole number"),
        ("stop_at: {step: 1, reson: x}", "Did you mean reason"),
        ("{stop_at: null, step: 3}", r"lie under its name: `- stop_at: {step: ...}`"),
        ("null", "must name a callback"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(tmp_path, entry, expected):
    (tmp_path / "my.yaml").write_text(f"trainer:\n  callbacks:\n    - {entry}\n")
    with pytest.raises(ConfigError, match=expected):
        coldframe.get_experiment("tiny_retinanet", tmp_path / "my.yaml")


def test_a_late_change_of_the_settings_is_warned_of(configure, tmp_path):
    class Meddles(coldframe.Callback):
        def on_start(self, run):
            run.config.trainer.max_to_keep = 1

    with pytest.warns(UserWarning, match="TrainerConfig.max_to_keep is changed after"):
        coldframe.run(configure(), tmp_path / "run", mode="train", callbacks=[Meddles()])
