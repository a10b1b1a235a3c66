"""3x3 convolution with a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray (2016)."""

import numpy as np
import tensorflow as tf

TILE, PATCH = 4, 6
POINTS = np.array([0, 1, -1, 2, -0.5])
"""Where polynomials are evaluated, besides infinity. These keep float32's rounding small."""


def _evaluation(terms: int) -> np.ndarray:
    """[PATCH, terms]: from a polynomial's coefficients to its values."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _in_2d(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


_OF_KERNEL = _in_2d(_evaluation(3))
_OF_PATCH = _in_2d(np.linalg.inv(_evaluation(PATCH)).T)
_TO_TILE = _in_2d(_evaluation(TILE).T)


def convolve(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[B, H, W, C] with a [3, 3, C, K] kernel, at stride 1 and padded "same". Shapes are static."""
    batch, height, width, channels = inputs.shape
    rows, columns = -(-height // TILE), -(-width // TILE)
    below, right = rows * TILE - height + 1, columns * TILE - width + 1
    padded = tf.pad(inputs, [[0, 0], [1, below], [1, right], [0, 0]])
    pixels = np.arange(padded.shape[:3].num_elements(), dtype=np.int32).reshape(padded.shape[:3])
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH, PATCH), axis=(1, 2))
    order = windows[:, ::TILE, ::TILE].reshape(-1, PATCH**2).T
    patches = tf.gather(tf.reshape(padded, [-1, channels]), order)
    products = _mix(_OF_PATCH, patches) @ _mix(_OF_KERNEL, tf.reshape(kernel, [9, channels, -1]))
    tiles = tf.reshape(_mix(_TO_TILE, products), [TILE, TILE, batch * rows, columns, -1])
    outputs = tf.transpose(tiles, [2, 0, 3, 1, 4])
    return tf.reshape(outputs, [batch, rows * TILE, columns * TILE, -1])[:, :height, :width]


def _mix(matrix: np.ndarray, planes: tf.Tensor) -> tf.Tensor:
    """Multiplies [N, I, J] planes by an [M, N] matrix along their first axis."""
    mixed = tf.matmul(matrix, tf.reshape(planes, [planes.shape[0], -1]))
    return tf.reshape(mixed, [len(matrix), *planes.shape[1:]])
