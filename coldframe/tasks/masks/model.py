"""The mask head. Prototypes follow YOLACT (Bolya et al. 2019), and the rough shape CenterMask."""

from typing import Any

import keras
import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.models import layers
from coldframe.models.upsampling import Upsample
from coldframe.ops import bilinear
from coldframe.tasks.detector.model import Levels, build_head, build_pyramid
from coldframe.tasks.masks.config import MaskHead, MaskModel


def build_mask_model(config: MaskModel, num_classes: int) -> keras.Model:
    """The detector's outputs, "mixes" by level, and "prototypes" [B, h, w, K]."""
    own, norm, finest = config.mask_head, config.norm_activation, settled(config.min_level)
    images, features, pyramid = build_pyramid(config, own.level)
    # The backbone's own finer levels sharpen the edges.
    finer = {f"detail{n}": features[str(n)] for n in range(own.level, finest) if str(n) in features}
    details = layers.level_inputs(layers.channels_of(finer))

    def lateral(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
        return layers.conv(own.num_filters, 1, f"{name}_conv", use_bias=False)(x)

    def mask_outputs(towers: list[Levels]) -> dict[str, Any]:
        x = lateral(towers[0][str(finest)], "mask_lateral")
        for level in range(finest - 1, own.level - 1, -1):
            x = Upsample(name=f"mask_upsample{level}")(x)
            if (name := f"detail{level}") in details:
                x = keras.layers.Add(name=f"mask_add{level}")(
                    [x, lateral(details[name], f"mask_{name}")]
                )
        x = layers.norm_and_activation(x, "mask_lateral", norm)
        for index in range(own.num_convs):
            x = layers.conv_unit(x, own.num_filters, 3, f"mask{index}", norm)
        start = keras.initializers.RandomNormal(stddev=0.01)
        width = own.num_prototypes + own.shape_size**2
        mix = layers.conv(width, 1, "mixes_output", kernel_initializer=start)
        both = {
            level: keras.layers.Concatenate(name=f"mixes_join{level}")(
                [t[level] for t in towers[1:]]
            )
            for level in towers[0]
        }
        prototypes = layers.conv(own.num_prototypes, 1, "prototypes_output")(x)
        return {"mixes": {level: mix(x) for level, x in both.items()}, "prototypes": prototypes}

    channels = layers.channels_of(pyramid)
    head = build_head(config.head, channels, norm, num_classes, mask_outputs, details)
    return keras.Model(images, head(pyramid | finer), name="detector")


def mask_logits(
    prototypes: tf.Tensor, mixes: tf.Tensor, boxes: tf.Tensor, config: MaskHead, side: int
) -> tf.Tensor:
    """[B, K, side, side] over each of [B, K, 4] pixel `boxes`, from the [B, K, .] of its cell."""
    (height, width, depth), count, rough = prototypes.shape[1:], mixes.shape[1], config.shape_size
    shares, shapes = tf.split(mixes, [depth, rough**2], axis=2)
    pixels = tf.reshape(tf.cast(prototypes, tf.float32), [-1, height * width, depth])
    whole = tf.reshape(tf.matmul(shares, pixels, transpose_b=True), [-1, height, width])
    top, left, bottom, right = tf.unstack(tf.reshape(boxes, [-1, 4]) / 2**config.level, 4, axis=1)
    rows = bilinear.weights(top, bottom, side, height) @ whole
    logits = tf.matmul(rows, bilinear.weights(left, right, side, width), transpose_b=True)
    logits += bilinear.resize_planes(tf.reshape(shapes, [-1, rough, rough]), (side, side))
    return tf.reshape(logits, [-1, count, side, side])
