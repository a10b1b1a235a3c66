"""How a trained task meets data without labels, in `predict` and in exports."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.images import decode_image
from coldframe.dataloaders.parser import Parsed, Parser
from coldframe.datasets.images import IMAGE_SUFFIXES, as_rgb, stored_image, unchanged_file
from coldframe.errors import ConfigError, DataError
from coldframe.tasks.placement import Placement, fitted

ServingInputs = dict[str, Any]
"""One example's inputs, under the names of `Serving.spec`."""
Prediction = dict[str, Any]
Predict = Callable[[ServingInputs], Prediction]
"""The model or one of its exports, on one example."""
Selection = Callable[[Mapping[str, Any]], dict[str, Any]]
"""Leaves of one example's prediction what the user has asked for."""
SHOWN_FROM = "shown_from"
"""In a prediction that is to be drawn: the score from which a detection is shown."""


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise ConfigError(f"The threshold must be from 0 to 1, not {threshold}.")


def read_pixels(path: str) -> np.ndarray:
    """The pixels that training would see. JPEG decoders round differently, enough to move AP."""
    return _decoded(stored_image(path).encoded, path)


def _decoded(encoded: bytes, path: str) -> np.ndarray:
    try:
        return decode_image(tf.constant(encoded)).numpy()
    except tf.errors.InvalidArgumentError as error:
        raise DataError(f"{path}: cannot be decoded. Save the image again.") from error


class Serving:
    """Suits a task that takes one image. Others override what differs.

    The way is the one that validation takes: `parse`, then the task's `prepare` and `predict`.
    """

    suffixes: tuple[str, ...] = IMAGE_SUFFIXES
    """Of the files that `read` takes from a folder."""
    has_fixed_form = True
    """Whether TFLite and ONNX can hold the task."""
    any_size_formats: tuple[str, ...] = ("saved_model",)
    """Those whose export takes images of any size, unless the user names one."""
    int8_tolerance = 0.1
    """The mean `difference` above which an int8 export is refused."""
    per_object: tuple[str, ...] = ()
    """The entries of a prediction that have a row for each detection."""
    own_writers: tuple[str, ...] = ()
    """Forms that `predict` writes without being asked."""

    def __init__(self, parser: Parser, size: tuple[int, int] | None = None) -> None:
        """`parser` is the one for validation, and `size` the model's height and width."""
        self.parser, self.size = parser, size

    @property
    def spec(self) -> dict[str, tf.TensorSpec]:
        """The inputs of one example, without a batch axis."""
        return {"image": tf.TensorSpec([None, None, 3], tf.uint8)}

    @property
    def takes_rgb(self) -> bool:
        image = self.spec.get("image")
        return image is not None and image.dtype == tf.uint8 and image.shape[2:] == [3]

    @property
    def searches(self) -> bool:
        """Whether `--index` applies."""
        return type(self).finish is not Serving.finish

    @property
    def takes_tiles(self) -> bool:
        return type(self).merged is not Serving.merged

    def merged(self, windows: np.ndarray, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """One image's prediction, from that of each yxyx window. The first is the whole image."""
        raise NotImplementedError

    def example(self, given: ServingInputs) -> Example:
        """What the decoder would give for these inputs, had they no annotations."""
        size = tf.shape(given["image"], tf.int64)
        return given | {
            "height": size[0],
            "width": size[1],
            "source_id": tf.constant("0"),
            "groundtruth_boxes": tf.zeros([0, 4]),
            "groundtruth_is_crowd": tf.zeros([0], tf.bool),
            **dict.fromkeys(
                ["groundtruth_classes", "groundtruth_outputs"], tf.zeros([0], tf.int64)
            ),
            **dict.fromkeys(["groundtruth_area", "groundtruth_weights"], tf.zeros([0])),
        }

    def parse(self, given: ServingInputs) -> Parsed:
        return self.parser(self.example(given), tf.zeros([2], tf.int64))

    def fixed_spec(self, size: tuple[int, int] | None = None) -> dict[str, tf.TensorSpec]:
        """`spec` with static shapes, for TFLite and ONNX. `size` is that of the user's images."""
        if "image" not in self.spec:
            return self.spec
        return self.spec | {"image": tf.TensorSpec([*(size or self.size or ()), 3], tf.uint8)}

    def parse_fixed(self, given: ServingInputs) -> Parsed:
        """`parse` for `fixed_spec`, in ops that TFLite and ONNX have."""
        return self.parse(given)

    def predict_fixed(
        self, given: ServingInputs, spec: dict[str, tf.TensorSpec], predict: Predict
    ) -> Prediction:
        """For inputs of any size, from an export of this `fixed_spec`, as its users get it.

        An image is fitted as the contract's `fit` says, or else stretched.
        """
        if "image" not in spec or spec["image"].shape.is_compatible_with(given["image"].shape):
            return predict(given)
        size, fit = np.array(spec["image"].shape[:2]), self.contract().get("fit", {})
        pixels, placement = fitted(given["image"], size, fit)
        return self.placed_back(predict(given | {"image": pixels}), placement)

    def placed_back(self, prediction: Prediction, placement: Placement) -> Prediction:
        """The prediction for an image, from that for its fitted pixels."""
        return prediction

    def contract(self) -> dict[str, Any]:
        """What an export's users must know of its inputs and outputs, as JSON."""
        return {"image": "uint8 RGB pixels, upright"}

    def read(self, path: str) -> Iterator[ServingInputs]:
        """The examples in one of the user's files. Raises DataError if it cannot be read.

        A dict under "origin" is copied into the example's entries, to tell where it came from.
        """
        stored = stored_image(path)
        yield self.accept(_decoded(stored.encoded, path)) | {"is_stretched": stored.is_stretched}

    def origin(self, given: ServingInputs, name: str) -> dict[str, Any]:
        """What entries say of where an example is from. `name` tells its file from all others."""
        return dict(given.get("origin", {}))

    def pixels(self, image: Any) -> Any:
        """The same pixels for a path, a PIL image or an array of one picture."""
        if isinstance(image, Image.Image):
            # Pillow decodes a JPEG otherwise than training does, and cuts 16-bit colours.
            image = unchanged_file(image) or as_rgb(image)
        if isinstance(image, str | os.PathLike):
            return read_pixels(os.path.expanduser(image))
        return as_rgb(image) if isinstance(image, np.ndarray) and self.takes_rgb else image

    def accept(self, value: Any) -> ServingInputs:
        """One example as Python code passes it: a dict, or the first input alone.

        Inputs that are left out take their defaults here.
        """
        return dict(value) if isinstance(value, Mapping) else {next(iter(self.spec)): value}

    def from_record(self, example: Example) -> ServingInputs:
        """The inputs within an example that the decoder has loaded."""
        return self.accept({name: example[name] for name in self.spec if name in example})

    def predict_record(self, example: Example, predict: Predict) -> Prediction:
        """What validation would predict for an example that the decoder has loaded."""
        return predict(self.from_record(example))

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """One example's prediction as entries of `predictions.json`, less the file's name."""
        return [{name: np.asarray(value).tolist() for name, value in prediction.items()}]

    def result(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """One example's prediction as `Predictor.predict` returns it."""
        return dict(prediction)

    def rows(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """One example's prediction as a table. By default, the single values of its `entries`."""
        entries = self.entries(prediction)
        return [{k: v for k, v in e.items() if isinstance(v, str | int | float)} for e in entries]

    def selection(self, threshold: float | None, classes: Sequence[str] | None) -> Selection:
        """For results that score `threshold` or more, and are of these classes."""
        if classes is not None:
            raise ConfigError("--classes is for a detector. Leave it out.")
        if threshold is not None:
            raise ConfigError(
                "--threshold is for a detector, or a classifier with several labels. Leave it out."
            )
        return dict

    def finish(
        self, entries: list[dict[str, Any]], index_entries: list[dict[str, Any]] | None
    ) -> dict[str, np.ndarray]:
        """Called once all inputs are done. It may add to `entries`, and gives pictures by name.

        `index_entries` are those of the inputs given with `--index`.
        """
        return {}

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        """How far an export's prediction is from the model's: 0 if equal, about 1 if unrelated."""
        pairs = [(np.asarray(expected[k], float), np.asarray(actual[k], float)) for k in expected]
        return max(float(np.abs(a - b).sum() / (np.abs(a).sum() or 1)) for a, b in pairs)
