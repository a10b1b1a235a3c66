"""Keras's convolution, with a faster form of the same arithmetic for training on a CPU.

Inference, exports and accelerators keep the standard op.
"""

import keras
import tensorflow as tf

from coldframe.ops.tuning import devices, winograd

WINOGRAD_CHANNELS, WINOGRAD_PIXELS = 256, 1000
"""With fewer, its transforms cost about what it saves."""


class Conv2D(keras.layers.Conv2D):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (training and self._suits_winograd(inputs)):
            return super().call(inputs)
        outputs = winograd.convolve(inputs, self.kernel.value)
        if self.use_bias:
            outputs = tf.nn.bias_add(outputs, self.bias.value)
        return self.activation(outputs)

    def _suits_winograd(self, inputs: tf.Tensor) -> bool:
        window = self.kernel_size, self.strides, self.dilation_rate, self.padding, self.groups
        return (
            window == ((3, 3), (1, 1), (1, 1), "same", 1)
            and self.data_format == "channels_last"
            and inputs.dtype == tf.float32
            and inputs.shape.is_fully_defined()
            and min(inputs.shape[3], self.filters) >= WINOGRAD_CHANNELS
            and inputs.shape[:3].num_elements() >= WINOGRAD_PIXELS
            and devices.is_plain_cpu()
        )
