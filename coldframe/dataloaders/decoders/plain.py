"""Reads the image of a tf.Example. Decoders of labels other than boxes build on it."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from coldframe.dataloaders import hints
from coldframe.dataloaders.decoder import Decoder, Example, first, image_id, read_features
from coldframe.dataloaders.decoders.boxes import ClassNames
from coldframe.dataloaders.faults import FAULT, NOTES, Check, first_fault
from coldframe.records import keys

Features = Mapping[str, tf.Tensor]


class ImageDecoder(Decoder):
    """An example holds `image`, `height`, `width`, `source_id`, `file_name` and its `labels`."""

    label_types: Mapping[str, tf.DType] = {}
    """The features that `labels` is given."""

    def __init__(self, image_key: str = keys.ENCODED, names: ClassNames | None = None) -> None:
        """`names` is for a decoder that goes by the class names in the records."""
        self._image_key, self._stored_names = image_key, names

    def labels(self, features: Features) -> tuple[Example, Sequence[Check]]:
        return {}, ()

    def parse(self, serialized: tf.Tensor) -> Example:
        features, unreadable = read_features(serialized, self._types)
        image = first(features[self._image_key])
        labels, checks = self.labels(features)
        fault = first_fault(
            (unreadable, lambda: ["it is not a tf.Example with features of the expected types."]),
            (image == "", lambda: [f"{self._image_key} is missing or empty: it holds no image."]),
            *checks,
        )
        return labels | {
            "image": image,
            "source_id": image_id(first(features[keys.SOURCE_ID]), image),
            "file_name": first(features[keys.FILE_NAME]),
            "height": first(features[keys.HEIGHT], -1),
            "width": first(features[keys.WIDTH], -1),
            FAULT: fault,
            NOTES: {},
        }

    def without_labels(self) -> Decoder:
        return ImageDecoder(self._image_key)

    def hint(self, problem: str, serialized: bytes) -> str:
        if self._stored_names and (hint := self._stored_names.hint(problem)):
            return hint
        if "expected types" in problem:
            return "".join(hints.wrong_types(serialized, self._types))
        return super().hint(problem, serialized) if "is missing" in problem else ""

    @property
    def _types(self) -> dict[str, tf.DType]:
        texts = dict.fromkeys([self._image_key, keys.SOURCE_ID, keys.FILE_NAME], tf.string)
        return {**texts, keys.HEIGHT: tf.int64, keys.WIDTH: tf.int64, **self.label_types}
