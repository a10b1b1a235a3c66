"""Random brightness, saturation, hue and contrast."""

import functools

import tensorflow as tf

from coldframe.ops.images import to_uint8
from coldframe.ops.tuning import branches

BRIGHTNESS, SATURATION, HUE, CONTRAST = range(4)
FAST_ORDER = (BRIGHTNESS, SATURATION)
ORDERS = (
    (BRIGHTNESS, SATURATION, HUE, CONTRAST),
    (SATURATION, BRIGHTNESS, CONTRAST, HUE),
    (CONTRAST, HUE, BRIGHTNESS, SATURATION),
    (HUE, SATURATION, CONTRAST, BRIGHTNESS),
)


def distort_colour(image: tf.Tensor, draws: tf.Tensor, *, fast: bool) -> tf.Tensor:
    """Distorts uint8 [h, w, 3] pixels. `draws` are five in [0, 1): four amounts, and the order."""
    steps = (
        lambda x: x + (2 * draws[BRIGHTNESS] - 1) * (32 / 255),
        lambda x: tf.raw_ops.AdjustSaturation(images=x, scale=0.5 + draws[SATURATION]),
        lambda x: tf.raw_ops.AdjustHue(images=x, delta=(2 * draws[HUE] - 1) * 0.2),
        lambda x: tf.raw_ops.AdjustContrastv2(images=x, contrast_factor=0.5 + draws[CONTRAST]),
    )
    pixels = tf.cast(image, tf.float32) * (1 / 255)

    def in_order(order: tuple[int, ...]) -> tf.Tensor:
        return functools.reduce(lambda x, step: steps[step](x), order, pixels)

    if fast:
        distorted = in_order(FAST_ORDER)
    else:
        orders = [functools.partial(in_order, order) for order in ORDERS]
        distorted = branches.switch(tf.cast(draws[4] * len(ORDERS), tf.int32), orders)
    return to_uint8(tf.clip_by_value(distorted, 0.0, 1.0) * 255.0)
