"""Stateless draws. A seed is two integers, and the same seed always gives the same value."""

from collections.abc import Sequence

import tensorflow as tf


def split(seed: tf.Tensor, count: int) -> list[tf.Tensor]:
    """`count` independent seeds."""
    return tf.unstack(tf.random.experimental.stateless_split(seed, count, alg="philox"), count)


def uniform(
    seed: tf.Tensor, shape: Sequence[int] = (), low: float = 0.0, high: float = 1.0
) -> tf.Tensor:
    # The raw op is one node; the public wrapper adds a dozen to scramble the seed.
    draw = tf.raw_ops.StatelessRandomUniform(shape=tf.constant(shape, tf.int32), seed=seed)
    return draw if (low, high) == (0.0, 1.0) else low + (high - low) * draw


def fresh_seed() -> tf.Tensor:
    """A seed from TensorFlow's global generator, for callers that have none."""
    return tf.random.uniform([2], maxval=2**31 - 1, dtype=tf.int64)
