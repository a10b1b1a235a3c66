"""A trained model, ready to predict."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from coldframe import files
from coldframe.engine import gpus
from coldframe.engine.failures import out_of_memory
from coldframe.engine.learner import build_model
from coldframe.errors import DataError
from coldframe.inference.input_notes import InputNotes
from coldframe.inference.trained import ImageSize, open_trained
from coldframe.ops.tuning import devices
from coldframe.tasks.base import get_task
from coldframe.tasks.serving import ServingInputs

BATCH_SIZE = 8
Prediction = dict[str, Any]


def load(model_dir: files.PathLike, *, image_size: ImageSize = None) -> "Predictor":
    """The model of a run: its best checkpoint if it has one, with averaged weights if it kept any.

    coldframe.load("runs/cells").predict(["a.jpg", pixels])[0]["boxes"]

    It also takes a named model such as "detr_coco", a packed run's folder, or "hf://OWNER/NAME".
    A detector runs at another `image_size`: a shorter side, or a height and a width.
    """
    return Predictor(os.path.expanduser(model_dir), image_size)


class Predictor:
    def __init__(self, model_dir: str, image_size: ImageSize = None) -> None:
        gpus.claim()
        trained = open_trained(model_dir, image_size)
        self.config, self.checkpoint_path, self.step = trained.config, trained.path, trained.step
        self.config.task.annotation_file = None
        self.task = get_task(self.config.task)
        self.model = build_model(self.task)
        trained.fill(self.model)
        self.serving = self.task.build_serving()
        self.notes = InputNotes(self.task, self.serving)
        self._parse = tf.function(
            self.serving.parse, input_signature=[self.serving.spec], autograph=False
        )
        self._predict = tf.function(self.predict_batch, autograph=False)
        self._sizes_traced: set[int] = set()

    @property
    def class_names(self) -> dict[int, str]:
        """Names by the ids that results carry."""
        return self.task.classes.names if self.task.uses_classes else {}

    def predict(
        self,
        inputs: Any,
        batch_size: int = BATCH_SIZE,
        *,
        threshold: float | None = None,
        classes: Sequence[str] | str | None = None,
    ) -> list[Prediction]:
        """One dict of NumPy values for each input, in that input's own pixels.

        An input is a path, a PIL image, a uint8 or uint16 array of grey, RGB or RGBA pixels, or
        for a task that takes more than an image a dict of arrays. Give a list of them, or one.
        A detector keeps only what scores `threshold` or more, and is of the named `classes`.
        """
        names = [classes] if isinstance(classes, str) else classes
        select = self.serving.selection(threshold, names)
        ranks = [next(iter(self.serving.spec.values())).shape.rank] + [2] * self.serving.takes_rgb
        is_one = isinstance(inputs, str | os.PathLike | Mapping | Image.Image) or (
            isinstance(inputs, np.ndarray) and inputs.ndim in ranks
        )
        pairs = self.stream(self._examples([inputs] if is_one else inputs), batch_size)
        results = [self.serving.result(select(prediction)) for prediction, _ in pairs]
        self.notes.log()
        return results

    def stream(
        self, examples: Iterable[tuple[ServingInputs, Any]], batch_size: int = BATCH_SIZE
    ) -> Iterator[tuple[Prediction, Any]]:
        """The raw prediction of each (inputs, tag), with its tag. One batch is held at a time."""
        examples = iter(examples)
        while batch := list(itertools.islice(examples, batch_size)):
            with devices.on_host():  # Inputs of any size, which is no work for a GPU.
                rows = [self._parse(self.tensors(given)) for given, _ in batch]
            # Filling up a short batch is quicker than tracing the model for one more size.
            size = min((n for n in self._sizes_traced if n >= len(rows)), default=len(rows))
            self._sizes_traced.add(size)
            rows += rows[:1] * (size - len(rows))
            stacked = tf.nest.map_structure(lambda *values: tf.stack(values), *rows)
            with out_of_memory(f"with batches of {size}. Lower --batch_size."):
                outputs = {name: value.numpy() for name, value in self._predict(*stacked).items()}
            for row, (_, tag) in enumerate(batch):
                yield {name: values[row] for name, values in outputs.items()}, tag

    def predict_batch(self, inputs: Any, labels: Any) -> dict[str, tf.Tensor]:
        """The graph that validation scored, and that exports hold."""
        return self.task.predict(self.model, *self.task.prepare(inputs, labels, training=False))

    def tensors(self, given: ServingInputs) -> dict[str, tf.Tensor]:
        tensors = {}
        for name, spec in self.serving.spec.items():
            value = np.asarray(given[name]) if name in given else None
            is_safe = value is not None and (spec.dtype != tf.uint8 or value.dtype == np.uint8)
            if value is None or not is_safe or not spec.shape.is_compatible_with(value.shape):
                found = "nothing" if value is None else f"{value.dtype} of shape {value.shape}"
                raise DataError(
                    f"{name} must be {spec.dtype.name} of shape {spec.shape}, not {found}."
                )
            tensors[name] = tf.constant(value.astype(spec.dtype.as_numpy_dtype, copy=False))
        return tensors

    def _examples(self, items: Iterable[Any]) -> Iterator[tuple[ServingInputs, None]]:
        for number, item in enumerate(items):
            is_path = isinstance(item, str | os.PathLike)
            for given in self._read(item):
                self.notes.see(given, os.fspath(item) if is_path else f"input {number}")
                yield given, None

    def _read(self, item: Any) -> Iterator[ServingInputs]:
        serving = self.serving
        if isinstance(item, str | os.PathLike):
            return serving.read(os.path.expanduser(item))
        if isinstance(item, Mapping) and "image" in item:
            item = {**item, "image": serving.pixels(item["image"])}
        return iter([serving.accept(serving.pixels(item))])
