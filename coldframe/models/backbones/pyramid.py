"""Makes levels 2 to 5 of a transformer's single map.

Patches tell what is there, but only roughly where. So the finer levels also come from a few small
convolutions on the pixels, as in DEIMv2.
"""

import keras

from coldframe.configs.models import NormActivation, Pyramid
from coldframe.models import layers

STRIDE = 16
"""Of the transformer's map, which is level 4."""


def pyramid(
    images: keras.KerasTensor, tokens: keras.KerasTensor, config: Pyramid, norm: NormActivation
) -> dict[str, keras.KerasTensor]:
    """Features by level. The names of its layers start with "pyramid_"."""

    def finished(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
        x = layers.batch_norm(norm, f"pyramid_{name}_norm")(x)
        return layers.activation(norm, f"pyramid_{name}_activation")(x)

    def conv(x: keras.KerasTensor, filters: int, size: int, stride: int, name: str) -> keras.Layer:
        layer = layers.conv(filters, size, f"pyramid_{name}_conv", strides=stride, use_bias=False)
        return finished(layer(x), name)

    width, detail = config.num_filters, config.detail_filters
    x = keras.layers.SpatialDropout2D(config.dropout_rate, name="pyramid_dropout")(tokens)
    levels = {"4": conv(x, width, 1, 1, "level4")}
    levels["5"] = keras.layers.MaxPooling2D(name="pyramid_level5")(levels["4"])
    doubling = keras.layers.Conv2DTranspose(width // 2, 2, 2, use_bias=False, name="pyramid_up")
    levels["3"] = finished(doubling(levels["4"]), "level3")
    if detail:
        levels["2"] = fine = conv(images, detail, 4, 4, "detail2")
        for level in ("3", "4"):
            fine = conv(fine, 2 * detail, 3, 2, f"detail{level}")
            join = keras.layers.Concatenate(name=f"pyramid_join{level}")
            levels[level] = join([levels[level], fine])
    return dict(sorted(levels.items()))
