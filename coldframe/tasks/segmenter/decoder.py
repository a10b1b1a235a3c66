"""Decodes an image and the PNG of its pixels' class ids."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.decoder import LABEL_IMAGE, Example, first
from coldframe.dataloaders.decoders.boxes import ClassNames
from coldframe.dataloaders.decoders.plain import Features, ImageDecoder
from coldframe.dataloaders.faults import FAULT, Check, attempt, first_fault, first_of
from coldframe.ops.lookup import lookup_ids
from coldframe.ops.transforms.sample import UNLABELLED
from coldframe.ops.tuning import branches
from coldframe.records import keys
from coldframe.records.classes import ClassTable

ENCODED, TABLE = "label_png", "label_table"
UNKNOWN = -2
_GREY = "iVBORw0KGg.{22}CA[A-D]."
"""In base64, the start of a PNG whose depth and colour type, in bytes 24 and 25, are 8 and grey."""


class PixelDecoder(ImageDecoder):
    """Until it is loaded, an example has the ENCODED PNG, and the TABLE from its values to outputs.

    With `names`, the values stand for the names that the record gives them.
    """

    keys = keys.ENCODED, keys.LABEL_IMAGE

    def __init__(
        self,
        classes: ClassTable | None = None,
        ignore_label: int = 255,
        names: ClassNames | None = None,
    ) -> None:
        super().__init__(names=names)
        self._classes, self._ignore_label = classes, ignore_label
        self._outputs = {c.id: c.output for c in classes} if classes else {n: n for n in range(256)}
        self._table = np.array([self._outputs.get(id, UNKNOWN) for id in range(256)], np.int16)
        self._table[np.arange(256) == ignore_label] = UNLABELLED
        self.label_types = dict.fromkeys([keys.LABEL_IMAGE, keys.LABEL_IMAGE_NAMES], tf.string)
        self.label_types[keys.LABEL_IMAGE_IDS] = tf.int64

    def labels(self, features: Features) -> tuple[Example, Sequence[Check]]:
        encoded, table = first(features[keys.LABEL_IMAGE]), tf.constant(self._table)
        ids, texts = features[keys.LABEL_IMAGE_IDS], features[keys.LABEL_IMAGE_NAMES]
        start = tf.io.encode_base64(tf.strings.substr(encoded, 0, 27))
        checks: list[Check] = [
            (encoded == "", lambda: [f"{keys.LABEL_IMAGE} is missing: it holds no mask."]),
            (
                ~tf.strings.regex_full_match(start, _GREY),
                lambda: [
                    "its mask is no grey PNG of 8 bits, so its values would be read wrongly. Make "
                    "the records with `coldframe convert`, which reads palettes and colours."
                ],
            ),
        ]
        if self._stored_names:
            count = tf.minimum(tf.size(ids), tf.size(texts))
            used = tf.where(ids[:count] != self._ignore_label)[:, 0]
            own, known = self._stored_names.ids(tf.gather(texts, used))
            outputs = tf.cast(lookup_ids(self._outputs, own), tf.int16)
            blank = tf.where(table == UNLABELLED, table, tf.cast(UNKNOWN, tf.int16))
            table = tf.tensor_scatter_nd_update(blank, tf.gather(ids, used)[:, None] % 256, outputs)
            checks.append(known)
        listed = {"groundtruth_classes": ids, "groundtruth_names": texts}
        return listed | {ENCODED: encoded, TABLE: table}, checks

    def load(self, example: Example) -> Example:
        example = {k: v for k, v in super().load(example).items() if "groundtruth_" not in k}
        size = tf.cast(tf.stack([example["height"], example["width"]]), tf.int32)
        nothing = tf.zeros([0, 0, 1], tf.uint8)
        values = attempt(lambda png: tf.io.decode_png(png, 1), example.pop(ENCODED), nothing)
        values = tf.cast(tf.squeeze(values, 2), tf.int32)
        outputs = tf.gather(example.pop(TABLE), values)
        height, width = tf.unstack(tf.shape(values))
        source = self._classes.source if self._classes else "the classes"
        fault = first_fault(
            (example[FAULT] != "", lambda: [example[FAULT]]),
            (tf.size(values) == 0, lambda: ["its mask cannot be decoded. Convert the data again."]),
            (
                tf.reduce_any(tf.shape(values) != size),
                lambda: [
                    *("its mask is ", width, "x", height, ", but its image is ", size[1], "x"),
                    *(size[0], ". Give them one size."),
                ],
            ),
            (
                tf.reduce_min(outputs) == UNKNOWN,
                lambda: [
                    "its mask has the value ",
                    first_of(tf.reshape(values, [-1]), tf.reshape(outputs, [-1]) == UNKNOWN),
                    f", which is not in {source}. Make it task.losses.ignore_label, or set "
                    "task.model.num_classes to null to take the classes from the masks.",
                ],
            ),
        )
        blank = tf.cast(UNLABELLED, tf.int16)
        outputs = branches.cond(fault == "", lambda: outputs, lambda: tf.fill(size, blank))
        return example | {LABEL_IMAGE: tf.ensure_shape(outputs, [None, None]), FAULT: fault}
