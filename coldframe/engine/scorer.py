"""Evaluates a learner, records the result, and keeps the best checkpoint."""

import time
from collections.abc import Callable, Iterator

from coldframe.console import log
from coldframe.engine.callbacks.reporter import Reporter
from coldframe.engine.learner import Learner
from coldframe.engine.runs.best import Best
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.metrics_file import Line
from coldframe.engine.startup import release_freed_memory
from coldframe.engine.validation import Evaluation, Validator

SECONDS_BETWEEN_POLLS = 1.0


class Scorer:
    def __init__(self, learner: Learner, checkpoints: Checkpoints, reporter: Reporter) -> None:
        self._learner, self._checkpoints, self._reporter = learner, checkpoints, reporter
        self._validator = Validator(learner)
        self._best = Best(learner, checkpoints, self._validator, reporter.metrics)
        # Later lines are of steps to be taken again; the chief may not have removed them yet.
        earlier = [] if self._best.starts_anew else reporter.metrics.read("validation")
        self.scored_steps = {line["step"] for line in earlier if line["step"] <= learner.step}
        self._last: tuple[int, Evaluation] | None = None
        self.line: Line = {}
        """The latest line of `metrics.jsonl`."""

    def score(self, *, check: Callable[[], None] = lambda: None) -> None:
        """Scores the present weights. `check` runs after each batch."""
        step, best = self._learner.step, self._best
        evaluation = self._validator.run(check)
        is_best = best.offer(evaluation)
        self.line = self._reporter.validation(step, evaluation)
        self.scored_steps.add(step)
        self._last = step, evaluation
        release_freed_memory()
        best.check_reported(evaluation)
        if self._learner.cluster.is_chief:
            value = evaluation.scores.metrics[best.metric]
            shown = "n/a" if value is None else f"{value:.4g}"
            log.info(f"Step {step}: {best.metric} {shown}{', the best so far' * is_best}.")

    @property
    def out_of_patience(self) -> bool:
        patience, best = self._learner.config.trainer.early_stopping_patience, self._best.step
        if patience is None or best is None:
            return False
        return sum(step > best for step in self.scored_steps) >= patience

    def finish(self) -> Line:
        """Scores the present weights unless that was just done, and prints the tables."""
        if self._last is None or self._last[0] != self._learner.step:
            self.score()
        assert self._last is not None
        self._reporter.show(*self._last)
        return self.line


def follow(learner: Learner, checkpoints: Checkpoints) -> Iterator[int]:
    """Restores each newest checkpoint, until the last step or until none comes in time."""
    trainer, cluster = learner.config.trainer, learner.cluster
    deadline = time.monotonic() + trainer.continuous_eval_timeout
    seen = 0
    while seen < (trainer.train_steps or 0):
        own = max(checkpoints.steps(), default=0)
        newest, is_late = cluster.exchange([own, time.monotonic() > deadline])[0]
        if newest > seen or (is_late and not seen):
            checkpoint = checkpoints.require()
            learner.restore(checkpoint.arrays, checkpoint.path)
            seen = max(int(newest), learner.step)
            yield learner.step
            deadline = time.monotonic() + trainer.continuous_eval_timeout
        elif is_late:
            log.info(f"No new checkpoint came in {trainer.continuous_eval_timeout:g} s.")
            break
        else:
            time.sleep(SECONDS_BETWEEN_POLLS)
