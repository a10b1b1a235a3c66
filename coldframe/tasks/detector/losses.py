"""The detector's losses, after Generalized Focal Loss (Li et al. 2020). Each is summed by image."""

from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.boxes import generalised_iou
from coldframe.tasks.detector.assignment import assign
from coldframe.tasks.detector.config import Assignment, DetectorModel
from coldframe.tasks.detector.model import Cells, decode


class Targets(NamedTuple):
    """Of every cell."""

    classes: tf.Tensor
    """[B, N], as floats, which a GPU compares without the host."""
    boxes: tf.Tensor
    """[B, N, 4] in pixels."""
    quality: tf.Tensor
    """[B, N]: 0 for background."""
    weights: tf.Tensor
    """[B, N]: that of the cell's object; for background 1, or 0 within a crowd."""
    owner: tf.Tensor | None = None
    """[B, N]: the index of the cell's object, as floats."""


def targets_of(
    logits: tf.Tensor,
    sides: tf.Tensor,
    objects: dict[str, tf.Tensor],
    model: DetectorModel,
    assignment: Assignment,
) -> Targets:
    """`objects` are a batch's padded `boxes`, `classes`, `weights` and `crowds`."""
    cells, boxes, classes = (
        Cells.of(model.size, model.strides),
        objects["boxes"],
        objects["classes"],
    )
    centres = tf.constant(cells.centres)
    predicted = decode(sides, centres, cells.strides, model.head.distances)
    owner, quality = assign(
        logits, predicted, centres, boxes, classes, stride=model.strides[0], config=assignment
    )
    classes, boxes, weights = (
        tf.gather(tf.cast(objects[name], tf.float32), owner, batch_dims=1)
        for name in ("classes", "boxes", "weights")
    )
    crowds = objects["crowds"][:, :, None]
    in_crowd = tf.reduce_all((centres > crowds[..., :2]) & (centres < crowds[..., 2:]), axis=-1)
    background = 1 - tf.cast(tf.reduce_any(in_crowd, axis=1), tf.float32)
    weights = tf.where(quality > 0, weights, background)
    return Targets(classes, boxes, quality, weights, tf.cast(owner, tf.float32))


def quality_focal_loss(logits: tf.Tensor, targets: Targets, power: float) -> tf.Tensor:
    """Teaches [B, N, C] logits how good the cell's box is, besides what it shows."""
    is_own = targets.classes[..., None] == tf.range(logits.shape[2], dtype=tf.float32)
    wanted = tf.cast(is_own, tf.float32) * targets.quality[..., None]
    loss = tf.nn.softplus(logits) - logits * wanted
    if power:
        squared = tf.square(tf.sigmoid(logits) - wanted)
        loss *= squared if power == 2 else (squared + 1e-12) ** (power / 2)
    return tf.reduce_sum(tf.reduce_sum(loss, axis=2) * targets.weights, axis=1)


def box_losses(
    sides: tf.Tensor, targets: Targets, cells: Cells, distances: range
) -> tuple[tf.Tensor, tf.Tensor]:
    """One less the generalised IoU, and the sides' cross-entropy, both weighted by quality."""
    centres, boxes = tf.constant(cells.centres), targets.boxes
    miss = 1 - generalised_iou(decode(sides, centres, cells.strides, distances), boxes)
    reach = tf.concat([centres - boxes[..., :2], boxes[..., 2:] - centres], -1) / cells.strides
    reach = tf.reshape(tf.clip_by_value(reach, distances[0], distances[-1]), [-1, 1])
    # The two distances beside the true one share it, so that their mean is right.
    shares = tf.nn.relu(1 - tf.abs(reach - tf.constant(list(distances), tf.float32)))
    entropy = tf.nn.softmax_cross_entropy_with_logits(shares, tf.reshape(sides, tf.shape(shares)))
    entropy = tf.reduce_mean(tf.reshape(entropy, tf.shape(boxes)), axis=-1)
    weights = targets.quality * targets.weights
    return tf.reduce_sum(miss * weights, axis=1), tf.reduce_sum(entropy * weights, axis=1)
