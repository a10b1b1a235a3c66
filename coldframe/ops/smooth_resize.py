"""Bilinear resizing with antialiasing, as Pillow does it."""

import tensorflow as tf


def smooth_resize(image: tf.Tensor, size: tf.Tensor, *, is_portable: bool = False) -> tf.Tensor:
    """Float pixels. The portable form is slower, and gives the same in ops that ONNX has."""
    if not is_portable:
        return tf.image.resize(image, size, antialias=True)
    pixels = tf.cast(image, tf.float32)
    for axis in (0, 1):  # Each round resizes the first axis, and makes it the second.
        length, other = tf.shape(pixels)[0], tf.shape(pixels)[1]
        rows = _weights(size[axis], length) @ tf.reshape(pixels, [length, other * 3])
        pixels = tf.transpose(tf.reshape(rows, [size[axis], other, 3]), [1, 0, 2])
    return pixels


def _weights(size: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """[size, source]: a triangle, which widens when the axis shrinks."""
    new, old = (tf.cast(tf.range(count), tf.float32) + 0.5 for count in (size, source))
    step = tf.cast(source, tf.float32) / tf.cast(size, tf.float32)
    weights = tf.nn.relu(1 - tf.abs(old - step * new[:, None]) / tf.maximum(step, 1.0))
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)
