"""Fits a whole image to an input, by padding it on both sides or by stretching it."""

from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.ops.images import ImageInfo, surround, to_uint8
from coldframe.ops.tuning import branches

GREY = 114


def letterbox(
    image: tf.Tensor, size: tuple[int, int], *, pad: bool = True
) -> tuple[tf.Tensor, ImageInfo]:
    """Float pixels of `size`, padded equally with grey. Area resampling shrinks; bilinear enlarges.

    For an image of static size, all ops are ones that TFLite and ONNX have.
    """
    original = _size_of(image)
    margin = _shortfall(original, size) // 2 * int(pad)
    padded = _pad(image, margin, margin, GREY) if pad else image
    return resample(padded, size), _info(original, size, margin, margin)


def letterbox_bytes(image: tf.Tensor, size: tuple[int, int]) -> tuple[tf.Tensor, ImageInfo]:
    """`letterbox` to within a pixel, in uint8. An image that fits already is only padded."""
    info = ImageInfo.fit(tf.shape(image)[:2], size)
    wanted = tf.cast(info.resized, tf.int32)
    ways = [
        lambda: image,
        lambda: to_uint8(tf.image.resize(image, wanted)),
        lambda: to_uint8(tf.minimum(tf.image.resize(image, wanted, "area"), 255.0)),
    ]
    growth = tf.reduce_sum(info.resized - info.original)
    fitted = branches.switch(tf.where(growth == 0, 0, tf.where(growth > 0, 1, 2)), ways)
    missing = info.output - info.resized
    before = missing // 2
    return surround(fitted, tf.concat([before, missing - before], 0), GREY), info._replace(
        offset=-before
    )


def letterbox_black(image: tf.Tensor, size: tuple[int, int]) -> tuple[tf.Tensor, ImageInfo]:
    """As `letterbox`, with black padding whose odd pixel comes last, and always bilinear."""
    original = _size_of(image)
    missing = _shortfall(original, size)
    before, after = missing // 2, missing - missing // 2
    pixels = tf.image.resize(_pad(image, before, after, 0), size)
    return pixels, _info(original, size, before, after)


def _size_of(image: tf.Tensor) -> Any:
    """In NumPy if it is static, so that all that follows from it is static too."""
    return np.array(image.shape[:2]) if image.shape.is_fully_defined() else tf.shape(image)[:2]


def _shortfall(original: Any, size: tuple[int, int]) -> Any:
    """The rows and columns that `original` lacks, to have the shape of `size`."""
    missing = original[::-1] * size // size[::-1] - original
    return (missing + abs(missing)) // 2


def _pad(image: tf.Tensor, before: Any, after: Any, fill: int) -> tf.Tensor:
    if isinstance(before, np.ndarray):
        if not after.any():
            return image
        image = tf.cast(image, tf.float32)  # Not every runtime pads bytes.
    widths = [[before[0], after[0]], [before[1], after[1]], [0, 0]]
    return tf.pad(image, widths, constant_values=fill)


def _info(original: Any, size: tuple[int, int], before: Any, after: Any) -> ImageInfo:
    original, before, after = (tf.cast(value, tf.float32) for value in (original, before, after))
    output = tf.constant(size, tf.float32)
    scale = output / (original + before + after)
    return ImageInfo(original, output, scale, -before * scale)


def resample(image: tf.Tensor, size: Any) -> tf.Tensor:
    """Float pixels of `size`, which for an image of static size is a tuple."""
    if not image.shape.is_fully_defined():
        smaller = tf.image.resize(image, tf.minimum(tf.shape(image)[:2], size), method="area")
        return tf.image.resize(smaller, size)
    pixels = tf.cast(image, tf.float32)
    for axis, wanted in enumerate(size):
        if pixels.shape[axis] > wanted:
            pixels = _shrink(pixels, axis, wanted)
    return pixels if pixels.shape[:2] == size else tf.image.resize(pixels, size)


def _shrink(pixels: tf.Tensor, axis: int, wanted: int) -> tf.Tensor:
    """Area resampling along one axis, as a weighted sum of the few pixels under each output."""
    length = pixels.shape[axis]
    # In float32, as TensorFlow has them. Exact ones would round some pixels the other way.
    edges = np.arange(wanted + 1, dtype=np.float32) * np.float32(length / wanted)
    parts = []
    for step in range(-(-length // wanted) + 1):
        source = np.floor(edges[:-1]) + step
        covered = (np.minimum(source + 1, edges[1:]) - np.maximum(source, edges[:-1])).clip(0)
        weights = (covered * wanted / length).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        if weights.any():
            taken = tf.gather(pixels, source.clip(max=length - 1).astype(np.int32), axis=axis)
            parts.append(taken * weights)
    return sum(parts[1:], parts[0])
