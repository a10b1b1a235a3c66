"""Records a run's numbers in `metrics.jsonl`, and its numbers and pictures for TensorBoard."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.drawing.sheet import contact_sheet
from coldframe.engine.callbacks.base import Callback, RunState
from coldframe.engine.inspection import draw_batches, draw_inputs
from coldframe.engine.runs.draws import write_draws
from coldframe.engine.runs.metrics_file import Line, MetricsFile

INPUT_PICTURES = 8


class MetricsLog(Callback):
    def on_start(self, run: RunState) -> None:
        self._file = MetricsFile(run.model_dir)
        if run.trains:
            self._file.forget_after(run.step)

    def on_summary(self, run: RunState, line: Line) -> None:
        self._file.append(line)

    def on_evaluation(self, run: RunState, line: Line) -> None:
        earlier = [old for old in self._file.read("validation") if old["step"] == line["step"]]
        if not (earlier and _same(line, earlier[-1])):
            self._file.append(line)
        if line["split"] == "validation" and run.evaluation and run.evaluation.draws:
            write_draws(run.model_dir, line, run.evaluation.draws)


class TensorBoard(Callback):
    def __init__(self) -> None:
        self._writers: dict[str, Any] = {}

    def on_progress(self, run: RunState) -> None:
        if run.step or not run.config.trainer.input_pictures:
            return
        task, data = run.task, run.config.task.train_data
        pictures = task.summary_pictures(data)
        # A pipeline of their own takes seconds to build.
        if batches := run._upcoming and run._upcoming(INPUT_PICTURES):
            inputs = draw_batches(task, batches, INPUT_PICTURES)
        else:
            inputs = draw_inputs(task, data, INPUT_PICTURES, run.config.runtime.seed)
        if inputs:
            pictures["inputs"] = contact_sheet(inputs)
        with self._writing(run, "train"):
            for name, picture in pictures.items():
                tf.summary.image(name, picture[None], step=0)

    def on_summary(self, run: RunState, line: Line) -> None:
        with self._writing(run, line["split"]):
            for name, value in line.items():
                if isinstance(value, float):
                    tf.summary.scalar(name, value, step=line["step"])

    def on_evaluation(self, run: RunState, line: Line) -> None:
        if line["split"] == "validation":
            self.on_summary(run, line)
            if run.evaluation and run.evaluation.pictures:
                with self._writing(run, "validation"):
                    tf.summary.image("predictions", run.evaluation.sheet()[None], step=line["step"])

    def on_end(self, run: RunState) -> None:
        for writer in self._writers.values():
            writer.close()

    def on_failure(self, run: RunState, error: BaseException) -> None:
        with contextlib.suppress(tf.errors.OpError):  # The disk may be full.
            self.on_end(run)

    @contextlib.contextmanager
    def _writing(self, run: RunState, split: str) -> Iterator[None]:
        if split not in self._writers:
            self._writers[split] = tf.summary.create_file_writer(os.path.join(run.model_dir, split))
        with self._writers[split].as_default(), tf.device("CPU:0"):
            yield
        self._writers[split].flush()


def _same(line: Line, old: Line) -> bool:
    """Whether scoring a checkpoint again found nothing new, rounding aside."""
    return line.keys() == old.keys() and all(
        np.isclose(value, old[key], rtol=1e-4)
        if isinstance(value, float) and old[key] is not None
        else value == old[key]
        for key, value in line.items()
    )
