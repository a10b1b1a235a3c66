"""Where a run's numbers and pictures go: `metrics.jsonl`, TensorBoard and the screen."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe import files
from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import log, print_tables
from coldframe.drawing.sheet import contact_sheet, png_bytes
from coldframe.engine.callbacks.html_report import REPORT, write_report
from coldframe.engine.runs.metrics_file import Line, MetricsFile
from coldframe.engine.validation import Evaluation

PICTURE = "validation.png"


class Reporter:
    """Does nothing on any worker but the chief."""

    def __init__(self, model_dir: str, config: ExperimentConfig, is_chief: bool) -> None:
        self._model_dir, self.config, self._is_chief = model_dir, config, is_chief
        self.metrics = MetricsFile(model_dir)
        self._writers: dict[str, Any] = {}

    def training(self, step: int, values: Mapping[str, Any]) -> None:
        if self._is_chief:
            self._record({"step": step, "split": "train", **values})

    def validation(self, step: int, evaluation: Evaluation) -> Line:
        line = evaluation.line(step, "validation")
        if self._is_chief:
            earlier = [old for old in self.metrics.read("validation") if old["step"] == step]
            if not (earlier and _same(line, earlier[-1])):
                self._record(line)
            write_report(self._model_dir, self.config, step, evaluation, self.metrics.read())
            if evaluation.pictures:
                sheet = contact_sheet(evaluation.pictures)
                files.write_atomically(os.path.join(self._model_dir, PICTURE), png_bytes(sheet))
                self.picture("validation", "predictions", step, sheet)
        return line

    def aside(self, step: int, evaluation: Evaluation) -> Line:
        """Records and shows a score that is not the run's own, where no report reads it."""
        line = evaluation.line(step, "eval")
        if self._is_chief:
            self.metrics.append(line)
            show_evaluation(step, evaluation)
        return line

    def picture(self, split: str, name: str, step: int, image: np.ndarray) -> None:
        if self._is_chief:
            with self._writer(split).as_default(), tf.device("CPU:0"):
                tf.summary.image(name, image[None], step=step)

    def show(self, step: int, evaluation: Evaluation) -> None:
        """The full tables, with which a command ends."""
        if not self._is_chief:
            return
        show_evaluation(step, evaluation)
        if evaluation.pictures:
            print(f"Picture: {os.path.join(self._model_dir, PICTURE)}")
        print(f"Report: {os.path.join(self._model_dir, REPORT)}")

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

    def _record(self, line: Line) -> None:
        self.metrics.append(line)
        with self._writer(line["split"]).as_default() as writer, tf.device("CPU:0"):
            for name, value in line.items():
                if isinstance(value, float):
                    tf.summary.scalar(name, value, step=line["step"])
            writer.flush()

    def _writer(self, split: str) -> Any:
        if split not in self._writers:
            folder = os.path.join(self._model_dir, split)
            self._writers[split] = tf.summary.create_file_writer(folder)
        return self._writers[split]


def show_evaluation(step: int, evaluation: Evaluation) -> None:
    print_tables(evaluation.scores.tables)
    show_evaluation_notes(evaluation)
    loss = evaluation.scores.metrics["loss"]
    print(f"Scored {evaluation.examples:,} examples at step {step}; loss {loss:.4g}.")


def show_evaluation_notes(evaluation: Evaluation) -> None:
    for note in evaluation.scores.notes:
        log.warning(note)
    show_notes("validation", evaluation.data_notes)


def show_notes(split: str, notes: Mapping[str, int]) -> None:
    for name, count in notes.items():
        if count:
            log.warning(f"In the {split} data read so far: {count:,} {name}.")


def _same(line: Line, old: Line) -> bool:
    """Whether scoring a checkpoint again found nothing new, rounding aside."""
    return line.keys() == old.keys() and all(
        np.isclose(value, old[key], rtol=1e-4)
        if isinstance(value, float) and old[key] is not None
        else value == old[key]
        for key, value in line.items()
    )
