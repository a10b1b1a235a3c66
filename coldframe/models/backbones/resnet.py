"""ResNet (He et al. 2016), with the stride on the 3x3 convolution of a bottleneck.

Two conventions exist, and weights trained under one do not work under the other:

                            garden                      timm
    padding at stride 2     more at bottom and right    equal on all sides
    first shortcut          always a convolution        only if the channels change
    epsilon, activation     as configured               1e-5, relu
"""

import dataclasses

import keras

from coldframe.configs.models import DilatedResNet, NormActivation, ResNet
from coldframe.models import layers

BLOCKS_BY_LEVEL = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def build_resnet(config: ResNet, norm: NormActivation) -> keras.Model:
    """From normalised images [B, H, W, 3] to features at levels "2" to "5"."""
    if config.convention == "timm":
        norm = dataclasses.replace(norm, norm_epsilon=1e-5, activation="relu")
    parts = _Parts(config, norm)
    images = layers.feature_input(3, "images")
    x = parts.stem(images)
    features = {}
    for level, blocks in enumerate(BLOCKS_BY_LEVEL[config.model_id], start=2):
        for index in range(blocks):
            x = parts.block(x, level, index)
        features[str(level)] = x
    return keras.Model(images, features, name="backbone")


def build_dilated_resnet(config: DilatedResNet, norm: NormActivation) -> keras.Model:
    """DeepLab's (Chen et al. 2017). All stages past `output_stride` add to its last level."""
    parts, last = (
        _Parts(ResNet(model_id=config.model_id), norm),
        config.output_stride.bit_length() - 1,
    )
    images = layers.feature_input(3, "images")
    x = parts.stem(images, is_deep=config.stem_type == "v1")
    features = {}
    for level, blocks in enumerate(BLOCKS_BY_LEVEL[config.model_id], start=2):
        for index in range(blocks):
            grid = config.multigrid[index] if config.multigrid and level == 5 else 1
            x = parts.block(x, level, index, grid * 2 ** max(level - last, 0))
        features[str(min(level, last))] = x
    return keras.Model(images, features, name="backbone")


class _Parts:
    def __init__(self, config: ResNet, norm: NormActivation) -> None:
        self.config = config
        self.norm = norm
        self.is_timm = config.convention == "timm"

    def stem(self, x: keras.KerasTensor, *, is_deep: bool = False) -> keras.KerasTensor:
        deep = {"stem": (64, 3, 2), "stem2": (64, 3, 1), "stem3": (128, 3, 1)}
        for name, step in (deep if is_deep else {"stem": (64, 7, 2)}).items():
            x = layers.activation(self.norm, f"{name}_activation")(self.conv_norm(x, *step, name))
        x, padding = self.pad(x, 3, 2, "pool")
        return keras.layers.MaxPooling2D(3, 2, padding, name="pool")(x)

    def block(
        self, x: keras.KerasTensor, level: int, index: int, dilation: int = 1
    ) -> keras.KerasTensor:
        name = f"level{level}_block{index}"
        width = 16 * 2**level
        stride = 2 if index == 0 and level > 2 and dilation == 1 else 1
        if self.config.model_id < 50:
            steps = [(width, 3, stride), (width, 3, 1)]
        else:
            steps = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        channels = steps[-1][0]
        shortcut = x
        if x.shape[-1] != channels or (index == 0 and not self.is_timm):
            shortcut = self.conv_norm(x, channels, 1, stride, f"{name}_shortcut")
        for number, step in enumerate(steps, start=1):
            x = self.conv_norm(x, *step, f"{name}_step{number}", dilation)
            if number == len(steps):
                x = keras.layers.Add(name=f"{name}_add")([x, shortcut])
            x = layers.activation(self.norm, f"{name}_step{number}_activation")(x)
        return x

    def conv_norm(
        self,
        x: keras.KerasTensor,
        filters: int,
        size: int,
        stride: int,
        name: str,
        dilation: int = 1,
    ) -> keras.KerasTensor:
        x, padding = self.pad(x, size, stride, name)
        options = {"strides": stride, "padding": padding, "use_bias": False}
        options["dilation_rate"] = dilation if size > 1 else 1
        x = layers.conv(filters, size, f"{name}_conv", separable=False, **options)(x)
        return layers.batch_norm(self.norm, f"{name}_norm", trainable=self.config.bn_trainable)(x)

    def pad(
        self, x: keras.KerasTensor, size: int, stride: int, name: str
    ) -> tuple[keras.KerasTensor, str]:
        """The input for a window of this size and stride, and the padding mode to use on it."""
        if self.is_timm and size > 1 and stride > 1:
            return keras.layers.ZeroPadding2D(size // 2, name=f"{name}_pad")(x), "valid"
        return x, "same"
