"""A trained model, ready to predict."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from coldframe import files
from coldframe.engine import gpus
from coldframe.engine.failures import out_of_memory
from coldframe.engine.learner import build_model
from coldframe.errors import ConfigError, DataError
from coldframe.inference.input_notes import InputNotes
from coldframe.inference.result import Result
from coldframe.inference.sources import Inputs
from coldframe.inference.stream import BoxSource, Stages, Tile
from coldframe.inference.trained import ImageSize, open_trained
from coldframe.ops.tiles import windows
from coldframe.ops.tuning import devices
from coldframe.tasks.base import get_task
from coldframe.tasks.serving import Prediction as Prediction, ServingInputs

BATCH_SIZE = 8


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
        self.model_dir, trained = model_dir, open_trained(model_dir, image_size)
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

    @property
    def is_detector(self) -> bool:
        return "boxes" in self.serving.contract()

    @property
    def threshold(self) -> float | None:
        """A detector's `task.score_threshold`, or else the score with its best F1, if known."""
        return getattr(self.config.task, "score_threshold", None)

    @property
    def tile(self) -> int | None:
        """The longer side of the tiles that the model learnt from, and so predicts in."""
        return getattr(self.task.config, "tile", None)

    def predict(
        self,
        inputs: Any,
        batch_size: int = BATCH_SIZE,
        *,
        threshold: float | None = None,
        classes: Sequence[str] | str | None = None,
    ) -> list[Result]:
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
        sources: list[Callable[[], ServingInputs]] = []
        examples = self._examples([inputs] if is_one else inputs, sources)
        results = [
            Result(self.task, self.serving, select(prediction), sources[at], None, threshold)
            for at, prediction in enumerate(self.predictions(examples, batch_size, self.tile))
        ]
        self.notes.log()
        return results

    def stream(
        self,
        examples: Any,
        batch_size: int = BATCH_SIZE,
        *,
        threshold: float | None = None,
        classes: Sequence[str] | str | None = None,
        every: int = 1,
        fps: float | None = None,
        track: bool = False,
        tile: Tile = None,
        boxes_from: "Predictor | None" = None,
    ) -> Iterator[Any]:
        """As `predict`, one result at a time, for a video, a folder, a glob or a list of them.

        for found in coldframe.load("runs/cars").stream("street.mp4", track=True): ...

        The options are those of `coldframe predict`. A result also has its `file_name` and `image`,
        in a video its `frame` and `time`, and with `track` its `track_ids`. With `boxes_from` there
        is one for each box, with a `track_id`.

        Given (inputs, tag) pairs in place of paths, it gives (raw prediction, tag) pairs.
        """
        is_path = isinstance(examples, str | os.PathLike)
        listed = iter([examples] if is_path else examples)
        first = list(itertools.islice(listed, 1))
        if not (first and isinstance(first[0], str | os.PathLike)):
            pairs, again = itertools.tee(itertools.chain(first, listed))
            found = self.predictions((given for given, _ in pairs), batch_size)
            return zip(found, (tag for _, tag in again), strict=True)
        options: Any = {"threshold": threshold, "track": track, "tile": tile}
        options["classes"] = [classes] if isinstance(classes, str) else classes
        stages = Stages(
            self, batch_size, boxes=BoxSource(boxes_from) if boxes_from else None, **options
        )
        paths = map(os.fspath, [*first, *listed])
        source = Inputs(self, paths, as_frames=track, every=every, fps=fps)
        return (
            Result(
                self.task, self.serving, prediction, given.copy, more, 0.0 if track else threshold
            )
            for item, predictions in stages.results(source.read(_refuse))
            for more in [item.origin | {"image": item.image}]
            for given, prediction in zip(item.examples, predictions, strict=True)
        )

    def predictions(
        self, examples: Iterable[ServingInputs], batch_size: int, tile: int | None = None
    ) -> Iterator[Prediction]:
        """The raw prediction of each example. One batch is held at a time."""
        if not tile:
            return self._batched(iter(examples), batch_size)
        model: Any = self.task.config.model
        shape = model.tile_shape(tile)
        placed, again = itertools.tee(
            (given, windows(given["image"].shape[:2], shape).numpy()) for given in examples
        )
        tiles = (
            given | {"image": given["image"][top:bottom, left:right]}
            for given, places in placed
            for top, left, bottom, right in places
        )
        found = self._batched(tiles, batch_size)
        return (self.serving.merged(p, [*itertools.islice(found, len(p))]) for _, p in again)

    def _batched(self, examples: Iterator[ServingInputs], batch_size: int) -> Iterator[Prediction]:
        while batch := list(itertools.islice(examples, batch_size)):
            with devices.on_host():  # Inputs of any size, which is no work for a GPU.
                rows = [self._parse(self.tensors(given)) for given in batch]
            # Filling up a short batch is quicker than tracing the model for one more size.
            size = min((n for n in self._sizes_traced if n >= len(rows)), default=len(rows))
            self._sizes_traced.add(size)
            rows += rows[:1] * (size - len(rows))
            stacked = tf.nest.map_structure(lambda *values: tf.stack(values), *rows)
            with out_of_memory(f"with batches of {size}. Lower --batch_size."):
                outputs = {name: value.numpy() for name, value in self._predict(*stacked).items()}
            for row in range(len(batch)):
                yield {name: values[row] for name, values in outputs.items()}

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

    def _examples(self, items: Iterable[Any], sources: list[Any]) -> Iterator[ServingInputs]:
        """`sources` gains a way to get each example again. Files are read anew, and not held."""
        is_held = not isinstance(items, Iterator)
        for number, item in enumerate(items):
            is_path = isinstance(item, str | os.PathLike)
            for at, given in enumerate(self._read(item)):
                again = functools.partial(self._read_again, item, at)
                sources.append(again if is_path or is_held else _not_held)
                name = os.fspath(item) if is_path else f"input {number}"
                self.notes.see(given, name, is_tiled=bool(self.tile))
                yield given

    def _read_again(self, item: Any, at: int) -> ServingInputs:
        return next(itertools.islice(self._read(item), at, None))

    def _read(self, item: Any) -> Iterator[ServingInputs]:
        serving = self.serving
        if isinstance(item, str | os.PathLike):
            return serving.read(os.path.expanduser(item))
        if isinstance(item, Mapping) and "image" in item:
            item = {**item, "image": serving.pixels(item["image"])}
        return iter([serving.accept(serving.pixels(item))])


def _not_held() -> ServingInputs:
    raise ConfigError("The pixels of an iterator are not kept. To draw them, give predict a list.")


def _refuse(problem: str) -> None:
    raise DataError(problem)
