"""Takes an image, its boxes and its masks through an Affine, onto a canvas that may cut them."""

import tensorflow as tf

from coldframe.ops.affine import Affine
from coldframe.ops.augment.letterbox import GREY
from coldframe.ops.augment.mosaic import MAX_OVERSIZE, Tiles, paint, shrink_to
from coldframe.ops.boxes import clip_boxes, corners
from coldframe.ops.images import cut, surround, to_uint8
from coldframe.ops.tuning import branches

IMAGE = tf.TensorSpec([None, None, 3], tf.uint8)
_BOXES, _MATRIX = tf.TensorSpec([None, 4]), tf.TensorSpec([2, 3])
_RING = [[0, 1], [0, 3], [2, 3], [2, 1]]
"""A box's corners, in order around it."""


def size_of(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.shape(image)[:2], tf.float32)


def whole_box(size: tf.Tensor) -> tf.Tensor:
    return tf.pad(size, [[2, 0]])


@tf.function(input_signature=[_BOXES, _MATRIX, tf.TensorSpec([4])], autograph=False)
def visible_part(boxes: tf.Tensor, matrix: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """The boxes around what lies within `window` of [n, 4] boxes, once they are mapped.

    Clipping `affine.boxes` would not do: its corners reach where a turned object does not.
    """
    affine, low, high = Affine(matrix), window[:2], window[2:]
    starts = affine.points(tf.gather(boxes, _RING, axis=1))
    edges = tf.roll(starts, -1, axis=1) - starts
    # How far along each edge, from 0 to 1, it enters the window and leaves it.
    crossings = [(bound - starts) / tf.where(edges == 0, 1e-9, edges) for bound in (low, high)]
    enters = tf.maximum(tf.reduce_max(tf.minimum(*crossings), 2, keepdims=True), 0.0)
    leaves = tf.minimum(tf.reduce_min(tf.maximum(*crossings), 2, keepdims=True), 1.0)
    frame = tf.gather(window, _RING)
    back = affine.inverse().points(frame)
    is_covered = tf.reduce_all((back >= boxes[:, None, :2]) & (back <= boxes[:, None, 2:]), 2, True)
    points = tf.concat([starts + enters * edges, starts + leaves * edges, frame + 0 * starts], 1)
    counts = tf.concat([enters <= leaves, enters <= leaves, is_covered], axis=1)
    points = tf.clip_by_value(points, low, high)
    first = tf.reduce_min(tf.where(counts, points, high), axis=1)
    last = tf.reduce_max(tf.where(counts, points, low), axis=1)
    return tf.concat([first, tf.maximum(first, last)], axis=1)


def mask_boxes(masks: tf.Tensor) -> tf.Tensor:
    """The boxes around [n, h, w] masks. That of an empty one has no area."""
    is_set, ends = tf.cast(masks, tf.bool), []
    for axis in (2, 1):
        lines = tf.reduce_any(is_set, axis)
        places = tf.cast(tf.range(tf.shape(lines)[1]), tf.float32)
        last = tf.reduce_max(tf.where(lines, places + 1, 0.0), axis=1)
        ends.append((tf.reduce_min(tf.where(lines, places, last[:, None]), axis=1), last))
    (top, bottom), (left, right) = ends
    return tf.stack([top, left, bottom, right], axis=1)


def warp_planes(
    planes: tf.Tensor, affine: Affine, size: tf.Tensor, window: tf.Tensor, fill: int
) -> tf.Tensor:
    """[n, h, w] labels on a canvas of `size`, by the nearest pixel, and `fill` outside `window`."""
    sides = (tf.range(side) + 0.5 for side in tf.unstack(size, 2))
    centres = tf.stack(tf.meshgrid(*sides, indexing="ij"), axis=-1)
    source = tf.cast(tf.floor(affine.inverse().points(centres)), tf.int32)
    shape = tf.shape(planes)
    shows = (source >= 0) & (source < shape[1:]) & (centres > window[:2]) & (centres < window[2:])
    shows = tf.reduce_all(shows, axis=-1)
    places = tf.where(shows, source[..., 0] * shape[2] + source[..., 1], 0)
    values = tf.gather(tf.reshape(planes, [shape[0], shape[1] * shape[2]]), places, axis=1)
    return tf.where(shows, values, tf.cast(fill, planes.dtype))


@tf.function(input_signature=[IMAGE, _MATRIX, tf.TensorSpec([2])], autograph=False)
def warp_image(image: tf.Tensor, matrix: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The uint8 canvas of `size`, grey where the image does not reach.

    Flips, quarter turns and shifts by whole pixels copy the pixels exactly.
    """
    is_same = tf.reduce_all(matrix == tf.eye(2, 3)) & tf.reduce_all(size == size_of(image))
    is_upright = tf.math.count_nonzero(matrix[:, :2]) == 2
    warped = branches.switch(
        tf.where(is_same, 0, tf.where(is_upright, 1, 2)),
        [
            lambda: image,
            lambda: _upright(image, Affine(matrix), size),
            lambda: _slanted(image, Affine(matrix), size),
        ],
    )
    return tf.ensure_shape(warped, IMAGE.shape)


def _upright(image: tf.Tensor, affine: Affine, size: tf.Tensor) -> tf.Tensor:
    place, linear = affine.boxes(whole_box(size_of(image))[None])[0], affine.matrix[:, :2]
    swapped = branches.cond(
        linear[0, 0] == 0, lambda: tf.transpose(image, [1, 0, 2]), lambda: image
    )
    flipped = tf.where(tf.reduce_sum(linear, axis=1) < 0)[:, 0]
    turned = branches.cond(
        tf.size(flipped) > 0, lambda: tf.reverse(swapped, flipped), lambda: swapped
    )
    extent, shown = place[2:] - place[:2], clip_boxes(place, size)

    def copied() -> tf.Tensor:
        part = cut(turned, clip_boxes(shown - corners(place[:2]), extent))
        return surround(part, tf.abs(shown - whole_box(size)), GREY)

    def scaled() -> tf.Tensor:
        rows = [tf.stack([value] * 4) for value in (place[:2], extent, place, False)]
        source = shrink_to(turned, tf.cast(MAX_OVERSIZE * extent + 1, tf.int32))
        return paint([source], Tiles(size, *rows), tf.cast(size, tf.int32), tf.identity)

    is_exact = tf.reduce_all(extent == size_of(turned)) & tf.reduce_all(place == tf.round(place))
    return branches.cond(is_exact, copied, scaled)


def _slanted(image: tf.Tensor, affine: Affine, size: tf.Tensor) -> tf.Tensor:
    extent = size_of(image) * tf.norm(affine.matrix[:, :2], axis=0)
    source = shrink_to(image, tf.cast(MAX_OVERSIZE * extent + 1, tf.int32))
    affine = Affine.scaling(*tf.unstack(size_of(image) / size_of(source))).then(affine)
    # On bytes, the op would round down.
    return to_uint8(affine.image(tf.cast(source, tf.float32), tf.cast(size, tf.int32), GREY))
