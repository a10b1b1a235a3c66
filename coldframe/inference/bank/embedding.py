"""Runs a detector, and describes what it finds by the features under each box."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.reader import PADDING, Reader
from coldframe.errors import UserError
from coldframe.inference.bank.config import BankConfig
from coldframe.inference.predictor import Predictor
from coldframe.ops.boxes import corners
from coldframe.ops.images import ImageInfo
from coldframe.ops.nms import non_max_suppression, take

PARTS = ["backbone", "decoder", "head"]
SAMPLES = 3
"""Along each side of a box."""
SAME_OBJECT_IOU = 0.5


class Found(NamedTuple):
    """The confident detections of one frame."""

    embeddings: np.ndarray
    boxes: np.ndarray
    """As fractions of the image."""
    scores: np.ndarray


class Embedder:
    def __init__(self, detector: Predictor, config: BankConfig) -> None:
        self._task, self._config = detector.task, config
        parts = [layer for layer in detector.model.layers if layer.weights]
        if [part.name for part in parts] != PARTS or not hasattr(self._task, "detections"):
            raise UserError(
                f"--model_dir is a run of {detector.config.experiment}, but a bank is built by a "
                "detector of single images. Train one such as retinanet_small on these clips."
            )
        self._backbone, self._neck, self._head = parts

    def frames(self, reader: Reader) -> Iterator[Found]:
        """One entry for each of the reader's frames, in order."""
        step = tf.function(self._batch, autograph=False)
        for batch in reader.batches(self._task.serving_parser()):
            *found, is_kept = (value.numpy() for value in step(batch.inputs, batch.labels))
            for row in np.flatnonzero(batch.position.numpy() != PADDING):
                yield Found(*(values[row, is_kept[row]] for values in found))

    def _batch(self, inputs: tf.Tensor, labels: dict[str, Any]) -> tuple[tf.Tensor, ...]:
        inputs, labels = self._task.prepare(inputs, labels, training=False)
        pyramid = self._neck(self._backbone(inputs, training=False), training=False)
        outputs = self._head(pyramid, training=False)
        found = self._task.predict(lambda *_, **__: outputs, inputs, labels)
        # An object whose class is in doubt is detected once for each, and takes one row.
        kept, is_kept = non_max_suppression(
            found["boxes"],
            found["scores"],
            tf.zeros_like(found["scores"], tf.int32),
            iou_threshold=SAME_OBJECT_IOU,
            score_threshold=self._config.min_score,
            max_detections=self._config.per_frame,
        )
        boxes, info = take(found["boxes"], kept), ImageInfo.of(labels["image_info"])
        places = info.to_input(boxes) / corners(tf.shape(inputs)[1:3])
        pooled = [pool_boxes(pyramid[level], places) for level in sorted(pyramid, key=int)]
        fractions = boxes / corners(info.original)[:, None]
        return tf.concat(pooled, axis=-1), fractions, take(found["scores"], kept), is_kept


def pool_boxes(features: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """[B, K, C] means of [B, h, w, C] features within [B, K, 4] boxes, given as fractions."""
    batch, height, width, channels = features.shape
    low, high = tf.split(tf.reshape(boxes, [-1, 4]), 2, axis=1)
    inset = (high - low) / (2 * SAMPLES)
    # For crop_and_resize, 0 and 1 are the centres of the outer cells and not their edges.
    cells = tf.constant([height, width] * 2, tf.float32)
    span = (tf.concat([low + inset, high - inset], 1) * cells - 0.5) / tf.maximum(cells - 1, 1)
    images = tf.repeat(tf.range(batch), boxes.shape[1])
    span = tf.clip_by_value(span, 0.0, 1.0 - 1e-6)
    crops = tf.image.crop_and_resize(features, span, images, (SAMPLES, SAMPLES))
    return tf.reshape(tf.reduce_mean(crops, axis=[1, 2]), [batch, -1, channels])
