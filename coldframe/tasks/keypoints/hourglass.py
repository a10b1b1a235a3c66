"""The stacked hourglass (Newell et al. 2016), of pre-activation bottlenecks."""

import keras

from coldframe.configs.models import NormActivation
from coldframe.models import layers
from coldframe.models.upsampling import Upsample
from coldframe.tasks.keypoints.config import Hourglass, KeypointModel


def build_hourglass(config: Hourglass, model: KeypointModel, num_parts: int) -> keras.Model:
    """From normalised crops to [B, h, w, P] heatmaps by stack: "0", "1" and so on.

    The stem is the model "backbone", and the stacks are "head".
    """
    blocks = _Blocks(config.num_filters, model.norm_activation)
    images = layers.feature_input(3, "images", model.size)
    features = blocks.stem(model.heatmap_stride)(images)
    return keras.Model(images, blocks.stacks(config, num_parts)(features), name="hourglass")


class _Blocks:
    def __init__(self, width: int, norm: NormActivation) -> None:
        self.width, self.norm = width, norm

    def stem(self, stride: int) -> keras.Model:
        images = layers.feature_input(3, "images")
        x = layers.conv(self.width // 4, 7, "stem_conv", strides=2, use_bias=False)(images)
        x = self.residual(self.activated(x, "stem"), "stem_block0", self.width // 2)
        if stride > 2:
            x = keras.layers.MaxPooling2D(stride // 2, name="stem_pool")(x)
        x = self.residual(x, "stem_block1", self.width // 2)
        return keras.Model(images, self.residual(x, "stem_block2"), name="backbone")

    def stacks(self, config: Hourglass, num_parts: int) -> keras.Model:
        x = features = layers.feature_input(self.width, "features")
        outputs = {}
        for index in range(config.num_stacks):
            name = f"stack{index}"
            y = self.residual(self.hourglass(x, config.depth, name), f"{name}_block")
            y = layers.conv(self.width, 1, f"{name}_conv", use_bias=False)(y)
            y = self.activated(y, name)
            start = keras.initializers.RandomNormal(stddev=1e-3)
            heatmaps = layers.conv(num_parts, 1, f"{name}_heatmaps", kernel_initializer=start)(y)
            outputs[str(index)] = heatmaps
            if index + 1 < config.num_stacks:
                passed = layers.conv(self.width, 1, f"{name}_pass")(y)
                guess = layers.conv(self.width, 1, f"{name}_guess")(heatmaps)
                x = keras.layers.Add(name=f"{name}_add")([x, passed, guess])
        return keras.Model(features, outputs, name="head")

    def hourglass(self, x: keras.KerasTensor, depth: int, stack: str) -> keras.KerasTensor:
        name = f"{stack}_depth{depth}"
        low = self.residual(keras.layers.MaxPooling2D(2, name=f"{name}_pool")(x), f"{name}_down")
        if depth > 1:
            low = self.hourglass(low, depth - 1, stack)
        else:
            low = self.residual(low, f"{name}_waist")
        low = Upsample(name=f"{name}_double")(self.residual(low, f"{name}_up"))
        return keras.layers.Add(name=f"{name}_add")([self.residual(x, f"{name}_skip"), low])

    def residual(self, x: keras.KerasTensor, name: str, width: int = 0) -> keras.KerasTensor:
        width = width or self.width
        shortcut = x if x.shape[-1] == width else layers.conv(width, 1, f"{name}_shortcut")(x)
        for number, (filters, size) in enumerate([(width // 2, 1), (width // 2, 3), (width, 1)], 1):
            step = f"{name}_step{number}"
            x = layers.conv(filters, size, f"{step}_conv", use_bias=False)(self.activated(x, step))
        return keras.layers.Add(name=f"{name}_add")([x, shortcut])

    def activated(self, x: keras.KerasTensor, name: str) -> keras.KerasTensor:
        x = layers.batch_norm(self.norm, f"{name}_norm")(x)
        return layers.activation(self.norm, f"{name}_activation")(x)
