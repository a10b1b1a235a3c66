"""The best checkpoint of a run: by which figure, which way, and measured with what."""

import math
from typing import Any

from coldframe import files
from coldframe.console import log
from coldframe.engine.learner import Learner
from coldframe.engine.runs.checkpoints import Checkpoint, Checkpoints, write_checkpoint
from coldframe.engine.runs.metrics_file import MetricsFile, curve
from coldframe.engine.runs.yardstick import what_changed, yardstick_of
from coldframe.engine.validation import Evaluation, ValidationPass
from coldframe.errors import ConfigError, did_you_mean

SAME_SCORE = 1e-3
"""Scores of one checkpoint on one dataset differ by less than this share between machines."""


class Best:
    """Every worker keeps one, and the chief writes the file."""

    def __init__(
        self,
        learner: Learner,
        checkpoints: Checkpoints,
        validation_pass: ValidationPass,
        history: MetricsFile,
    ) -> None:
        self._learner, self._checkpoints = learner, checkpoints
        trainer = learner.config.trainer
        self.metric = trainer.best_checkpoint_eval_metric or learner.task.main_metric
        self._asked = trainer.best_checkpoint_metric_comp
        if not trainer.best_checkpoint_eval_metric:
            self._asked = "auto"
        self.direction: str | None = None
        """Known after the first evaluation, which tells losses from other figures."""
        self._is_loss = False
        stored = checkpoints.best()
        self._yardstick = yardstick_of(learner.config, stored and stored.state.get("yardstick"))
        self._state: dict[str, Any] = stored.state if stored else {}
        changes = self._changes(stored, validation_pass, history) if stored else []
        self.starts_anew = bool(changes)
        self._displaced = checkpoints.former_best_path(self._state["step"]) if changes else None
        if changes:
            self._note(
                f"The best score and the patience start anew, after a change of "
                f"{', '.join(changes)}. The best checkpoint so far is kept as {self._displaced}."
            )
            self._state = {}

    @property
    def step(self) -> int | None:
        return self._state.get("step")

    def check_reported(self, evaluation: Evaluation) -> None:
        if self.metric not in (metrics := evaluation.scores.metrics):
            raise ConfigError(
                f'trainer.best_checkpoint_eval_metric is "{self.metric}", which this task does '
                f"not report.{did_you_mean(self.metric, metrics)}"
            )

    def offer(self, evaluation: Evaluation) -> bool:
        """Keeps the learner's weights if they have the best score yet."""
        value = evaluation.scores.metrics.get(self.metric)
        if value is None or math.isnan(value):
            return False
        self.direction = self.direction or self._direction(evaluation)
        if self._state and not _beats(value, self._state["value"], self.direction):
            return False
        arrays = self._learner.arrays()
        kept = {name: arrays[name] for name in arrays if name.startswith(("model/", "ema/"))}
        self._write(kept, self._learner.step, value)
        return True

    def _write(self, arrays: dict[str, Any], step: int, value: float) -> None:
        path = self._checkpoints.best_path
        self._state = {
            "step": step,
            "metric": self.metric,
            "value": value,
            "direction": self.direction,
            "is_loss": self._is_loss,
            "yardstick": self._yardstick,
            "outputs": self._learner.output_names,
        }
        if self._learner.cluster.is_chief:
            if self._displaced:
                files.write_atomically(self._displaced, files.read_bytes(path))
            write_checkpoint(path, arrays, self._state)
        self._displaced = None

    def _direction(self, evaluation: Evaluation) -> str:
        self._is_loss = self.metric in evaluation.loss_names
        known, chosen = self._known_and_chosen(self._is_loss)
        key = "trainer.best_checkpoint_metric_comp"
        if self._asked == "auto" and known is None:
            self._note(
                f"The task does not say which way {self.metric} is better, so the checkpoint with "
                f"the highest is kept. Set {key} to lower if it is an error."
            )
        elif known and self._asked not in ("auto", known):
            self._note(
                f"{self.metric} is better when {known}, but {key} is {self._asked}, so the worst "
                "checkpoint is kept as the best. Set it to auto unless that is meant."
            )
        return chosen

    def _known_and_chosen(self, is_loss: bool) -> tuple[str | None, str]:
        known = "lower" if is_loss else self._learner.task.direction_of(self.metric)
        return known, (known or "higher") if self._asked == "auto" else self._asked

    def _changes(
        self, stored: Checkpoint, validation_pass: ValidationPass, history: MetricsFile
    ) -> list[str]:
        """Why the stored score is not the one to beat, if it is not."""
        state = stored.state
        if state["metric"] != self.metric:
            return ["trainer.best_checkpoint_eval_metric"]
        if "yardstick" not in state:
            return self._upgrade(stored, validation_pass, history)
        is_same_way = self._known_and_chosen(state["is_loss"])[1] == state["direction"]
        turned = [] if is_same_way else ["trainer.best_checkpoint_metric_comp"]
        return turned + what_changed(state["yardstick"], self._yardstick, losses=state["is_loss"])

    def _upgrade(
        self, stored: Checkpoint, validation_pass: ValidationPass, history: MetricsFile
    ) -> list[str]:
        """Format version 1 kept neither yardstick nor direction, so its best is scored again."""
        learner, value = self._learner, stored.state["value"]
        live = learner.arrays()
        learner.restore(stored.arrays, stored.path)
        evaluation = validation_pass.run()
        learner.restore(live, stored.path)
        again = evaluation.scores.metrics.get(self.metric)
        if again is None or not math.isclose(again, value, rel_tol=SAME_SCORE):
            return ["the validation data or its scoring"]
        self.direction = self._direction(evaluation)
        earlier = curve(history.read(), "validation", self.metric)[1]
        if self.direction == "lower" and min(earlier, default=value) < value * (1 - SAME_SCORE):
            return [f"the direction of {self.metric}"]
        self._displaced = None
        self._write(stored.arrays, stored.state["step"], value)
        return []

    def _note(self, text: str) -> None:
        if self._learner.cluster.is_chief:
            log.warning(text)


def _beats(value: float, other: float, direction: str) -> bool:
    return value > other if direction == "higher" else value < other
