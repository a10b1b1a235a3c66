"""A convolution as one matrix product of its patches, which spares oneDNN reordering the kernel."""

import numpy as np
import tensorflow as tf


def convolve(inputs: tf.Tensor, kernel: tf.Tensor, strides: tuple[int, int]) -> tf.Tensor:
    """[B, H, W, C] with an [h, w, C, K] kernel, padded "same". Shapes are static."""
    sides, window = np.array(inputs.shape[1:3]), np.array(kernel.shape[:2])
    missing = np.maximum((sides - 1) // strides * strides + window - sides, 0)
    widths = np.stack([missing // 2, missing - missing // 2], axis=1)
    inputs = tf.pad(inputs, [[0, 0], *widths.tolist(), [0, 0]])
    pixels = np.arange(inputs.shape[:3].num_elements(), dtype=np.int32).reshape(inputs.shape[:3])
    windows = np.lib.stride_tricks.sliding_window_view(pixels, tuple(window), axis=(1, 2))
    order = windows[:, :: strides[0], :: strides[1]]
    patches = tf.gather(tf.reshape(inputs, [-1, inputs.shape[3]]), order.ravel())
    matrix = tf.reshape(kernel, [-1, kernel.shape[3]])
    rows = tf.matmul(tf.reshape(patches, [-1, matrix.shape[0]]), matrix)
    return tf.reshape(rows, [*order.shape[:3], kernel.shape[3]])
