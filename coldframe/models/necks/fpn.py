"""The feature pyramid network (Lin et al. 2017), with RetinaNet's extra coarse levels."""

import functools
from collections.abc import Mapping

import keras

from coldframe.configs.models import FPN, NormActivation
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.models.upsampling import Upsample


def build_fpn(
    config: FPN, channels: Mapping[str, int], min_level: int, max_level: int, norm: NormActivation
) -> keras.Model:
    """From a backbone's features, which have these `channels`, to `min_level` ... `max_level`."""
    if str(min_level) not in channels:
        raise ConfigError(
            f"min_level is {min_level}, which the backbone does not have. "
            f"Choose one of {', '.join(channels)}."
        )
    top = min(max(map(int, channels)), max_level)
    inputs = layers.level_inputs(channels)
    conv = functools.partial(layers.conv, config.num_filters, separable=config.use_separable_conv)

    features = {}
    merged = None
    for level in range(top, min_level - 1, -1):
        lateral = conv(1, f"level{level}_lateral")(inputs[str(level)])
        if merged is None:
            merged = lateral
        else:
            above = Upsample(name=f"level{level}_upsample")(merged)
            merged = keras.layers.Add(name=f"level{level}_add")([above, lateral])
        features[level] = conv(3, f"level{level}_smooth")(merged)

    for level in range(top + 1, max_level + 1):
        x = features[level - 1]
        if level > top + 1:
            x = layers.activation(norm, f"level{level}_activation")(x)
        features[level] = conv(3, f"level{level}_downsample", strides=2)(x)

    outputs = {
        str(level): layers.batch_norm(norm, f"level{level}_norm")(features[level])
        for level in sorted(features)
    }
    return keras.Model(inputs, outputs, name="decoder")
