"""A convolution of a batch of one, for CPUs with AVX2 and no more.

For such a batch, TensorFlow hands oneDNN a variable kernel in a layout for which TensorFlow 2.22's
oneDNN has only plain loops there, which take 300 times as long. It does not do so for a volume.
"""

import tensorflow as tf

from coldframe import onednn
from coldframe.ops.tuning import devices, internals


def would_crawl(inputs: tf.Tensor) -> bool:
    is_lone = inputs.shape[0] == 1 and inputs.dtype == tf.float32 and not devices.is_export()
    return is_lone and internals.uses_onednn() and onednn.lacks_avx512() and devices.is_plain_cpu()


def convolve(
    inputs: tf.Tensor, kernel: tf.Tensor, strides: tuple[int, int] = (1, 1), padding: str = "same"
) -> tf.Tensor:
    """[1, H, W, C] with an [h, w, C, K] kernel, as a volume that is one deep."""
    volume, kernel = tf.expand_dims(inputs, 1), tf.expand_dims(kernel, 0)
    return tf.squeeze(tf.nn.conv3d(volume, kernel, [1, 1, *strides, 1], padding.upper()), 1)
