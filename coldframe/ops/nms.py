"""From dense scores to a short list of detections.

Everything has a static shape and uses plain ops, so one graph serves XLA, TFLite and ONNX.
"""

import tensorflow as tf

from coldframe.ops.boxes import iou_of_sides
from coldframe.ops.tuning import devices


def top_candidates(scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The best `count` of [B, N, C] scores or logits: values, anchors and classes, each [B, K]."""
    _, num_anchors, num_classes = scores.shape
    # The K best pairs lie on the K anchors with the best maxima, so only those are sorted.
    _, anchors = tf.math.top_k(tf.reduce_max(scores, axis=-1), min(count, num_anchors))
    anchors = devices.as_index(anchors)
    pairs = anchors.shape[1] * num_classes
    shortlist = tf.reshape(take(scores, anchors), [-1, pairs])
    values, chosen = tf.math.top_k(shortlist, min(count, pairs))
    chosen = devices.as_index(chosen)
    row = chosen // num_classes
    return values, take(anchors, row), chosen - row * num_classes


def take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """For each image, the entries of [B, N, ...] `values` at [B, K] `indices`.

    A flat gather, since not every runtime has one with batch dimensions.
    """
    first = tf.range(tf.shape(values, indices.dtype)[0])[:, None] * values.shape[1]
    taken = tf.gather(tf.reshape(values, [-1, *values.shape[2:]]), indices + first)
    return tf.ensure_shape(taken, [values.shape[0], indices.shape[1], *values.shape[2:]])


def best_first(
    boxes: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """In the place of NMS, for a model that gives each object once."""
    best, order = tf.math.top_k(scores, scores.shape[1])
    return devices.as_index(order), best > 0


def non_max_suppression(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor,
    *,
    iou_threshold: float,
    score_threshold: float,
    max_detections: int,
    per_class: bool = True,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Greedy NMS of [B, K] candidates.

    Returns the [B, max_detections] indices of those kept, best first, and which of them are real.
    """
    sides = tf.unstack(boxes, 4, axis=-1)
    slots, candidates = devices.indices(max_detections), devices.indices(scores.shape[1])
    classes = devices.as_index(classes)

    def keep_best(slot: tf.Tensor, live: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, ...]:
        best = tf.argmax(live, axis=1, output_type=slots.dtype)[:, None]
        found = tf.reduce_max(live, axis=1, keepdims=True) > 0
        rivals = iou_of_sides(tf.unstack(take(boxes, best), 4, axis=-1), sides) > iou_threshold
        if per_class:
            rivals &= classes == take(classes, best)
        live = tf.where(rivals | (candidates == best), 0.0, live)
        return slot + 1, live, tf.where((slots == devices.as_index(slot)) & found, best, kept)

    live = tf.where(scores > score_threshold, scores, 0.0)
    kept = tf.zeros_like(classes[:, :1]) + tf.fill([max_detections], devices.as_index(-1))
    _, _, kept = tf.while_loop(
        lambda slot, live, _: (slot < max_detections) & (tf.reduce_max(live) > 0),
        keep_best,
        (tf.constant(0), live, kept),
        parallel_iterations=1,
    )
    return tf.maximum(kept, 0), kept >= 0
