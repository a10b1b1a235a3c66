"""Keras's convolutions, with faster forms of the same arithmetic for training on a CPU.

Exports and accelerators keep the standard ops, and so does inference, but for a `lone_image`.
"""

import math

import keras
import tensorflow as tf

from coldframe.ops.tuning import devices, lone_image, unfolding, winograd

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

    def convolution_op(self, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        # TensorFlow makes a larger batch of a dilated one.
        if self.groups == 1 and self.dilation_rate == (1, 1) and _would_crawl(self, inputs):
            return lone_image.convolve(inputs, kernel.value, self.strides, self.padding)
        return super().convolution_op(inputs, kernel)


class SeparableConv2D(keras.layers.SeparableConv2D):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        is_product = training and _suits(self, inputs)
        if not (is_product or _would_crawl(self, inputs)):
            return super().call(inputs)
        geometry = self.strides, self.padding, self.data_format, self.dilation_rate
        mixed = keras.ops.depthwise_conv(inputs, self.depthwise_kernel.value, *geometry)
        if is_product:
            return _pointwise(self, mixed, self.pointwise_kernel)
        return _finish(self, lone_image.convolve(mixed, self.pointwise_kernel.value))


def _would_crawl(layer: keras.Layer, inputs: tf.Tensor) -> bool:
    return layer.data_format == "channels_last" and lone_image.would_crawl(inputs)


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
