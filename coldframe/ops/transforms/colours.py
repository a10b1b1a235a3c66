"""Changes of colour, and blends of two images."""

import tensorflow as tf

from coldframe.ops.images import to_uint8


def recolour(
    pixels: tf.Tensor,
    hue: tf.Tensor | None = None,
    saturation: tf.Tensor | None = None,
    brightness: tf.Tensor | None = None,
    contrast: tf.Tensor | None = None,
) -> tf.Tensor:
    """Of floats in [0, 255]. `hue` is a share of the circle, and the others are gains."""
    if hue is not None:
        pixels = tf.raw_ops.AdjustHue(images=pixels, delta=hue)
    if saturation is not None:
        pixels = tf.raw_ops.AdjustSaturation(images=pixels, scale=saturation)
    if brightness is not None:
        pixels = tf.minimum(pixels * brightness, 255.0)
    if contrast is not None:
        pixels = tf.raw_ops.AdjustContrastv2(images=pixels, contrast_factor=contrast)
        pixels = tf.clip_by_value(pixels, 0.0, 255.0)
    return pixels


def blend(image: tf.Tensor, other: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """Two uint8 images of one size, with `share` of the first."""
    own, lent = tf.cast(image, tf.float32), tf.cast(other, tf.float32)
    return to_uint8(lent + share * (own - lent))


def even_shares(draws: tf.Tensor) -> tf.Tensor:
    """Shares near a half: the median of [..., 15] uniform draws follows Beta(8, 8)."""
    return tf.sort(draws, axis=-1)[..., 7]
