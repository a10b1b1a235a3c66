"""YOLOv4's necks: spatial pyramid pooling (SPP), then a path down the levels and one up (PAN)."""

import dataclasses
from collections.abc import Mapping

import keras

from coldframe.configs.darknet import YoloDecoder
from coldframe.configs.models import NormActivation
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.models.backbones.darknet import Convs, Features, join
from coldframe.models.upsampling import Upsample


def build_yolo_neck(
    config: YoloDecoder,
    channels: Mapping[str, int],
    min_level: int,
    max_level: int,
    norm: NormActivation,
) -> keras.Model:
    """From a backbone's features, which have these `channels`, to `min_level` ... `max_level`."""
    levels = range(min_level, max_level + 1)
    if missing := [level for level in levels if str(level) not in channels]:
        raise ConfigError(
            f"yolo_decoder needs level {missing[0]}, which the backbone does not give. Keep "
            f"min_level and max_level among {', '.join(channels)}."
        )
    if config.activation != "same":
        norm = dataclasses.replace(norm, activation=config.activation)
    finest = config.num_filters or channels[str(min_level)]
    widths = {level: finest // 2 * 2 ** (level - min_level) for level in levels}
    inputs = layers.level_inputs(channels)
    features = {level: inputs[str(level)] for level in levels}
    paths = _tiny if config.type == "tiny" else _aggregate
    outputs = paths(features, widths, config, norm)
    return keras.Model(inputs, {str(level): outputs[level] for level in levels}, name="decoder")


def _aggregate(
    features: dict[int, Features], widths: dict[int, int], config: YoloDecoder, norm: NormActivation
) -> dict[int, Features]:
    """`widths` are the channels that travel between levels; outputs have twice as many."""
    stack = _cross_stage_stack if config.type == "csp" else _plain_stack
    top, *finer = reversed(widths)
    merged = {top: stack(features[top], Convs(norm, "spp"), widths[top], None)}
    for level in finer:
        conv, width = Convs(norm, f"down{level}"), widths[level]
        above = Upsample()(conv(merged[level + 1], width, 1))
        x = join(conv(features[level], width, 1), above)
        merged[level] = stack(x, conv, width, config.num_blocks)
    outputs = {}
    for level, width in widths.items():
        conv = Convs(norm, f"up{level}")
        if level - 1 in merged:
            x = join(conv(merged[level - 1], width, 3, strides=2), merged[level])
            merged[level] = stack(x, conv, width, config.num_blocks)
        outputs[level] = conv(merged[level], 2 * width, 3)
    return outputs


def _plain_stack(x: Features, conv: Convs, width: int, blocks: int | None) -> Features:
    """Without `blocks`, two that lie around the pooling."""
    x = conv(x, width, 1)
    for index in range(blocks or 2):
        if index and not blocks:
            x = conv(_pyramid_pool(x), width, 1)
        x = conv(conv(x, 2 * width, 3), width, 1)
    return x


def _cross_stage_stack(x: Features, conv: Convs, width: int, blocks: int | None) -> Features:
    """As `_plain_stack`, with half of the channels passing by."""
    if blocks:
        x = conv(x, width, 1)
    bypass = conv(x, width, 1)
    for index in range(blocks or 2):
        x = conv(x, width, 1)
        if index and not blocks:
            x = conv(_pyramid_pool(x), width, 1)
        x = conv(x, width, 3)
    return conv(join(x, bypass), width, 1)


def _pyramid_pool(x: Features) -> Features:
    """The maxima over 13, 9 and 5 cells, which one 5x5 window gives when it is repeated."""
    pooled = [x]
    for _ in range(3):
        pooled.append(keras.layers.MaxPooling2D(5, 1, "same")(pooled[-1]))
    return join(*reversed(pooled))


def _tiny(
    features: dict[int, Features], widths: dict[int, int], config: YoloDecoder, norm: NormActivation
) -> dict[int, Features]:
    outputs: dict[int, Features] = {}
    route = None
    for level in reversed(widths):
        conv, width, x = Convs(norm, f"down{level}"), widths[level], features[level]
        route = conv(x, width, 1) if route is None else join(Upsample()(conv(route, width, 1)), x)
        outputs[level] = conv(route, 2 * width, 3)
    return outputs
