"""Stateless draws for a batch with one seed per row, which TensorFlow's own ops cannot make.

A row's values do not depend on the other rows, so neither do they on the number of replicas.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coldframe.ops.tuning import devices


def row_uniform(seeds: tf.Tensor, shape: Sequence[int], salt: int) -> tf.Tensor:
    """[..., *shape] values in (0, 1) from [..., 2] seeds. Each `salt` gives other values."""
    words = tf.concat([seeds, tf.bitwise.right_shift(seeds, tf.cast(32, seeds.dtype))], axis=-1)
    state = tf.constant(salt + 1, tf.uint32)
    for word in devices.columns(tf.cast(words, tf.uint32)):
        state = _scrambled(tf.bitwise.bitwise_xor(_scrambled(state), word))
    places = np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(0x9E3779B9)
    state = state[(..., *[None] * len(shape))]
    bits = _scrambled(tf.bitwise.bitwise_xor(state, places.reshape(shape)))
    return (tf.cast(_shifted(bits, 9), tf.float32) + 0.5) / 2**23


def row_normal(seeds: tf.Tensor, shape: Sequence[int], salt: int) -> tf.Tensor:
    """As `row_uniform`, from the standard normal distribution."""
    radius, angle = tf.unstack(row_uniform(seeds, [2, *shape], salt), 2, axis=-len(shape) - 1)
    return tf.sqrt(-2 * tf.math.log(radius)) * tf.cos(2 * math.pi * angle)


def _scrambled(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser: each input bit flips each output bit half of the time."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = tf.bitwise.bitwise_xor(bits, _shifted(bits, shift)) * tf.constant(factor, tf.uint32)
    return tf.bitwise.bitwise_xor(bits, _shifted(bits, 16))


def _shifted(bits: tf.Tensor, count: int) -> tf.Tensor:
    return tf.bitwise.right_shift(bits, tf.constant(count, tf.uint32))
