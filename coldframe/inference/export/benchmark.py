"""The size, latency and score of a run in each format, beside those of its checkpoint."""

import contextlib
import os
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coldframe import files
from coldframe.console import Table, log
from coldframe.engine import gpus
from coldframe.errors import ConfigError, UserError, plural
from coldframe.inference.export import exporter, graphs, samples, tflite
from coldframe.inference.export.scoring import ValidationSample
from coldframe.inference.export.timing import Stopwatch
from coldframe.inference.predictor import load
from coldframe.inference.trained import ImageSize, open_trained
from coldframe.ops.tuning import devices
from coldframe.tasks.serving import Predict, Prediction, ServingInputs

Figures = tuple[float | None, float | None, float | None, str]
"""Megabytes, milliseconds, the score, and a remark."""


class Form(NamedTuple):
    name: str
    format: str
    file: str
    int8: bool = False


FORMS = (
    Form("SavedModel", "saved_model", "saved_model"),
    Form("ONNX", "onnx", "model.onnx"),
    Form("TFLite", "tflite", "model.tflite"),
    Form("TFLite int8", "tflite", "model_int8.tflite", int8=True),
)


def benchmark(
    model_dir: files.PathLike,
    out: str | None = None,
    format: str | None = None,
    *,
    max_examples: int,
    image_size: ImageSize = None,
    int8: bool = False,
    sample: Sequence[str] = (),
) -> tuple[Table, list[str]]:
    """A row for the checkpoint and for each export, and sentences on how they were measured.

    `format` and `int8` narrow the rows. The exports are kept in the folder `out`, if it is given.
    """
    forms = [f for f in FORMS if format in (None, f.format) and (f.int8 or not int8)]
    _check_request(forms, out, format, max_examples)
    gpus.claim()
    with devices.on_host(), _each_note_once():
        bench = _Bench(os.path.expanduser(model_dir), image_size, sample, max_examples)
        rows = [("checkpoint", *_or_why_not(bench.checkpoint))]
        for form in forms:
            log.info(f"Exporting and measuring {form.name}.")
            rows.append((form.name, *_or_why_not(bench.export, form, out)))
    metric = bench.predictor.task.main_metric
    return Table("Exports", ["Format", "MB", "ms", metric, "Remark"], rows), bench.method()


class _Bench:
    def __init__(self, run: str, image_size: ImageSize, sample: Sequence[str], limit: int) -> None:
        side = image_size if isinstance(image_size, int) else None
        self._size = None if side else image_size
        self.predictor, self._sample = load(run, image_size=side), sample
        self._validation: ValidationSample | None = None
        self._no_score, self._is_fitted = "", False
        # Read ahead, so that a wrong --sample stops the command before any work.
        self._spare = samples.real_samples(self.predictor, sample, 1)
        try:
            # A predictor's own task has dropped the annotation file.
            self._validation = ValidationSample(open_trained(run, side).config.task, limit)
        except UserError as error:
            self._no_score = str(error)

    def checkpoint(self) -> Figures:
        watch = Stopwatch(lambda given: next(self.predictor.predictions([given], 1)))
        score = self._score(watch, "checkpoint")
        size = sum(weight.numpy().nbytes for weight in self.predictor.model.weights)
        return size / 1e6, watch.median_ms(), score, "weights alone"

    def export(self, form: Form, out: str | None) -> Figures:
        serving, size = self.predictor.serving, None if form.format == "saved_model" else self._size
        with exporter.staged(self.predictor, form.format, size, form.int8, self._sample) as made:
            if out:
                exporter.publish(made, os.path.join(out, form.file))
            # LiteRT takes one core unless it is told, and the other runtimes take all.
            is_lite = form.format == "tflite"
            watch = Stopwatch(tflite.reload(made.path, _cores()) if is_lite else made.runner)

            is_fixed = made.spec != serving.spec
            shape = tuple(made.spec["image"].shape[:2]) if is_fixed and "image" in made.spec else ()

            def run(given: ServingInputs) -> Prediction:
                found = watch(graphs.feed(given, made.spec))
                return {name: values[0] for name, values in found.items()}

            def fixed(given: ServingInputs) -> Prediction:
                self._is_fitted |= bool(shape) and shape != given["image"].shape[:2]
                return serving.predict_fixed(given, made.spec, run)

            score = self._score(fixed if is_fixed else run, form.name)
            takes = "takes {}x{}".format(*shape) if shape else ""
            return _bytes(Path(made.path)) / 1e6, watch.median_ms(), score, takes

    def method(self) -> list[str]:
        one = "tile" if self.predictor.tile and self._validation else "input"
        said = [
            f"ms is the median for one {one} after a warm-up, on {plural(_cores(), 'CPU core')}."
        ]
        if not (validation := self._validation):
            return [*said, f"There is no score. {self._no_score}"]
        if validation.scored:
            count, total = validation.scored, validation.total
            which = f"{count:,} of the {total:,}" if count < total else f"all {total:,}"
            more = ", spread evenly. --max_examples takes more" * (count < total)
            said.append(f"Every row is scored on {which} validation examples{more}.")
        if self._is_fitted:
            said.append(
                "Images were first fitted to the size that an export takes, outside its ms."
            )
        return said

    def _score(self, predict: Predict, title: str) -> float | None:
        """Without validation data `predict` is still called, so that it can be timed."""
        if self._validation:
            return self._validation.score(predict, title)
        predict(self._spare[0] if self._spare else samples.noise_sample(self.predictor))
        return None


def _check_request(forms: list[Form], out: str | None, format: str | None, limit: int) -> None:
    if not forms:
        raise ConfigError(
            "--int8 is for --format=tflite."
            if format in {form.format for form in FORMS}
            else f"--benchmark does not measure {format}. Choose saved_model, onnx or tflite."
        )
    if limit < 1:
        raise ConfigError(f"--max_examples is {limit}. Give 1 or more.")
    if not out:
        return
    if files.exists(out) and not files.is_dir(out):
        raise UserError(f"{out}: is a file, but --benchmark writes several. Give --out a folder.")
    for form in forms:
        exporter.check_out(os.path.join(out, form.file), form.format)


def _or_why_not(measure: Callable[..., Figures], *arguments: Any) -> Figures:
    try:
        return measure(*arguments)
    except UserError as error:
        return None, None, None, " ".join(str(error).split())
    except OSError:
        raise
    except Exception as error:  # Each converter and runtime has errors of its own.
        return None, None, None, textwrap.shorten(f"{type(error).__name__}: {error}", 240)


@contextlib.contextmanager
def _each_note_once() -> Iterator[None]:
    """Every export would repeat what the first has said of the run."""
    seen: set[str] = set()

    def is_new(record: Any) -> bool:
        count = len(seen)
        seen.add(record.getMessage())
        return len(seen) > count

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def _bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def _cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
