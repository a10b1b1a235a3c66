"""Paints four images around a joint. Only what shows is sampled, and it is sampled once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from coldframe.ops.augment.letterbox import GREY
from coldframe.ops.boxes import area, corners, mirror_boxes
from coldframe.ops.images import cut, mirror, to_uint8
from coldframe.ops.tuning import branches

Size: TypeAlias = tuple[int, int] | tf.Tensor
QUARTERS = ((0, 0), (0, 1), (1, 0), (1, 1))
"""Whether each tile lies below the joint, and right of it."""
THINNEST = 2.0
"""Of a box that an edge has cut, at least this many pixels must be left each way."""
MAX_OVERSIZE = 2
"""Bilinear sampling would skip pixels of an image that it makes more times smaller."""


class Tiles(NamedTuple):
    """Where four images lie on a canvas, in its pixels, y before x."""

    joint: tf.Tensor
    """[2] whole pixels within the canvas. At the far corner, the first tile has all the room."""
    corner: tf.Tensor
    """[4, 2] top left of each whole image."""
    size: tf.Tensor
    """[4, 2] of each whole image."""
    window: tf.Tensor
    """[4, 4] box of what may show of each. The canvas and the joint limit it further."""
    is_mirrored: tf.Tensor

    def shown(self, canvas: Size) -> tf.Tensor:
        """[4, 4] boxes of whole pixels, which may be empty."""
        return _clip(tf.round(self.window), quarters(self.joint, canvas))

    def on_whole_pixels(self, images: Sequence[tf.Tensor], canvas: Size) -> "Tiles":
        """With each tile `snapped`."""
        sizes = tf.cast(tf.stack([tf.shape(image)[:2] for image in images]), tf.float32)
        room = _clip(self.window, quarters(self.joint, canvas))
        factors, corner = snapped(sizes, self.size / sizes, self.corner, room)
        return self._replace(corner=corner, size=factors * sizes)


def quarters(joint: tf.Tensor, canvas: Size) -> tf.Tensor:
    """[4, 4]: the box that each tile may fill."""
    is_after = tf.constant(QUARTERS) > 0
    low = tf.where(is_after, joint, 0.0)
    return tf.concat([low, tf.where(is_after, tf.cast(canvas, tf.float32), joint)], 1)


def snapped(
    size: tf.Tensor, factor: tf.Tensor, corner: tf.Tensor, room: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The nearest [..., 2] factors and corner at which whole pixels of an image show in `room`.

    Such a part is painted three times as fast.
    """
    shown = _clip(tf.concat([corner, corner + factor * size], axis=-1), room)
    low, high = tf.split(tf.round(shown), 2, axis=-1)
    start, end = (tf.round((edge - corner) / factor) for edge in tf.split(shown, 2, axis=-1))
    shows = (high > low) & (end > start)
    factors = tf.where(shows, (high - low) / (end - start), factor)
    return factors, tf.where(shows, low - start * factors, corner)


def paint(
    images: Sequence[tf.Tensor],
    tiles: Tiles,
    canvas: Size,
    recolour: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """The uint8 canvas, grey where no tile shows. `recolour` maps uint8 pixels.

    `images` may be the first alone, if the joint leaves the others no room.
    """
    shown = tiles.shown(canvas)
    span = (shown - corners(tiles.corner)) / corners(tiles.size)
    span = tf.where(tiles.is_mirrored[:, None] & [False, True, False, True], 1 - span, span)
    extents = tf.cast(shown[:, 2:] - shown[:, :2], tf.int32)
    margins = tf.cast(tf.abs(shown - quarters(tiles.joint, canvas)), tf.int32) * [1, 3, 1, 3]
    margins = tf.gather(margins, [[0, 2], [1, 3]], axis=1)
    parts = []
    for index, image in enumerate(images):
        extent = extents[index]
        pixels = recolour(_sample(image, span[index], tf.maximum(extent, 1)))
        # Slicing, padding and joining copy whole rows only when width and channels are one axis.
        rows = tf.reshape(pixels, [tf.shape(pixels)[0], -1])[: extent[0], : 3 * extent[1]]
        parts.append(tf.pad(rows, margins[index], constant_values=GREY))
    if len(parts) > 1:
        parts = [tf.concat([tf.concat(parts[:2], 1), tf.concat(parts[2:], 1)], 0)]
    return tf.reshape(parts[0], [canvas[0], canvas[1], 3])


def place_boxes(
    boxes: tf.Tensor, tile: tf.Tensor, tiles: Tiles, canvas: tuple[int, int], least_share: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """[n, 4] boxes of the images that `tile` names, in fractions, as fractions of the canvas.

    Also gives which to keep: those of which more than `least_share` shows.
    """
    boxes = tf.where(tf.gather(tiles.is_mirrored, tile)[:, None], mirror_boxes(boxes), boxes)
    whole = boxes * tf.gather(corners(tiles.size), tile) + tf.gather(corners(tiles.corner), tile)
    left = _clip(whole, tf.gather(tiles.shown(canvas), tile))
    return left / corners(canvas), survives(left, whole, least_share)


def survives(left: tf.Tensor, whole: tf.Tensor, least_share: float) -> tf.Tensor:
    """Whether enough is `left` of each of [n, 4] pixel boxes, once an edge has cut it."""
    is_thick = tf.reduce_min(left[:, 2:] - left[:, :2], axis=1) >= THINNEST
    share = area(left) / area(whole)
    return (share > least_share) & (is_thick | (share > 0.5))


def shrink_to(image: tf.Tensor, most: Size) -> tf.Tensor:
    """A uint8 image with each side that is longer than `most` averaged down to it."""
    size = tf.minimum(tf.shape(image)[:2], most)
    return branches.cond(
        tf.reduce_any(size < tf.shape(image)[:2]),
        lambda: to_uint8(tf.image.resize(image, size, method="area")),
        lambda: image,
    )


def _sample(image: tf.Tensor, span: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The box `span`, in shares of the image, as uint8 of `size`. It is mirrored if reversed."""
    length = corners(tf.shape(image)[:2])
    box = span * length
    ordered = tf.concat([tf.minimum(box[:2], box[2:]), tf.maximum(box[:2], box[2:])], axis=0)
    whole = tf.clip_by_value(tf.round(ordered), 0.0, length)

    def between_pixels() -> tf.Tensor:
        # The op counts from the first pixel's centre to the last one's, and is black beyond them.
        half_step = (box[2:] - box[:2]) / tf.cast(2 * size, tf.float32)
        centres = box + tf.concat([half_step, -half_step], axis=0) - 0.5
        ends = tf.clip_by_value(centres / tf.maximum(length - 1, 1.0), 1e-6, 1 - 1e-6)
        return tf.raw_ops.CropAndResize(
            image=image[None], boxes=[ends], box_ind=[0], crop_size=size
        )

    sampled = branches.cond(
        tf.reduce_all(tf.abs(ordered - whole) < 0.01) & tf.reduce_all(whole[2:] > whole[:2]),
        lambda: tf.image.resize(mirror(cut(image, whole), box[3] < box[1])[None], size),
        between_pixels,
    )
    return to_uint8(tf.squeeze(sampled, 0))


def _clip(boxes: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.minimum(boxes, corners(bounds[..., 2:])), corners(bounds[..., :2]))
