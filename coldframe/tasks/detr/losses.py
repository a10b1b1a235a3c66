"""DETR's set loss: each object teaches the one query that the matching gives it."""

from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.boxes import from_centre_and_size, generalised_iou
from coldframe.tasks.base import Loss
from coldframe.tasks.detr.config import DetrLosses
from coldframe.tasks.detr.matching import match


class Objects(NamedTuple):
    """Of each image, with padding last; or of each query, with a leading [B, L, Q]."""

    boxes: tf.Tensor
    """[B, M, 4]: centre and size, as shares of the image."""
    classes: tf.Tensor
    """[B, M] in float32, which a GPU compares without the host. -1 is none."""
    weights: tf.Tensor
    """[B, M]."""


def matched(logits: tf.Tensor, boxes: tf.Tensor, objects: Objects, config: DetrLosses) -> Objects:
    """The object of each query. Every one of the L layers is matched by itself."""
    _, depth, queries, _ = logits.shape
    own, classes = objects.boxes[:, None, :, None], tf.cast(objects.classes, tf.int32)
    scores = tf.gather(tf.nn.softmax(logits), tf.maximum(classes, 0), axis=3, batch_dims=1)
    error, miss = _differences(boxes[:, :, None], own)
    costs = config.l1_weight * error + config.iou_weight * miss
    costs -= config.class_weight * tf.transpose(scores, [0, 1, 3, 2])
    counts = tf.repeat(tf.reduce_sum(tf.cast(classes >= 0, tf.int32), axis=1), depth)
    owners = match(tf.reshape(costs, [-1, *costs.shape[2:]]), counts)
    owners = tf.reshape(owners, [-1, depth, queries])
    taken = Objects(*(tf.gather(x, tf.maximum(owners, 0), batch_dims=1) for x in objects))
    return taken._replace(
        classes=tf.where(owners < 0, -1.0, taken.classes),
        weights=tf.where(owners < 0, 0.0, taken.weights),
    )


def set_losses(
    logits: tf.Tensor, boxes: tf.Tensor, targets: Objects, config: DetrLosses
) -> dict[str, Loss]:
    """Each is the sum over the layers of that layer's mean."""
    is_free, none = targets.classes < 0, logits.shape[3] - 1
    wanted = tf.where(is_free, float(none), targets.classes)[..., None]
    is_wanted = tf.cast(wanted == tf.range(none + 1, dtype=tf.float32), tf.float32)
    entropy = -tf.reduce_sum(is_wanted * tf.nn.log_softmax(logits), axis=3)
    class_weights = tf.where(is_free, config.no_object_weight, targets.weights)

    def mean(factor: float, values: tf.Tensor, weights: tf.Tensor) -> Loss:
        total = factor * tf.reduce_sum(values * weights, axis=[1, 2])
        return Loss(total, tf.reduce_sum(weights[:, -1], axis=1))

    error, miss = _differences(boxes, targets.boxes)
    return {
        "cls_loss": mean(config.class_weight, entropy, class_weights),
        "l1_loss": mean(config.l1_weight, error, targets.weights),
        "iou_loss": mean(config.iou_weight, miss, targets.weights),
    }


def to_corners(boxes: tf.Tensor) -> tf.Tensor:
    return from_centre_and_size(*tf.split(boxes, 2, axis=-1))


def _differences(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The L1 distance of boxes that broadcast, and one less their generalised IoU."""
    error = tf.reduce_sum(tf.abs(first - second), axis=-1)
    return error, 1 - generalised_iou(to_corners(first), to_corners(second))
