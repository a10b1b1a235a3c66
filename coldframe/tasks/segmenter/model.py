"""The segmenter's network, with DeepLab's neck and fusion (Chen et al. 2018)."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from coldframe.configs.models import NormActivation
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.models.upsampling import Upsample
from coldframe.ops.bilinear import resize_features
from coldframe.tasks.segmenter.config import ASPP, Identity, SegmenterHead, SegmenterModel

Levels = Mapping[str, keras.KerasTensor]


def build_segmenter(config: SegmenterModel, num_classes: int) -> keras.Model:
    """From normalised images of any size to [B, h, w, C] logits that span them."""
    images, norm, head = layers.feature_input(3, "images"), config.norm_activation, config.head
    is_fpn, fuses = config.decoder.type == "fpn", head.feature_fusion == "deeplabv3plus"
    last = config.max_level if is_fpn else getattr(config.decoder.get(), "level", 9)
    features = layers.up_to_level(config.backbone.build(norm), last)(images)
    neck = config.decoder.build(layers.channels_of(features), config.min_level, last, norm)
    levels = neck(features) if neck else features
    _level(levels, head.level, "head.level")
    taken = (
        dict(levels)
        if head.feature_fusion == "pyramid_fusion"
        else {str(head.level): levels[str(head.level)]}
    )
    taken |= {"low": _level(features, head.low_level, "head.low_level")} if fuses else {}
    logits = build_head(head, layers.channels_of(taken), norm, num_classes)(taken)
    return keras.Model(images, logits, name="segmenter")


def build_identity(config: Identity, *_: Any) -> None:
    return None


def build_aspp(
    config: ASPP, channels: Mapping[str, int], min_level: int, max_level: int, norm: NormActivation
) -> keras.Model:
    inputs, width = layers.level_inputs(channels), config.num_filters
    x = _level(inputs, config.level, "decoder.aspp.level")
    views = [layers.conv_unit(x, width, 1, "branch0", norm)]
    for index, rate in enumerate(config.dilation_rates, 1):
        views.append(layers.conv_unit(x, width, 3, f"branch{index}", norm, dilation_rate=rate))
    mean = keras.layers.GlobalAveragePooling2D(keepdims=True, name="mean")(x)
    views.append(_ResizeLike(name="spread")(layers.conv_unit(mean, width, 1, "pooled", norm), x))
    x = layers.conv_unit(keras.layers.Concatenate(name="join")(views), width, 1, "projection", norm)
    x = keras.layers.Dropout(config.dropout_rate, name="dropout")(x)
    return keras.Model(inputs, {str(config.level): x}, name="decoder")


def build_head(
    config: SegmenterHead, channels: Mapping[str, int], norm: NormActivation, num_classes: int
) -> keras.Model:
    inputs = layers.level_inputs(channels)
    # As a description, so that each layer draws with a seed of its own.
    start: Any = {"kernel_initializer": {"class_name": "RandomNormal", "config": {"stddev": 0.01}}}
    x = inputs[str(config.level)]
    if config.feature_fusion == "deeplabv3plus":
        low = layers.conv_unit(
            inputs["low"], config.low_level_num_filters, 1, "fusion", norm, **start
        )
        x = keras.layers.Concatenate(name="join")([_ResizeLike(name="enlarge")(x, low), low])
    elif len(inputs) > 1:
        resized = [_ResizeLike(name=f"resize{level}")(y, x) for level, y in inputs.items()]
        x = keras.layers.Add(name="add")(resized)
    for index in range(config.num_convs):
        x = layers.conv_unit(x, config.num_filters, 3, f"step{index}", norm, **start)
    for index in range(config.upsample_factor.bit_length() - 1):
        x = Upsample(name=f"upsample{index}")(x)
    logits = layers.conv(num_classes, config.prediction_kernel_size, "output", **start)(x)
    return keras.Model(inputs, logits, name="head")


def _level(levels: Levels, level: int, key: str) -> keras.KerasTensor:
    if str(level) not in levels:
        raise ConfigError(f"task.model.{key} is {level}. Choose one of {', '.join(levels)}.")
    return levels[str(level)]


class _ResizeLike(keras.Layer):
    """Bilinearly, to the height and width of the second input."""

    def call(self, x: tf.Tensor, like: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        size = like.shape[1], like.shape[2]
        if x.shape[1:3] == size:
            return x
        return resize_features(x, size) if training else tf.cast(tf.image.resize(x, size), x.dtype)

    def compute_output_shape(self, x_shape: Any, like_shape: Any) -> Any:
        return *like_shape[:3], x_shape[3]
