"""Mirroring, resizing and cropping a batch in the training step, from canvases of a fixed size."""

import tensorflow as tf

from coldframe.ops import images
from coldframe.ops.images import ImageInfo
from coldframe.ops.tuning import devices


def to_inputs(canvases: tf.Tensor, info: ImageInfo, is_mirrored: tf.Tensor) -> tf.Tensor:
    """Normalised inputs, from [B, H, W, 3] uint8 canvases with an image at the top left of each.

    `info` tells how each image becomes its input, which has the canvas's shape.
    """
    return (one_by_one if devices.is_plain_cpu() else all_at_once)(canvases, info, is_mirrored)


@tf.function(jit_compile=True, autograph=False)
def all_at_once(canvases: tf.Tensor, info: ImageInfo, is_mirrored: tf.Tensor) -> tf.Tensor:
    """With static shapes. On a CPU, XLA's gathers are no faster, and in 2.20 much slower."""
    pixels = canvases
    for axis in (1, 2):
        original, _, scale, offset = (values[:, axis - 1, None] for values in info)
        places = (tf.range(canvases.shape[axis], dtype=tf.float32) + offset + 0.5) / scale - 0.5
        places = tf.clip_by_value(places, 0.0, original - 1.0)
        if axis == 2:
            places = tf.where(is_mirrored[:, None], original - 1.0 - places, places)
        below, above = (
            tf.cast(tf.gather(pixels, tf.cast(at, tf.int32), axis=axis, batch_dims=1), tf.float32)
            for at in (tf.floor(places), tf.math.ceil(places))
        )
        share = tf.expand_dims(places - tf.floor(places), 3 - axis)[..., None]
        pixels = below + (above - below) * share
    return images.normalise(pixels, info.extent)


def one_by_one(canvases: tf.Tensor, info: ImageInfo, is_mirrored: tf.Tensor) -> tf.Tensor:
    def resample(row: tuple[tf.Tensor, ImageInfo, tf.Tensor]) -> tf.Tensor:
        canvas, own, mirrors = row
        image = images.mirror(images.cut(canvas, tf.pad(own.original, [[2, 0]])), mirrors)
        padded = images.pad_image(images.resize_and_crop(image, own), canvases.shape[1:3])
        return _normalise(padded, own.extent)

    rows = (canvases, info, is_mirrored)
    return tf.map_fn(resample, rows, fn_output_signature=tf.float32, parallel_iterations=2)


_normalise = tf.function(images.normalise, jit_compile=True, autograph=False)
