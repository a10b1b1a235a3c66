"""Keeps a run's validation scores and its best checkpoint."""

import time
from collections.abc import Callable, Iterator

from coldframe.console import log
from coldframe.engine.callbacks.base import Callbacks
from coldframe.engine.learner import Learner
from coldframe.engine.runs.best import Best
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.metrics_file import Line, MetricsFile
from coldframe.engine.startup import release_freed_memory
from coldframe.engine.validation import Evaluation, ValidationPass

SECONDS_BETWEEN_POLLS = 1.0


class ScoreKeeper:
    def __init__(self, learner: Learner, model_dir: str) -> None:
        self._learner, history = learner, MetricsFile(model_dir)
        self._validation = ValidationPass(learner)
        self._best = Best(learner, Checkpoints(model_dir), self._validation, history)
        # Later lines are of steps to be taken again; the chief may not have removed them yet.
        earlier = [] if self._best.starts_anew else history.read("validation")
        self.scored_steps = {line["step"] for line in earlier if line["step"] <= learner.step}
        self._line: Line = {}

    @property
    def scores_since_best(self) -> int | None:
        best = self._best.step
        return None if best is None else sum(step > best for step in self.scored_steps)

    def score(self, callbacks: Callbacks, *, check: Callable[[], None] = lambda: None) -> Line:
        """Scores the present weights, unless that was just done. `check` runs after each batch."""
        step, best = self._learner.step, self._best
        if self._line.get("step") == step:
            return self._line
        evaluation = self._validation.run(check)
        is_best = best.offer(evaluation)
        self.scored_steps.add(step)
        callbacks.run.scores_since_best = self.scores_since_best
        self._line = announce(callbacks, step, evaluation, "validation")
        release_freed_memory()
        best.check_reported(evaluation)
        if self._learner.cluster.is_chief:
            value = evaluation.scores.metrics[best.metric]
            shown = "n/a" if value is None else f"{value:.4g}"
            log.info(f"Step {step}: {best.metric} {shown}{', the best so far' * is_best}.")
        return self._line


def announce(callbacks: Callbacks, step: int, evaluation: Evaluation, split: str) -> Line:
    callbacks.run.step, callbacks.run.evaluation = step, evaluation
    callbacks.call("on_evaluation", line := evaluation.line(step, split))
    return line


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
