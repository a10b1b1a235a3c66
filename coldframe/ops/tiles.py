"""Where the tiles of a large image lie, in training, scoring and prediction alike."""

from collections.abc import Sequence

import tensorflow as tf

OVERLAP = 0.2


def windows(size: tf.Tensor | Sequence[int], tile: tuple[int, int]) -> tf.Tensor:
    """[n, 4] int32 yxyx: the whole image, then evenly spaced tiles, unless it fits in one."""
    whole = tf.cast(size, tf.int32)
    sides = tf.minimum(whole, tile)
    spare = tf.cast(whole - sides, tf.float64)
    steps = tf.math.ceil(spare / (tf.cast(sides, tf.float64) * (1 - OVERLAP)))
    starts = [tf.range(steps[at] + 1) * spare[at] / tf.maximum(steps[at], 1) for at in (0, 1)]
    grid = tf.reshape(tf.stack(tf.meshgrid(*starts, indexing="ij"), axis=-1), [-1, 2])
    corners = tf.cast(tf.round(grid), tf.int32)
    first, tiles = tf.pad(whole, [[2, 0]])[None], tf.concat([corners, corners + sides], axis=1)
    return tf.concat([first, tf.boolean_mask(tiles, tf.reduce_any(tiles != first, 1))], axis=0)
