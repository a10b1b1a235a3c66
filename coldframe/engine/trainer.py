"""The training loop: steps, summaries, checkpoints and evaluations, until the run ends."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.checks import explained
from coldframe.engine.budget import Pacer
from coldframe.engine.callbacks.base import Callbacks
from coldframe.engine.callbacks.screen import show_notes
from coldframe.engine.learner import Learner
from coldframe.engine.meter import Meter
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.score_keeper import ScoreKeeper
from coldframe.engine.signals import StopRequest
from coldframe.engine.train_loop import TrainLoop
from coldframe.errors import UserError

SECONDS_PER_CALL = 2.0
"""Calls are shortened to about this, so the bar moves and a signal is answered in time."""


class Trainer:
    """`state` is that of the checkpoint being resumed. With `scores`, it evaluates on the way."""

    def __init__(
        self,
        learner: Learner,
        callbacks: Callbacks,
        scores: ScoreKeeper | None,
        state: Mapping[str, Any],
        before_first_save: list[Callable[[], None]],
        pacer: Pacer | None = None,
    ) -> None:
        self._before_save, model_dir = before_first_save, callbacks.run.model_dir
        self._learner, self._callbacks, self._scores = learner, callbacks, scores
        self._config, self._cluster = learner.config.trainer, learner.cluster
        self._model_dir, self._checkpoints = model_dir, Checkpoints(model_dir)
        self._pacer = pacer
        self._step = self._saved_step = learner.step
        self._positions = state.get("positions", [])
        self._notes: Counter[str] = Counter(state.get("notes", {}))
        self._meter = Meter(learner.config.examples_per_step)
        self._stop = StopRequest()
        self._signal = 0
        """The signal that any worker has received."""
        self._is_profiling = False
        self._loop_begun: float | None = None

    @property
    def _last_step(self) -> int:
        return self._config.train_steps or 0

    def train(self) -> None:
        if self._step:
            self._evaluate_if_due()  # A kill may have come between a checkpoint and its score.
        if not self._is_over():
            self._start_loop(self._positions)
            reader = self._learner.task.build_reader(self._learner.config.task.train_data)
            try:
                with self._stop, explained(reader):
                    self._run()
            finally:
                self._profile(False)
        if self._cluster.is_chief:
            show_notes("training", self._notes)
            if self._step < self._last_step:
                log.info(f"Stopped early at step {self._step}: {self._callbacks.run.stop_reason}.")

    def _run(self) -> None:
        steps_per_call = 1
        self._callbacks.run._upcoming = lambda rows: self._loop.upcoming(rows)
        self._callbacks.call("on_progress")
        while not self._is_over():
            steps_per_call = self._advance(steps_per_call)
            self._record()
            self._evaluate_if_due()
            if self._pacer and self._pacer.refit():
                self._follow_new_length()
                steps_per_call = 1
        if self._saved_step != self._step:
            self._save()

    def _advance(self, steps: int) -> int:
        """Takes up to `steps` steps, and gives the number for the next call."""
        config, step = self._config, self._step
        first, last = config.profile_steps or (0, 0)
        self._profile(first <= step + 1 <= last)
        intervals = (
            config.summary_interval,
            config.checkpoint_interval,
            config.validation_interval,
        )
        stops = [self._last_step, first - 1, last, *(step - step % n + n for n in intervals)]
        steps = min(steps, *(stop - step for stop in stops if stop > step))
        started = time.perf_counter()
        outcome = self._loop.run(steps)
        seconds = time.perf_counter() - started
        self._step += outcome.steps
        if not abs(outcome.last_loss) <= config.loss_upper_bound:
            raise self._diverged(f"the loss is {outcome.last_loss:g}")
        self._meter.add(outcome, seconds)
        if self._pacer:
            # A new loop may have been traced before its first call, for the input pictures.
            self._pacer.trained(outcome.steps, started + seconds - (self._loop_begun or started))
        self._loop_begun = None
        self._note(outcome.notes)
        fitting = min(config.steps_per_loop, SECONDS_PER_CALL * outcome.steps / seconds)
        # Workers must stop at the same step, so each learns of the others' signals.
        agreed = self._cluster.exchange([self._stop.signal, fitting])
        self._signal = int(agreed[:, 0].max())
        return max(int(agreed[:, 1].min()), 1)

    def _follow_new_length(self) -> None:
        self._save()
        if self._cluster.is_chief:
            RunDirectory(self._model_dir).record_settings(self._learner.config)
        self._start_loop(self._loop.positions())
        self._meter.skip_next_call()

    def _start_loop(self, positions: list[int]) -> None:
        self._loop = TrainLoop(self._learner, positions)
        self._loop_begun = time.perf_counter()

    def _record(self) -> None:
        config, run = self._config, self._callbacks.run
        run.step, run.pace = self._step, self._meter.describe(self._last_step - self._step)
        try:
            self._callbacks.call("on_progress")
            if self._is_due(config.summary_interval):
                rate = float(self._learner.optimizer.schedule(tf.constant(self._step - 1.0)))
                line = {"step": self._step, "split": "train", **self._meter.flush()}
                notes = {"notes": dict(+self._notes)} if +self._notes else {}
                self._callbacks.call("on_summary", line | {"learning_rate": rate, **notes})
        finally:  # Not even a callback that exits may cost a checkpoint.
            is_scored = self._scores is not None and self._is_due(config.validation_interval)
            if self._signal or is_scored or self._is_due(config.checkpoint_interval):
                self._save()
        if self._signal:
            self._stop.signal = self._signal
            self._stop.honour()

    def _save(self) -> None:
        self._learner.agree_on_statistics()
        state = {"step": self._step, "positions": self._loop.positions(), "notes": +self._notes}
        state["outputs"] = self._learner.output_names
        state |= self._pacer.state if self._pacer else {}
        arrays = self._learner.arrays()
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self._diverged("a weight is not finite")
        while self._before_save:
            self._before_save.pop()()
        self._saved_step = self._step
        if self._cluster.is_chief:
            path = self._checkpoints.save(arrays, state, self._config.max_to_keep)
            self._callbacks.call("on_checkpoint", path)

    def _evaluate_if_due(self) -> None:
        def stop_if_asked() -> None:
            if self._stop.signal and self._cluster.workers == 1:
                self._stop.honour()  # This step's checkpoint was written before scoring began.

        is_due = self._is_due(self._config.validation_interval)
        if self._scores and is_due and self._step not in self._scores.scored_steps:
            started = time.perf_counter()
            self._scores.score(self._callbacks, check=stop_if_asked)
            if self._pacer:
                self._pacer.scored(time.perf_counter() - started)

    def _note(self, notes: Counter[str]) -> None:
        for name in (+notes).keys() - (+self._notes).keys():
            log.warning(f"The training data has {name}. They are counted in metrics.jsonl.")
        self._notes.update(notes)

    def _profile(self, wanted: bool) -> None:
        if self._cluster.is_chief and wanted != self._is_profiling:
            self._is_profiling = wanted
            if wanted:
                tf.profiler.experimental.start(self._model_dir)
            else:
                tf.profiler.experimental.stop()

    def _is_due(self, interval: int) -> bool:
        return self._step % interval == 0 or self._step == self._last_step

    def _is_over(self) -> bool:
        """Only the chief has callbacks, so the others learn from it whether one asks to stop."""
        asked = self._cluster.exchange([self._callbacks.run.stop_reason is not None])
        return self._step >= self._last_step or bool(asked.any())

    def _diverged(self, problem: str) -> UserError:
        kept = "No checkpoint had been written."
        if self._saved_step:
            kept = f"The last good checkpoint is {self._checkpoints.path(self._saved_step)}."
        return UserError(
            f"Step {self._step}: {problem}, so training has stopped. {kept} Lower the learning "
            "rate, lengthen the warm-up, or set the optimiser's global_clipnorm."
        )
