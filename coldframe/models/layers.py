"""The few layers that networks are put together from."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from coldframe.configs.models import NormActivation
from coldframe.models.batch_norm import BatchNorm
from coldframe.models.convolutions import Conv2D, SeparableConv2D


def feature_input(
    channels: int, name: str, size: tuple[int | None, int | None] = (None, None)
) -> keras.KerasTensor:
    """A [B, H, W, channels] input in the compute dtype, so nested models join without casts."""
    dtype = keras.config.dtype_policy().compute_dtype
    return keras.Input((*size, channels), dtype=dtype, name=name)


def level_inputs(channels: Mapping[str, int]) -> dict[str, keras.KerasTensor]:
    return {level: feature_input(count, level) for level, count in channels.items()}


def channels_of(features: Mapping[str, keras.KerasTensor]) -> dict[str, int]:
    return {level: feature.shape[-1] for level, feature in features.items()}


def conv(
    filters: int, size: int, name: str, *, separable: bool = False, **options: Any
) -> keras.Layer:
    """A convolution, padded "same" unless `options` say otherwise."""
    options.setdefault("padding", "same")
    if separable:
        return SeparableConv2D(filters, size, name=name, **options)
    options.setdefault("kernel_initializer", keras.initializers.VarianceScaling())
    return Conv2D(filters, size, name=name, **options)


def batch_norm(norm: NormActivation, name: str, *, trainable: bool = True) -> BatchNorm:
    return BatchNorm(
        momentum=norm.norm_momentum,
        epsilon=norm.norm_epsilon,
        synchronized=norm.use_sync_bn,
        trainable=trainable,
        name=name,
    )


def activation(norm: NormActivation, name: str) -> keras.Layer:
    if norm.activation == "leaky":
        return keras.layers.LeakyReLU(0.1, name=name)
    function = _mish if norm.activation == "mish" else norm.activation
    return keras.layers.Activation(function, name=name)


def norm_and_activation(x: keras.KerasTensor, name: str, norm: NormActivation) -> keras.KerasTensor:
    return activation(norm, f"{name}_activation")(batch_norm(norm, f"{name}_norm")(x))


def conv_unit(
    x: keras.KerasTensor, filters: int, size: int, name: str, norm: NormActivation, **options: Any
) -> keras.KerasTensor:
    """The layers NAME_conv, NAME_norm and NAME_activation."""
    x = conv(filters, size, f"{name}_conv", use_bias=False, **options)(x)
    return norm_and_activation(x, name, norm)


def _mish(x: tf.Tensor) -> tf.Tensor:
    """x tanh(softplus(x)). Spelt that way, oneDNN fuses it with batch norm and then fails."""
    power = tf.exp(tf.minimum(x, 5.0 if x.dtype == tf.float16 else 20.0))
    rise = power * (power + 2)
    return x * (rise / (rise + 2))


def up_to_level(backbone: keras.Model, max_level: int, min_level: int = 0) -> keras.Model:
    """Drops the layers that serve only other levels, whose weights would never get a gradient.

    The result's `finer` holds the outputs below `min_level`, up to which it can still be frozen.
    """
    if not isinstance(backbone, keras.Function):
        return backbone
    kept = {n: x for n, x in backbone.output.items() if min_level <= int(n) <= max_level}
    if len(kept) in (0, len(backbone.output)):
        return backbone
    trimmed = keras.Model(backbone.input, kept, name=backbone.name)
    trimmed.finer = {n: x for n, x in backbone.output.items() if int(n) < min_level}
    return trimmed
