"""Scaling, cropping and normalising images, and mapping boxes the same way."""

from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.boxes import clip_boxes, corners
from coldframe.ops.tuning import branches
from coldframe.records.pixels import BYTES, IMAGENET, Normalisation


class ImageInfo(NamedTuple):
    """How an image became a model's input: input = original * scale - offset. All are y, x.

    Stacked, this is the [4, 2] label `image_info`.
    """

    original: tf.Tensor
    output: tf.Tensor
    scale: tf.Tensor
    offset: tf.Tensor

    @classmethod
    def of(cls, image_info: tf.Tensor) -> "ImageInfo":
        """From a [..., 4, 2] label."""
        return cls(*tf.unstack(image_info, 4, axis=-2))

    @classmethod
    def fit(
        cls,
        original: tf.Tensor,
        output: tuple[int, int],
        zoom: float | tf.Tensor = 1.0,
        position: float | tf.Tensor = 0.0,
    ) -> "ImageInfo":
        """Fits an image into `zoom` times `output`, and crops at `position` in [0, 1) per axis."""
        original, size = tf.cast(original, tf.float32), tf.constant(output, tf.float32)
        factor = tf.reduce_min(tf.round(zoom * size) / original)
        resized = tf.maximum(tf.round(original * factor), 1.0)
        offset = tf.floor(position * tf.maximum(resized - size, 0.0))
        return cls(original, size, resized / original, offset)

    def finished(self) -> "ImageInfo":
        """For the image that this one has made, to which nothing is left to do."""
        return ImageInfo(self.extent, self.output, tf.ones([2]), tf.zeros([2]))

    @property
    def resized(self) -> tf.Tensor:
        return tf.round(self.original * self.scale)

    @property
    def extent(self) -> tf.Tensor:
        """The size of the part of the input that holds pixels rather than padding."""
        return tf.minimum(self.resized - self.offset, self.output)

    def to_input(self, boxes: tf.Tensor) -> tf.Tensor:
        """[..., M, 4] boxes in original pixels, in the input's pixels and clipped to it."""
        moved = boxes * corners(self.scale)[..., None, :] - corners(self.offset)[..., None, :]
        return clip_boxes(moved, self.output[..., None, :])

    def to_original(self, boxes: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_input`, clipped to the original image."""
        moved = (boxes + corners(self.offset)[..., None, :]) / corners(self.scale)[..., None, :]
        return clip_boxes(moved, self.original[..., None, :])


def resize_and_crop(image: tf.Tensor, info: ImageInfo) -> tf.Tensor:
    """The float32 pixels that `info` selects, unpadded. Bilinear, with half-pixel centres."""
    if image.shape.is_fully_defined():  # As in TFLite and ONNX, which resize only floats.
        image = tf.cast(image, tf.float32)
    resized = tf.image.resize(image, tf.cast(info.resized, tf.int32))
    return cut(resized, tf.concat([info.offset, info.offset + info.extent], axis=0))


def pad_image(image: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """Adds zeros below and to the right of an [h, w, 3] image."""
    if image.shape[:2] == size:
        return image
    rows = tf.reshape(image, [tf.shape(image)[0], -1])
    missing = [size[0], 3 * size[1]] - tf.shape(rows)
    return tf.reshape(tf.pad(rows, missing[:, None] * [0, 1]), [*size, 3])


def cut(image: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    """The part of an [h, w, 3] image within a yxyx box of whole pixels."""
    # Slicing and padding copy whole rows only when width and channels are one axis.
    start, end = tf.unstack(tf.reshape(tf.cast(box, tf.int32), [2, 2]))
    rows = tf.reshape(image, [tf.shape(image)[0], -1])
    part = tf.slice(rows, start * [1, 3], (end - start) * [1, 3])
    return tf.reshape(part, tf.concat([end - start, [3]], axis=0))


def mirror(image: tf.Tensor, is_mirrored: bool | tf.Tensor) -> tf.Tensor:
    return branches.cond(is_mirrored, lambda: tf.reverse(image, [1]), lambda: image)


def surround(image: tf.Tensor, sides: tf.Tensor, fill: int = 0) -> tf.Tensor:
    """Adds `fill` above, to the left, below and to the right."""
    widths = tf.transpose(tf.reshape(tf.cast(sides, tf.int32), [2, 2]) * [1, 3])
    rows = tf.pad(tf.reshape(image, tf.shape(image)[:2] * [1, 3]), widths, constant_values=fill)
    return tf.reshape(rows, [tf.shape(rows)[0], -1, 3])


def to_uint8(pixels: tf.Tensor) -> tf.Tensor:
    """Rounds pixels that lie in [0, 255]."""
    return tf.cast(pixels + 0.5, tf.uint8)


def normalise(
    images: tf.Tensor,
    extent: tf.Tensor | None = None,
    *,
    to: Normalisation = IMAGENET,
    source: Normalisation = BYTES,
) -> tf.Tensor:
    """[..., H, W, 3] pixels as float32 in the range `to`. By default they come in [0, 255].

    Beyond the [..., 2] `extent` the result is zero, as if padding had come after normalising.
    """
    if to == source and extent is None:
        return tf.cast(images, tf.float32)
    leading = [-1] * (images.shape.rank - 3)
    height, width = (images.shape[axis] or tf.shape(images)[axis] for axis in (-3, -2))
    channels = list(zip(*source, *to, strict=True))
    scale = tf.tile([old_std / std for _, old_std, _, std in channels], [width])
    shift = tf.tile([(mean - old_mean) / std for old_mean, _, mean, std in channels], [width])
    # Broadcasting along rows is several times faster than along an axis of three.
    rows = tf.cast(tf.reshape(images, [*leading, height, 3 * width]), tf.float32) * scale - shift
    if extent is not None:
        inside_y = tf.range(height, dtype=tf.float32)[:, None] < extent[..., 0, None, None]
        inside_x = tf.range(3 * width, dtype=tf.float32) < 3 * extent[..., 1, None, None]
        rows = rows * tf.cast(inside_y, tf.float32) * tf.cast(inside_x, tf.float32)
    return tf.reshape(rows, [*leading, height, width, 3])


def denormalise(images: tf.Tensor, source: Normalisation = IMAGENET) -> tf.Tensor:
    """The uint8 pixels that `normalise` was given."""
    return to_uint8(tf.clip_by_value(normalise(images, to=BYTES, source=source), 0.0, 255.0))
