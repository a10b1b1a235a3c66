"""Makes levels 2 to 5 of a transformer's single map.

Patches tell what is there, but only roughly where. So the finer levels also come from two small
convolutions on the pixels, as in DEIMv2.
"""

import keras

from coldframe.configs.models import NormActivation, Pyramid
from coldframe.models import layers

STRIDE = 16
"""Of the transformer's map, which is level 4."""


def build_pyramid(config: Pyramid, channels: int, norm: NormActivation) -> keras.Model:
    """From [images, a map with these `channels`] to features by level."""

    def finished(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
        x = layers.batch_norm(norm, f"{name}_norm")(x)
        return layers.activation(norm, f"{name}_activation")(x)

    def conv(x: keras.KerasTensor, filters: int, size: int, stride: int, name: str) -> keras.Layer:
        layer = layers.conv(filters, size, f"{name}_conv", strides=stride, use_bias=False)
        return finished(layer(x), name)

    images, tokens = layers.feature_input(3, "images"), layers.feature_input(channels, "tokens")
    width, detail = config.num_filters, config.detail_filters
    x = keras.layers.SpatialDropout2D(config.dropout_rate, name="dropout")(tokens)
    levels = {"4": conv(x, width, 1, 1, "level4")}
    levels["5"] = keras.layers.MaxPooling2D(name="level5_pool")(levels["4"])
    doubling = keras.layers.Conv2DTranspose(width // 2, 2, 2, use_bias=False, name="level3_up")
    levels["3"] = finished(doubling(levels["4"]), "level3")
    if detail:
        levels["2"] = conv(images, detail, 4, 4, "level2_detail")
        fine = conv(levels["2"], 2 * detail, 3, 2, "level3_detail")
        levels["3"] = keras.layers.Concatenate(name="level3_join")([levels["3"], fine])
    return keras.Model([images, tokens], dict(sorted(levels.items())), name="pyramid")
