"""Changes of colour, and blends of two images."""

import tensorflow as tf

from coldframe.ops.images import to_uint8


def with_contrast(image: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
    """A uint8 image, with each channel spread about its mean."""
    pixels = tf.raw_ops.AdjustContrastv2(images=tf.cast(image, tf.float32), contrast_factor=gain)
    return to_uint8(tf.clip_by_value(pixels, 0.0, 255.0))


def blend(image: tf.Tensor, other: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """Two uint8 images of one size, with `share` of the first."""
    own, lent = tf.cast(image, tf.float32), tf.cast(other, tf.float32)
    return to_uint8(lent + share * (own - lent))


def even_shares(draws: tf.Tensor) -> tf.Tensor:
    """Shares near a half: the median of [..., 15] uniform draws follows Beta(8, 8)."""
    return tf.sort(draws, axis=-1)[..., 7]
