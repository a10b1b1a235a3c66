"""The base of every decoder."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from coldframe.dataloaders.faults import FAULT, NOTES, attempt, raise_fault
from coldframe.dataloaders.hints import other_keys, record_keys
from coldframe.dataloaders.images import load_image
from coldframe.ops.lookup import fingerprint

Example = dict[str, Any]
LABEL_IMAGE = "label_image"
"""In a loaded example: [h, w] signed integers, each pixel's output of the model or else -1."""


class Decoder:
    """Turns a serialised record into an example: `dataset.map(decoder)`.

    The work has two halves. `parse` is cheap and leaves the image encoded, so the reader can
    shuffle, skip and score examples without paying for pixels; `load` then decodes them.
    """

    keys: tuple[str, ...] = ()
    """The feature keys that a record must have, shown when one is missing."""
    expands = False
    """Whether `expand` makes several examples, or none, of one record."""
    takes_batches = False
    """Whether `parse` and `load` also take a batch, and then give every value a batch axis.

    For small records of fixed size, where that is several times faster. Not with `expands`.
    """

    def __call__(self, serialized: tf.Tensor) -> Example:
        """Fails with InvalidArgumentError if the record has a fault."""
        example = self.load(self.parse(serialized))
        with tf.control_dependencies([raise_fault(example)]):
            return {key: tf.identity(example[key]) for key in example.keys() - {FAULT, NOTES}}

    def parse(self, serialized: tf.Tensor) -> Example:
        """Must not fail. It reports under FAULT and NOTES, and leaves a faulty example harmless."""
        raise NotImplementedError

    def expand(self, record: Example) -> tf.data.Dataset:
        """The examples in one parsed record. A faulty record must give one, with its fault."""
        return tf.data.Dataset.from_tensors(record)

    def load(self, example: Example) -> Example:
        return load_image(example) if "image" in example else example

    @functools.cached_property
    def traced_parse(self) -> Callable[[tf.Tensor], Example]:
        """`parse` as a tf.function: traced once, however many pipelines use this decoder."""
        return tf.function(lambda record: self.parse(record), autograph=False)

    @functools.cached_property
    def traced_load(self) -> Callable[[Example], Example]:
        return tf.function(lambda example: self.load(example), autograph=False)

    @functools.cached_property
    def sound_samples(self) -> set[Any]:
        """The sets of files whose first records it has read without a fault."""
        return set()

    def without_labels(self) -> "Decoder | None":
        """For prediction, a decoder that reads no label, if labels choose this one's examples."""
        return None

    def hint(self, problem: str, serialized: bytes) -> str:
        """What Python can add to a fault's message, having the whole record."""
        found = record_keys(serialized)
        if found is None or set(self.keys) <= set(found[1]):
            return ""
        advice = " Use the decoder sequence_decoder." if found[0] == "SequenceExample" else ""
        return other_keys(", ".join(self.keys), *found) + advice

    def review(self, serialized: bytes) -> str | None:
        """A fault that only the check before training looks for, because it needs Python."""
        return None


def read_features(
    serialized: tf.Tensor, dtypes: Mapping[str, tf.DType]
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Each feature of a tf.Example as a list, empty if absent; and whether parsing failed."""
    spec = {key: tf.io.FixedLenSequenceFeature([], t, True) for key, t in dtypes.items()}
    nothing = {key: tf.zeros([0], dtype) for key, dtype in dtypes.items()}
    return attempt(
        lambda record: (tf.io.parse_single_example(record, spec), False),
        serialized,
        (nothing, True),
    )


def first(values: tf.Tensor, default: str | int = "") -> tf.Tensor:
    """The scalar that a feature list holds, or `default` if it is empty."""
    return tf.gather(tf.concat([values, [default]], axis=0), 0)


def image_id(stated: tf.Tensor, encoded: tf.Tensor, regenerate: bool = False) -> tf.Tensor:
    """The `stated` id, or without one a hash of the image."""
    is_missing = (stated == "") | regenerate
    hashed = tf.strings.as_string(fingerprint(tf.where(is_missing, encoded, "")))
    return tf.where(is_missing, hashed, stated)
