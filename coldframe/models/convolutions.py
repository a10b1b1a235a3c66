"""Keras's convolutions, with faster forms of the same arithmetic for training on a CPU.

Inference, exports and accelerators keep the standard ops.
"""

import math

import keras
import tensorflow as tf

from coldframe.ops.tuning import devices, unfolding, winograd

WIDE, MANY_PIXELS = 256, 1000
"""With fewer channels, or pixels in a batch, Winograd's transforms cost about what it saves."""


class Conv2D(keras.layers.Conv2D):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if training and self.groups == 1 and _suits(self, inputs):
            is_dense = self.strides == (1, 1)
            if self.kernel_size == (1, 1) and is_dense:
                return _pointwise(self, inputs, self.kernel)
            pixels = inputs.shape[:3].num_elements() / math.prod(self.strides)
            if self.kernel_size == (3, 3) and min(inputs.shape[3], self.filters) >= WIDE:
                if pixels < MANY_PIXELS:
                    return _finish(
                        self, unfolding.convolve(inputs, self.kernel.value, self.strides)
                    )
                if is_dense:
                    return _finish(self, winograd.convolve(inputs, self.kernel.value))
        return super().call(inputs)


class SeparableConv2D(keras.layers.SeparableConv2D):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (training and _suits(self, inputs)):
            return super().call(inputs)
        strides = [1, *self.strides, 1]
        mixed = tf.nn.depthwise_conv2d(inputs, self.depthwise_kernel.value, strides, "SAME")
        return _pointwise(self, mixed, self.pointwise_kernel)


def _suits(layer: keras.Layer, inputs: tf.Tensor) -> bool:
    is_usual = layer.padding == "same" and layer.dilation_rate == (1, 1)
    is_usual &= layer.data_format == "channels_last" and inputs.dtype == tf.float32
    return is_usual and inputs.shape.is_fully_defined() and devices.is_plain_cpu()


def _pointwise(layer: keras.Layer, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
    """As a matrix product, which spares oneDNN's set-up and its reordering of the kernel."""
    channels, filters = kernel.shape[2:]
    rows = tf.matmul(tf.reshape(inputs, [-1, channels]), tf.reshape(kernel.value, [-1, filters]))
    return tf.reshape(_finish(layer, rows), [*inputs.shape[:3], filters])


def _finish(layer: keras.Layer, outputs: tf.Tensor) -> tf.Tensor:
    if layer.use_bias:
        outputs = tf.nn.bias_add(outputs, layer.bias.value)
    return layer.activation(outputs)
