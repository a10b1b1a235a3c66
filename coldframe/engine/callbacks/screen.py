"""What a run shows in the terminal: a progress bar, and the tables with which it ends."""

import contextlib
from collections.abc import Mapping

from coldframe.console import log, print_tables
from coldframe.engine.callbacks.base import Callback, RunState
from coldframe.engine.validation import Evaluation
from coldframe.errors import plural
from coldframe.progress import Update, progress


class Screen(Callback):
    def __init__(self) -> None:
        self._bar = contextlib.ExitStack()
        self._update: Update | None = None
        self._total: int | None = None

    def on_progress(self, run: RunState) -> None:
        total = run.config.trainer.train_steps
        if total != self._total:  # A budget has changed it.
            self._close()
        self._total = total
        self._update = self._update or self._bar.enter_context(progress("step", total))
        self._update(run.step, run.pace)

    def on_checkpoint(self, run: RunState, path: str) -> None:
        """Every evaluation follows a checkpoint, and has a bar of its own."""
        trainer = run.config.trainer
        is_last = run.stop_reason or run.step == trainer.train_steps
        if is_last or run.step % trainer.validation_interval == 0:
            self._close()
        log.info(f"Saved {path}")

    def on_end(self, run: RunState) -> None:
        self._close()
        if run.evaluation:
            show_evaluation(run.step, run.evaluation)

    def on_failure(self, run: RunState, error: BaseException) -> None:
        self._close()

    def _close(self) -> None:
        self._bar.close()
        self._update = None


def show_evaluation(step: int, evaluation: Evaluation) -> None:
    print_tables(evaluation.scores.tables)
    show_evaluation_notes(evaluation)
    loss = evaluation.scores.metrics["loss"]
    print(f"Scored {plural(evaluation.examples, 'example')} at step {step}; loss {loss:.4g}.")


def show_evaluation_notes(evaluation: Evaluation) -> None:
    for note in evaluation.scores.notes:
        log.warning(note)
    show_notes("validation", evaluation.data_notes)


def show_notes(split: str, notes: Mapping[str, int]) -> None:
    for name, count in notes.items():
        if count:
            log.warning(f"In the {split} data read so far: {count:,} {name}.")
