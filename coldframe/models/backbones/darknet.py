"""Darknet-53 (Redmon and Farhadi 2018) and its cross-stage forms (Bochkovskiy et al. 2020)."""

from collections.abc import Iterator
from typing import TypeAlias

import keras

from coldframe.configs.darknet import Darknet
from coldframe.configs.models import NormActivation
from coldframe.models import layers

BLOCKS_BY_LEVEL = (1, 2, 8, 8, 4)
Features: TypeAlias = keras.KerasTensor


def small_uniform() -> keras.Initializer:
    """Within ±1/sqrt(inputs), the scale that the recipes' learning rates assume."""
    return keras.initializers.VarianceScaling(1 / 3, distribution="uniform")


class Convs:
    """Adds convolutions with batch norm and activation, numbered under one name."""

    def __init__(self, norm: NormActivation, name: str) -> None:
        self._norm, self._name, self._count = norm, name, 0

    def __call__(self, x: Features, filters: int, size: int, strides: int = 1) -> Features:
        self._count += 1
        name = f"{self._name}_step{self._count}"
        options = {"strides": strides, "use_bias": False, "kernel_initializer": small_uniform()}
        x = layers.conv(filters, size, f"{name}_conv", separable=False, **options)(x)
        x = layers.batch_norm(self._norm, f"{name}_norm")(x)
        return layers.activation(self._norm, f"{name}_activation")(x)


def join(*features: Features) -> Features:
    return keras.layers.Concatenate()(list(features))


def build_darknet(config: Darknet, norm: NormActivation) -> keras.Model:
    """From images [B, H, W, 3] to features at `min_level` ... `max_level`."""
    images = layers.feature_input(3, "images")
    stages = _tiny_stages if config.model_id == "cspdarknettiny" else _stages
    wanted = range(config.min_level, config.max_level + 1)
    features = {str(level): x for level, x in stages(images, config, norm) if level in wanted}
    return keras.Model(images, features, name="backbone")


def _width(config: Darknet, level: int) -> int:
    return max(int(16 * 2**level * config.width_scale), 1) * 2


def _stages(x: Features, config: Darknet, norm: NormActivation) -> Iterator[tuple[int, Features]]:
    x = Convs(norm, "stem")(x, _width(config, 0), 3)
    for level, blocks in enumerate(BLOCKS_BY_LEVEL[: config.max_level], start=1):
        conv, width = Convs(norm, f"level{level}"), _width(config, level)
        x = conv(x, width, 3, strides=2)
        is_altered = config.model_id == "altered_cspdarknet53" and level == 1
        is_split = config.model_id != "darknet53" and not is_altered
        inner = width // 2 if is_split and level > 1 else width
        if is_split:
            bypass, x = conv(x, inner, 1), conv(x, inner, 1)
        for _ in range(max(int(blocks * config.depth_scale), 1)):
            x = keras.layers.Add()([x, conv(conv(x, width // 2, 1), inner, 3)])
        if is_split:
            x = conv(join(conv(x, inner, 1), bypass), width, 1)
        yield level, x


def _tiny_stages(
    x: Features, config: Darknet, norm: NormActivation
) -> Iterator[tuple[int, Features]]:
    stem = Convs(norm, "stem")
    x = stem(stem(x, _width(config, 0), 3, strides=2), _width(config, 1), 3, strides=2)
    for level in (2, 3, 4):
        conv, width = Convs(norm, f"level{level}"), _width(config, level - 1)
        whole = conv(x, width, 3)
        first = conv(whole[..., width // 2 :], width // 2, 3)
        mixed = conv(join(conv(first, width // 2, 3), first), width, 1)
        yield level, mixed
        x = keras.layers.MaxPooling2D(2, padding="same")(join(whole, mixed))
    yield 5, Convs(norm, "level5")(x, _width(config, 4), 3)
