"""The crop around one object. Training, evaluation and prediction all take it from here."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.affine import Affine
from coldframe.ops.boxes import centre_and_size, clip_boxes, corners
from coldframe.ops.images import cut, mirror, pad_image, surround, to_uint8
from coldframe.ops.tuning import branches
from coldframe.tasks.keypoints.heatmaps import mix_columns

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
        is_mirrored = tf.convert_to_tensor(is_mirrored)
        return cls(window, canvas, is_mirrored, transform, scale, size * scale)

    def jittered(self, radians: tf.Tensor, zoom: tf.Tensor, move: tf.Tensor) -> "Crop":
        """With the scene turned and zoomed about the middle, and moved by a share of the extent."""
        turn = Affine.rotation(radians).then(Affine.scaling(zoom, zoom)).about(0.5 * self.extent)
        shift = Affine.translation(*tf.unstack(move * self.extent))
        transform = self.transform.then(turn).then(shift)
        return self._replace(transform=transform, scale=self.scale * zoom, is_warped=True)

    def within(self, origin: tf.Tensor) -> "Crop":
        """The same crop, of a part of the image that starts at `origin` and covers `source`."""
        transform = Affine.translation(*tf.unstack(origin, 2)).then(self.transform)
        return self._replace(window=self.window - corners(origin), transform=transform)

    @property
    def filled(self) -> tf.Tensor:
        """`extent` in whole pixels."""
        return tf.maximum(tf.round(self.extent), 1.0)

    @property
    def source(self) -> tf.Tensor:
        """The box of whole pixels that `pixels` reads. It may pass the image's edge."""
        if not self.is_warped:
            return self.window
        seen = self.transform.inverse().boxes(tf.concat([[0.0, 0.0], self.extent], 0)[None])[0]
        return tf.concat([tf.floor(seen[:2]) - 1.0, tf.math.ceil(seen[2:]) + 1.0], axis=0)

    def pixels(self, image: tf.Tensor, recolour: Recolour = tf.identity) -> tf.Tensor:
        """The uint8 canvas. `recolour` is given only the pixels that are needed."""
        render = self._warped if self.is_warped else self._upright
        return pad_image(render(image, recolour), self.canvas)

    def _upright(self, image: tf.Tensor, recolour: Recolour) -> tf.Tensor:
        inside = clip_boxes(self.window, tf.shape(image)[:2])
        part, sides = cut(image, inside), tf.abs(self.window - inside)
        size = tf.cast(self.filled, tf.int32)

        def resized(pixels: tf.Tensor, enlarges: bool | tf.Tensor) -> tf.Tensor:
            given = {"images": mirror(pixels, self.is_mirrored)[None], "size": size}
            result = branches.cond(
                enlarges,
                lambda: tf.raw_ops.ResizeBilinear(**given, half_pixel_centers=True),
                lambda: tf.raw_ops.ResizeArea(**given),
            )
            return to_uint8(tf.squeeze(result, 0))

        def recoloured_first() -> tf.Tensor:
            return resized(surround(recolour(part), sides), self.scale > 1.0)

        if recolour is tf.identity:
            return recoloured_first()
        # Colours change where there are fewer pixels, unless that would tint the black surround.
        return branches.cond(
            (self.scale > 1.0) | tf.reduce_any(sides > 0),
            recoloured_first,
            lambda: recolour(resized(part, False)),
        )

    def _warped(self, image: tf.Tensor, recolour: Recolour) -> tf.Tensor:
        image_size = tf.cast(tf.shape(image)[:2], tf.float32)
        source = self.source
        start = tf.clip_by_value(source[:2], 0.0, image_size - 1.0)
        end = tf.clip_by_value(source[2:], start + 1.0, image_size)
        part = cut(image, tf.concat([start, end], axis=0))
        # Bilinear sampling would skip pixels below half size, so they are averaged first.
        size = tf.math.ceil((end - start) / tf.maximum(tf.floor(1.0 / self.scale), 1.0))
        part = branches.cond(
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
