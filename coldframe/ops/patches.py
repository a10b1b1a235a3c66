"""Masks as small patches, whose memory does not depend on the size of the image.

A patch is [S, S] uint8. Its frame is the [2, 3] affine that takes the unit square to its place in
the image. So a transform moves a mask by changing its frame, and no pixel is resampled.
"""

import tensorflow as tf

from coldframe.ops.affine import Affine

PATCHES, FRAMES = "mask_patches", "mask_frames"
"""Their keys among a sample's objects."""


def frames_of(boxes: tf.Tensor) -> tf.Tensor:
    """[n, 2, 3], for patches that fill these boxes."""
    return tf.concat([tf.linalg.diag(boxes[:, 2:] - boxes[:, :2]), boxes[:, :2, None]], axis=2)


def mapped(frames: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """The frames, and then an affine: one for all, or one each."""
    return matrix[..., :2] @ frames + matrix * [0.0, 0.0, 1.0]


def centres(frames: tf.Tensor, side: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The y and the x, each [n, side, side], of the middle of every cell."""
    steps = (tf.range(side, dtype=tf.float32) + 0.5) / side
    down, across, shift = tf.unstack(frames[..., None], 3, axis=2)
    places = (down * steps + shift)[..., None] + (across * steps)[:, :, None]
    y, x = tf.unstack(places, 2, axis=1)
    return y, x


def within(frames: tf.Tensor, side: int, box: tf.Tensor) -> tf.Tensor:
    """[n, side, side]: whether each cell lies in the box."""
    y, x = centres(frames, side)
    return (y > box[0]) & (x > box[1]) & (y < box[2]) & (x < box[3])


def bounds(patches: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    """[n, 4] boxes around the cells that are set. That of an empty patch is inverted."""
    side = patches.shape[1]
    is_set, half = patches > 0, tf.reduce_sum(tf.abs(frames[..., :2]), axis=2) / (2 * side)
    places = centres(frames, side)
    low = tf.stack([tf.reduce_min(tf.where(is_set, p, 1e9), [1, 2]) for p in places], axis=1)
    high = tf.stack([tf.reduce_max(tf.where(is_set, p, -1e9), [1, 2]) for p in places], axis=1)
    return tf.concat([low - half, high + half], axis=1)


def any_set(patches: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any(patches > 0, axis=[1, 2])


def in_boxes(patches: tf.Tensor, frames: tf.Tensor, boxes: tf.Tensor, side: int) -> tf.Tensor:
    """[n, side, side] upright patches that fill `boxes`, by the nearest cell."""
    own = patches.shape[1]
    places = centres(mapped(frames_of(boxes), Affine(frames).inverse().matrix), side)
    row, column = (tf.cast(tf.floor(place * own), tf.int32) for place in places)
    shows = (row >= 0) & (row < own) & (column >= 0) & (column < own)
    cells = tf.where(shows, row * own + column, 0)
    values = tf.gather(tf.reshape(patches, [-1, own * own]), cells, batch_dims=1)
    return tf.ensure_shape(values * tf.cast(shows, values.dtype), [None, side, side])
