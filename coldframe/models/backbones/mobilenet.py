"""MobileNetV2 (Sandler et al. 2018)."""

import dataclasses

import keras

from coldframe.configs.models import MobileNet, NormActivation
from coldframe.models import layers

# The output channels of each block. The first block of levels 2 to 5 has stride 2.
CHANNELS_BY_LEVEL = {
    1: [16],
    2: [24, 24],
    3: [32, 32, 32],
    4: [64, 64, 64, 64, 96, 96, 96],
    5: [160, 160, 160, 320],
}
EXPANSION = 6


def build_mobilenet(config: MobileNet, norm: NormActivation, *, top: bool = False) -> keras.Model:
    """From normalised images [B, H, W, 3] to features at levels "2" to "5".

    With `top`, level 5 ends in the wide convolution that only classifiers use.
    """
    norm = dataclasses.replace(norm, activation="relu6")
    images = layers.feature_input(3, "images")
    x = layers.conv(_scaled(32, config), 3, "stem_conv", strides=2, use_bias=False)(images)
    x = _norm_activation(x, norm, "stem")
    features = {}
    for level, blocks in CHANNELS_BY_LEVEL.items():
        for index, channels in enumerate(blocks):
            x = _block(x, _scaled(channels, config), level, index, norm)
        if level > 1:
            features[str(level)] = x
    if top:
        x = layers.conv(max(_scaled(1280, config), 1280), 1, "top_conv", use_bias=False)(x)
        features["5"] = _norm_activation(x, norm, "top")
    return keras.Model(images, features, name="backbone")


def _block(
    inputs: keras.KerasTensor, channels: int, level: int, index: int, norm: NormActivation
) -> keras.KerasTensor:
    name = f"level{level}_block{index}"
    stride = 2 if index == 0 and level > 1 else 1
    x = inputs
    if level > 1:
        x = layers.conv(EXPANSION * x.shape[-1], 1, f"{name}_expand_conv", use_bias=False)(x)
        x = _norm_activation(x, norm, f"{name}_expand")
    x = keras.layers.DepthwiseConv2D(
        3,
        strides=stride,
        padding="same",
        use_bias=False,
        depthwise_initializer=keras.initializers.VarianceScaling(),
        name=f"{name}_depthwise_conv",
    )(x)
    x = _norm_activation(x, norm, f"{name}_depthwise")
    x = layers.conv(channels, 1, f"{name}_project_conv", use_bias=False)(x)
    x = layers.batch_norm(norm, f"{name}_project_norm")(x)
    if stride == 1 and inputs.shape[-1] == channels:
        x = keras.layers.Add(name=f"{name}_add")([x, inputs])
    return x


def _norm_activation(x: keras.KerasTensor, norm: NormActivation, name: str) -> keras.KerasTensor:
    x = layers.batch_norm(norm, f"{name}_norm")(x)
    return layers.activation(norm, f"{name}_activation")(x)


def _scaled(channels: int, config: MobileNet) -> int:
    """The nearest multiple of 8 to the scaled channels, or the next if that loses over a tenth."""
    exact = channels * config.filter_size_scale
    rounded = int(exact / 8 + 0.5) * 8
    return rounded + 8 if rounded < 0.9 * exact else rounded
