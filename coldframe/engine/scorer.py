"""Evaluates a learner, records the result, and keeps the best checkpoint."""

import time
from collections.abc import Callable

from coldframe.console import log
from coldframe.engine.checkpoints import Checkpoints, write_checkpoint
from coldframe.engine.learner import Learner
from coldframe.engine.metrics_file import Line
from coldframe.engine.progress import progress
from coldframe.engine.reporting import Reporter
from coldframe.engine.validation import Evaluation, Validator
from coldframe.errors import ConfigError, did_you_mean

SECONDS_BETWEEN_POLLS = 1.0


class Scorer:
    def __init__(self, learner: Learner, checkpoints: Checkpoints, reporter: Reporter) -> None:
        self._learner, self._checkpoints, self._reporter = learner, checkpoints, reporter
        self._validator = Validator(learner)
        trainer, task = learner.config.trainer, learner.task
        self._metric = trainer.best_checkpoint_eval_metric or task.main_metric
        higher = trainer.best_checkpoint_metric_comp == "higher"
        if not trainer.best_checkpoint_eval_metric:
            higher = task.higher_is_better
        self._sign = 1 if higher else -1
        best = checkpoints.best()
        self._best = best.state if best and best.state["metric"] == self._metric else None
        # Later lines are of steps to be taken again; the chief may not have removed them yet.
        steps = (line["step"] for line in reporter.metrics.read("validation"))
        self.scored_steps = {step for step in steps if step <= learner.step}
        self._last: tuple[int, Evaluation] | None = None
        self.line: Line = {}
        """The latest line of `metrics.jsonl`."""

    def score(self, *, keep_best: bool = True, check: Callable[[], None] = lambda: None) -> None:
        """Scores the present weights, averaged if EMA is on. `check` runs after each batch."""
        learner, step = self._learner, self._learner.step
        total = learner.config.task.validation_data.num_examples
        with (
            learner.optimizer.averaged(),
            progress("validation", total, shown=learner.cluster.is_chief) as update,
        ):

            def on_batch(examples: int) -> None:
                update(examples)
                check()

            evaluation = self._validator.run(on_batch)
        metrics = evaluation.scores.metrics
        value = metrics.get(self._metric)
        is_best = keep_best and value is not None and self._improves(value)
        if is_best:
            self._best = {"step": step, "metric": self._metric, "value": value}
            if learner.cluster.is_chief:
                kept = {k: v for k, v in learner.arrays().items() if k.startswith(("model", "ema"))}
                write_checkpoint(self._checkpoints.best_path, kept, self._best)
        self.line = self._reporter.validation(step, evaluation)
        self.scored_steps.add(step)
        self._last = step, evaluation
        if self._metric not in metrics:
            raise ConfigError(
                f'trainer.best_checkpoint_eval_metric is "{self._metric}", which this task does '
                f"not report.{did_you_mean(self._metric, metrics)}"
            )
        if learner.cluster.is_chief:
            shown = "n/a" if value is None else f"{value:.4g}"
            log.info(
                f"Step {step}: {self._metric} {shown}{', the best so far' if is_best else ''}."
            )

    @property
    def out_of_patience(self) -> bool:
        patience = self._learner.config.trainer.early_stopping_patience
        if patience is None or self._best is None:
            return False
        return sum(step > self._best["step"] for step in self.scored_steps) >= patience

    def finish(self, *, keep_best: bool = True) -> Line:
        """Scores the present weights unless that was just done, and prints the tables."""
        if self._last is None or self._last[0] != self._learner.step:
            self.score(keep_best=keep_best)
        assert self._last is not None
        self._reporter.show(*self._last)
        return self.line

    def follow(self) -> Line:
        """Scores each newest checkpoint, until the last step or until none comes in time."""
        trainer, cluster = self._learner.config.trainer, self._learner.cluster
        deadline = time.monotonic() + trainer.continuous_eval_timeout
        seen = 0
        while seen < (trainer.train_steps or 0):
            own = max(self._checkpoints.steps(), default=0)
            newest, is_late = cluster.exchange([own, time.monotonic() > deadline])[0]
            if newest > seen:
                checkpoint = self._checkpoints.require()
                self._learner.restore(checkpoint.arrays, checkpoint.path)
                seen = max(int(newest), self._learner.step)
                self.score()
                deadline = time.monotonic() + trainer.continuous_eval_timeout
            elif is_late:
                log.info(f"No new checkpoint came in {trainer.continuous_eval_timeout:g} s.")
                break
            else:
                time.sleep(SECONDS_BETWEEN_POLLS)
        if not seen:
            self._checkpoints.require()
        return self.finish() if seen else {}

    def _improves(self, value: float) -> bool:
        return value == value and (
            self._best is None or self._sign * (value - self._best["value"]) > 0
        )
