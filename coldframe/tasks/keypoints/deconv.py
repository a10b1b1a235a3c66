"""Heatmaps from transposed convolutions on any backbone (Xiao et al. 2018)."""

from collections.abc import Mapping

import keras

from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.tasks.keypoints.config import Deconv, KeypointModel


def build_deconv(config: Deconv, model: KeypointModel, num_parts: int) -> keras.Model:
    """From normalised crops to `{"0": [B, h, w, P]}`, through "backbone", "decoder" and "head"."""
    images = layers.feature_input(3, "images", model.size)
    features = model.backbone.build(model.norm_activation)(images)
    top = max(features, key=int)
    if any(side % 2 ** int(top) for side in model.size):
        raise ConfigError(f"task.model.input_size must be in multiples of {2 ** int(top)}.")
    levels = [str(n) for n in range(int(top) - 1, model.heatmap_stride.bit_length() - 2, -1)]
    used = [top, *(level for level in levels if config.use_skips and level in features)]
    features = {level: features[level] for level in used}
    x = _decoder(config, model, layers.channels_of(features), levels)(features)
    return keras.Model(images, {"0": _head(x.shape[-1], num_parts)(x)}, name="deconv")


def _decoder(
    config: Deconv, model: KeypointModel, channels: Mapping[str, int], levels: list[str]
) -> keras.Model:
    norm, width = model.norm_activation, config.num_filters
    inputs = layers.level_inputs(channels)
    x = inputs[max(inputs, key=int)]
    for level in levels:
        name = f"level{level}"
        x = keras.layers.Conv2DTranspose(width, 4, 2, "same", use_bias=False, name=f"{name}_up")(x)
        x = layers.batch_norm(norm, f"{name}_up_norm")(x)
        if level in inputs:
            skip = layers.conv(width, 1, f"{name}_skip", use_bias=False)(inputs[level])
            skip = layers.batch_norm(norm, f"{name}_skip_norm")(skip)
            x = keras.layers.Add(name=f"{name}_add")([x, skip])
        x = layers.activation(norm, f"{name}_activation")(x)
    return keras.Model(inputs, x, name="decoder")


def _head(channels: int, num_parts: int) -> keras.Model:
    features = layers.feature_input(channels, "features")
    start = keras.initializers.RandomNormal(stddev=1e-3)
    heatmaps = layers.conv(num_parts, 3, "heatmaps", kernel_initializer=start)(features)
    return keras.Model(features, heatmaps, name="head")
