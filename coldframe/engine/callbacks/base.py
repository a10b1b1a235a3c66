"""The Callback contract, and the call to each at the moments of a run."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import keras

from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import log
from coldframe.dataloaders.reader import Batch
from coldframe.engine.runs.metrics_file import Line
from coldframe.engine.validation import Evaluation
from coldframe.errors import plural
from coldframe.plugins import describe
from coldframe.tasks.base import Task


@dataclasses.dataclass
class RunState:
    """What a callback may read."""

    config: ExperimentConfig
    """As resolved, and as in params.yaml."""
    model_dir: str
    mode: str
    task: Task[Any]
    model: keras.Model
    step: int
    """The number of steps taken, including those before a resume."""
    pace: str = ""
    """The recent loss and speed, in words."""
    evaluation: Evaluation | None = None
    """The latest, with its tables and pictures."""
    scores_since_best: int | None = None
    """0 when the latest evaluation is the best. None before there is a best."""
    stop_reason: str | None = None
    _upcoming: Callable[[int], list[Batch]] | None = dataclasses.field(
        default=None, init=False, repr=False
    )

    @property
    def trains(self) -> bool:
        return self.mode.startswith("train")

    def stop(self, reason: str = "a callback asked for it") -> None:
        """Ends training on every worker, with a checkpoint and any last evaluation."""
        self.stop_reason = self.stop_reason or reason


class Callback:
    """Override any of these. They run on the chief alone, between steps."""

    def on_start(self, run: RunState) -> None:
        """The model is built, and its weights are restored or initialised."""

    def on_progress(self, run: RunState) -> None:
        """Some steps were taken: about two seconds' worth, or one if it takes longer."""

    def on_summary(self, run: RunState, line: Line) -> None:
        """`line` is a training line of metrics.jsonl."""

    def on_checkpoint(self, run: RunState, path: str) -> None:
        """The file at `path` is complete."""

    def on_evaluation(self, run: RunState, line: Line) -> None:
        """`line` is a line of scores in metrics.jsonl. The best checkpoint is already written."""

    def on_end(self, run: RunState) -> None:
        """The run has ended well."""

    def on_failure(self, run: RunState, error: BaseException) -> None:
        """In place of `on_end`, after an error, Ctrl-C or SIGTERM."""


class Callbacks:
    """An error in one of the `own` ends the run. One in the user's is only noted."""

    def __init__(self, run: RunState, own: Sequence[Callback], users: Sequence[Callback]) -> None:
        self.run, self._own, self._users = run, own, users
        self._failures: Counter[str] = Counter()

    def __enter__(self) -> "Callbacks":
        self.call("on_start")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.call("on_failure", error) if error else self.call("on_end")
        for name, count in self._failures.items():
            log.warning(f"The callback {name} failed {plural(count, 'time')}.")

    def call(self, hook: str, *args: Any) -> None:
        for callback in self._own:
            getattr(callback, hook)(self.run, *args)
        for callback in self._users:
            try:
                getattr(callback, hook)(
                    self.run, *(dict(a) if type(a) is dict else a for a in args)
                )
            except Exception as error:
                name = f"{type(callback).__name__}.{hook}"
                self._failures[name] += 1
                if self._failures[name] == 1:
                    log.warning(
                        f"The callback {name} failed, and the run goes on: {describe(error)}"
                    )
