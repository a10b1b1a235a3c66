"""Bilinear sampling as matrix products, which XLA differentiates and every runtime has."""

import tensorflow as tf


def weights(start: tf.Tensor | float, end: tf.Tensor | float, count: int, length: int) -> tf.Tensor:
    """[..., count, length]: takes `count` even samples between two places on an axis of cells.

    Cell i reaches from i to i + 1. Beyond the centres of the first and the last, values are theirs.
    """
    start, end = (tf.convert_to_tensor(place, tf.float32)[..., None] for place in (start, end))
    steps = (tf.range(count, dtype=tf.float32) + 0.5) / count
    places = tf.clip_by_value(start + steps * (end - start) - 0.5, 0.0, length - 1.0)
    return tf.nn.relu(1 - tf.abs(places[..., None] - tf.range(length, dtype=tf.float32)))


def resize_planes(planes: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """[..., h, w] to [..., *size], as `tf.image.resize` would."""
    leading = planes.shape[1:-2]
    for wanted in reversed(size):  # Each round resizes the last axis, and swaps it with the other.
        other, length = planes.shape[-2:]
        matrix = tf.cast(weights(0.0, float(length), wanted, length), planes.dtype)
        rows = tf.matmul(tf.reshape(planes, [-1, length]), matrix, transpose_b=True)
        planes = tf.linalg.matrix_transpose(tf.reshape(rows, [-1, *leading, other, wanted]))
    return planes


def resize_features(features: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """[B, h, w, C] to [B, *size, C], with a gradient that XLA compiles."""
    (height, width, channels), dtype = features.shape[1:], features.dtype
    down, across = (
        tf.cast(weights(0.0, float(length), wanted, length), dtype)
        for wanted, length in zip(size, (height, width), strict=True)
    )
    rows = down @ tf.reshape(features, [-1, height, width * channels])
    return tf.reshape(across @ tf.reshape(rows, [-1, width, channels]), [-1, *size, channels])
