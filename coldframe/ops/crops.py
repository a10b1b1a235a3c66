"""The crop around one object. Training, evaluation and prediction all take it from here."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.affine import Affine
from coldframe.ops.boxes import centre_and_size, clip_boxes
from coldframe.ops.heatmaps import mix_columns
from coldframe.ops.images import pad_image, to_uint8

Recolour = Callable[[tf.Tensor], tf.Tensor]


class Crop(NamedTuple):
    """A window of an image, scaled to fit the top left of a black canvas."""

    window: tf.Tensor
    """Whole pixels, yxyx. A loose one may pass the image's edge."""
    canvas: tuple[int, int]
    is_mirrored: tf.Tensor
    transform: Affine
    """From the image's pixels to the canvas's."""
    scale: tf.Tensor
    extent: tf.Tensor
    """The height and width on the canvas that are not padding."""
    is_warped: bool = False

    @classmethod
    def around(
        cls,
        box: tf.Tensor,
        image_size: tf.Tensor,
        canvas: tuple[int, int],
        margin: float | None = None,
        is_mirrored: bool | tf.Tensor = False,
    ) -> "Crop":
        """Of a pixel yxyx box: tight, or with a `margin` loose and of the canvas's shape."""
        image_size, target = tf.cast(image_size, tf.float32), tf.constant(canvas, tf.float32)
        box = clip_boxes(box, image_size)
        rounded = tf.round(box)
        if margin is None:
            start = tf.minimum(rounded[:2], image_size - 1.0)
            size = tf.maximum(rounded[2:] - start, 1.0)
        else:
            # Around a whole frame there is nothing to see.
            is_frame = tf.reduce_all(rounded[2:] - rounded[:2] == image_size)
            centre, size = centre_and_size(box)
            size = tf.where(is_frame, 1.0, margin) * tf.reduce_max(size / target) * target
            size = tf.maximum(tf.round(size), 1.0)
            start = tf.round(centre - 0.5 * size)
        scale = tf.reduce_min(target / size)
        (top, left), end = tf.unstack(start), start + size
        per_x, origin = tf.unstack(tf.where(is_mirrored, [-scale, end[1]], [scale, left]))
        transform = Affine.of([scale, 0.0, -scale * top], [0.0, per_x, -per_x * origin])
        window = tf.concat([start, end], axis=0)
        return cls(
            window, canvas, tf.convert_to_tensor(is_mirrored), transform, scale, size * scale
        )

    def jittered(self, radians: tf.Tensor, zoom: tf.Tensor, move: tf.Tensor) -> "Crop":
        """With the scene turned and zoomed about the middle, and moved by a share of the extent."""
        turn = Affine.rotation(radians).then(Affine.scaling(zoom, zoom)).about(0.5 * self.extent)
        transform = self.transform.then(turn).then(
            Affine.translation(*tf.unstack(move * self.extent))
        )
        return self._replace(transform=transform, scale=self.scale * zoom, is_warped=True)

    @property
    def filled(self) -> tf.Tensor:
        """`extent` in whole pixels."""
        return tf.maximum(tf.round(self.extent), 1.0)

    def pixels(self, image: tf.Tensor, recolour: Recolour = tf.identity) -> tf.Tensor:
        """The uint8 canvas. `recolour` is given only the pixels that are needed."""
        render = self._warped if self.is_warped else self._upright
        return pad_image(render(image, recolour), self.canvas)

    def _upright(self, image: tf.Tensor, recolour: Recolour) -> tf.Tensor:
        inside = clip_boxes(self.window, tf.shape(image)[:2])
        part = _surround(recolour(_cut(image, inside)), tf.abs(self.window - inside))
        part = tf.cond(self.is_mirrored, lambda: tf.reverse(part, [1]), lambda: part)[None]
        size = tf.cast(self.filled, tf.int32)
        resized = tf.cond(
            self.scale > 1.0,
            lambda: tf.raw_ops.ResizeBilinear(images=part, size=size, half_pixel_centers=True),
            lambda: tf.raw_ops.ResizeArea(images=part, size=size),
        )
        return to_uint8(resized[0])

    def _warped(self, image: tf.Tensor, recolour: Recolour) -> tf.Tensor:
        image_size = tf.cast(tf.shape(image)[:2], tf.float32)
        seen = self.transform.inverse().boxes(tf.concat([[0.0, 0.0], self.extent], 0)[None])[0]
        start = tf.clip_by_value(tf.floor(seen[:2]) - 1.0, 0.0, image_size - 1.0)
        end = tf.clip_by_value(tf.math.ceil(seen[2:]) + 1.0, start + 1.0, image_size)
        part = _cut(image, tf.concat([start, end], axis=0))
        # Bilinear sampling would skip pixels below half size, so they are averaged first.
        size = tf.math.ceil((end - start) / tf.maximum(tf.floor(1.0 / self.scale), 1.0))
        part = tf.cond(
            self.scale <= 0.5,
            lambda: to_uint8(tf.image.resize(part, tf.cast(size, tf.int32), "area")),
            lambda: part,
        )
        step = (end - start) / size
        to_image = Affine.of([step[0], 0.0, start[0]], [0.0, step[1], start[1]])
        pixels = tf.cast(recolour(part), tf.float32)
        return to_uint8(to_image.then(self.transform).image(pixels, tf.cast(self.filled, tf.int32)))


def mirror_crops(crops: tf.Tensor, widths: tf.Tensor) -> tf.Tensor:
    """Mirrors the first `widths` [B] columns of float crops, so that padding stays on the right."""
    columns = tf.range(crops.shape[2], dtype=tf.float32)
    sources = tf.where(columns < widths[:, None], widths[:, None] - 1.0 - columns, columns)
    return mix_columns(crops, tf.cast(tf.abs(sources[..., None] - columns) < 0.5, crops.dtype))


def _cut(image: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    # Slicing and padding copy whole rows only when width and channels are one axis.
    start, end = tf.unstack(tf.reshape(tf.cast(box, tf.int32), [2, 2]))
    rows = tf.reshape(image, [tf.shape(image)[0], -1])
    part = tf.slice(rows, start * [1, 3], (end - start) * [1, 3])
    return tf.reshape(part, tf.concat([end - start, [3]], axis=0))


def _surround(image: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """Adds black above, to the left, below and to the right."""
    widths = tf.transpose(tf.reshape(tf.cast(sides, tf.int32), [2, 2]) * [1, 3])
    rows = tf.pad(tf.reshape(image, [tf.shape(image)[0], -1]), widths)
    return tf.reshape(rows, [tf.shape(rows)[0], -1, 3])
