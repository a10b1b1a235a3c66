"""Hue, saturation and brightness in one compiled pass over bytes, where stock ops take seven."""

import tensorflow as tf

CHUNK = 2**15
"""Pixels in one call. Images of every size then share one compilation."""


def recolour_bytes(
    image: tf.Tensor, hue: tf.Tensor, saturation: tf.Tensor, brightness: tf.Tensor
) -> tf.Tensor:
    """Of an [h, w, 3] uint8 image. `hue` is a share of the circle, and the others are gains."""
    length = tf.size(image)
    padded = tf.pad(tf.reshape(image, [-1]), [[0, -length % (3 * CHUNK)]])
    chunks = tf.map_fn(
        lambda pixels: _recoloured(pixels, hue, saturation, brightness),
        tf.reshape(padded, [-1, CHUNK, 3]),
        parallel_iterations=1,
    )
    return tf.ensure_shape(
        tf.reshape(tf.reshape(chunks, [-1])[:length], tf.shape(image)), image.shape
    )


@tf.function(jit_compile=True, autograph=False)
def _recoloured(
    pixels: tf.Tensor, hue: tf.Tensor, saturation: tf.Tensor, brightness: tf.Tensor
) -> tf.Tensor:
    red, green, blue = tf.unstack(tf.cast(pixels, tf.float32), axis=1)
    value = tf.maximum(tf.maximum(red, green), blue)
    chroma = value - tf.minimum(tf.minimum(red, green), blue)
    others = tf.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = tf.where(value == red, green - blue, others) / tf.maximum(chroma, 1.0) + 6 * hue
    chroma = tf.clip_by_value(chroma * saturation, 0.0, value)
    channels = []
    for phase in (5, 3, 1):
        place = sixths + phase - 6 * tf.floor((sixths + phase) / 6)
        channel = value - chroma * tf.clip_by_value(tf.minimum(place, 4 - place), 0.0, 1.0)
        channels.append(tf.cast(tf.clip_by_value(channel * brightness, 0.0, 255.0) + 0.5, tf.uint8))
    return tf.stack(channels, axis=1)
