"""Nearest-neighbour upsampling on TensorFlow's own kernel."""

from collections.abc import Callable

import keras
import tensorflow as tf


class Upsample(keras.Layer):
    """Doubles the height and width of [B, H, W, C] features by repeating each value."""

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        # A custom gradient would leave its marks in exported graphs, which have no use for it.
        return _double_with_gradient(inputs) if training else _double(inputs)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        batch, height, width, channels = input_shape
        return batch, height and 2 * height, width and 2 * width, channels


def _double(x: tf.Tensor) -> tf.Tensor:
    size = x.shape[1:3]
    doubled = [2 * side for side in size] if size.is_fully_defined() else 2 * tf.shape(x)[1:3]
    return tf.raw_ops.ResizeNearestNeighbor(images=x, size=doubled)


@tf.custom_gradient
def _double_with_gradient(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """XLA cannot compile the resize kernel's own gradient, which is a sum over 2x2 cells."""
    return _double(x), lambda upstream: 4 * tf.nn.avg_pool2d(upstream, 2, 2, "VALID")
