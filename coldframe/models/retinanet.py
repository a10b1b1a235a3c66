"""RetinaNet (Lin et al. 2017): a backbone, a neck, and a head that all levels share."""

import math
from collections.abc import Mapping
from typing import Any

import keras

from coldframe.configs.models import Backbone, Neck, NormActivation, RetinaNetHead
from coldframe.models import layers

INITIAL_SCORE = 0.01
"""What every anchor scores at first. Any higher, and the background swamps the early loss."""


def build_retinanet(
    *,
    input_size: tuple[int, int],
    backbone: Backbone,
    neck: Neck,
    head: RetinaNetHead,
    norm: NormActivation,
    min_level: int,
    max_level: int,
    num_classes: int,
    anchors_per_cell: int,
) -> keras.Model:
    """From normalised images [B, *input_size, 3] to the outputs of `build_head`.

    Its parts are the models "backbone", "decoder" and "head".
    """
    images = layers.feature_input(3, "images", input_size)
    features = layers.up_to_level(backbone.build(norm), max_level)(images)
    decoder = neck.build(layers.channels_of(features), min_level, max_level, norm)
    pyramid = decoder(features)
    towers = build_head(head, layers.channels_of(pyramid), norm, num_classes, anchors_per_cell)
    return keras.Model(images, towers(pyramid), name="retinanet")


def build_head(
    config: RetinaNetHead,
    channels: Mapping[str, int],
    norm: NormActivation,
    num_classes: int,
    anchors_per_cell: int,
) -> keras.Model:
    """From features by level to "cls_outputs" [B, h, w, A*C] and "box_outputs" [B, h, w, A*4].

    Each output is a dict by level. Along the last axis, the anchor changes slowest.
    """
    inputs = layers.level_inputs(channels)
    prior = math.log(INITIAL_SCORE / (1 - INITIAL_SCORE))
    outputs = {
        "cls_outputs": _tower(inputs, config, norm, "class", anchors_per_cell * num_classes, prior),
        "box_outputs": _tower(inputs, config, norm, "box", anchors_per_cell * 4, 0.0),
    }
    return keras.Model(inputs, outputs, name="head")


def _tower(
    features: Mapping[str, keras.KerasTensor],
    config: RetinaNetHead,
    norm: NormActivation,
    name: str,
    channels: int,
    bias: float,
) -> dict[str, keras.KerasTensor]:
    """Levels share the convolutions but not the normalisation, since their statistics differ."""
    separable = config.use_separable_conv
    features = dict(features)
    for index in range(config.num_convs):
        start = {} if separable else _normal(0.01, "kernel")
        conv = layers.conv(
            config.num_filters, 3, f"{name}{index}_conv", separable=separable, **start
        )
        for level, x in features.items():
            x = layers.batch_norm(norm, f"{name}{index}_level{level}_norm")(conv(x))
            features[level] = layers.activation(norm, f"{name}{index}_level{level}_activation")(x)
    start = _normal(0.03, "depthwise", "pointwise") if separable else _normal(1e-5, "kernel")
    start["bias_initializer"] = keras.initializers.Constant(bias)
    output = layers.conv(channels, 3, f"{name}_output", separable=separable, **start)
    return {level: output(x) for level, x in features.items()}


def _normal(stddev: float, *kernels: str) -> dict[str, Any]:
    return {f"{k}_initializer": keras.initializers.RandomNormal(stddev=stddev) for k in kernels}
