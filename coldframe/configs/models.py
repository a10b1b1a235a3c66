"""Settings of the networks that tasks share: backbones, necks, heads and their normalisation."""

from collections.abc import Iterator
from typing import Literal

from coldframe.configs.base import Config, OneOf, Problem, setting
from coldframe.configs.optimization import ParameterGroup
from coldframe.records.pixels import IMAGENET, Normalisation

Activation = Literal["relu", "relu6", "swish", "hard_swish", "leaky_relu", "leaky", "mish"]
"""leaky_relu has a slope of 0.2 below zero, and leaky has Darknet's 0.1."""
DINOV2_WEIGHTS, DETR_WEIGHTS = "facebook/dinov2-small", "facebook/detr-resnet-50"
RESNET_OPERATIONS = {18: 72e3, 34: 146e3, 50: 164e3, 101: 312e3}
"""Floating-point operations for each pixel of a forward pass."""


class NormActivation(Config):
    """The batch normalisation and the activation that follow each convolution."""

    activation: Activation = setting("relu", "The activation, unless a backbone fixes its own.")
    norm_epsilon: float = setting(0.001, "Added to the variance.", above=0)
    norm_momentum: float = setting(
        0.99,
        "The share of the moving statistics that a step keeps.",
        at_least=0,
        at_most=1,
        scales="average",
    )
    use_sync_bn: bool = setting(False, "Take batch statistics over all replicas together.")


class ResNet(Config):
    """A residual network."""

    model_id: Literal[18, 34, 50, 101] = setting(50, "The number of layers.")
    bn_trainable: bool = setting(True, "False fixes batch normalisation at its stored statistics.")
    convention: Literal["garden", "timm"] | None = setting(
        None, "Whose padding, shortcuts and epsilon to use. Unset: timm for its weights, or garden."
    )

    def operations(self, pixels: float) -> float:
        return RESNET_OPERATIONS[self.model_id] * pixels


class DilatedResNet(Config):
    """A residual network whose last stages spread their kernels, and keep their stride."""

    model_id: Literal[50, 101] = setting(50, "The number of layers.")
    output_stride: Literal[8, 16] = setting(16, "Of its last level, which is 3 or 4.")
    multigrid: list[int] | None = setting(
        None, "Multiplies the dilation of each of the last three blocks.", at_least=1
    )
    stem_type: Literal["v0", "v1"] = setting("v0", "One 7x7 convolution, or three of 3x3.")

    def problems(self) -> Iterator[Problem]:
        if self.multigrid is not None and len(self.multigrid) != 3:
            yield "multigrid", "must hold three numbers, such as [1, 2, 4]."


class MobileNet(Config):
    """A network of inverted residual blocks."""

    model_id: Literal["MobileNetV2"] = setting("MobileNetV2", "The version.")
    filter_size_scale: float = setting(1.0, "Multiplies the channels of every layer.", above=0)


class Pyramid(Config):
    """Levels made from a transformer's single map. They have no pretrained weights."""

    num_filters: int = setting(128, "Channels at levels 4 and 5, besides the detail.", at_least=2)
    detail_filters: int = setting(
        24, "Channels at level 2, from the pixels. Levels 3 and 4 gain twice as many.", at_least=0
    )
    dropout_rate: float = setting(
        0.1, "Share of the map's channels dropped in training.", at_least=0, at_most=0.9
    )


class DINOv2(Config):
    """A vision transformer that was trained without labels, under a pyramid."""

    width: int = setting(384, "Channels, a multiple of 64; 384 is dinov2-small.", at_least=64)
    blocks: list[int] = setting(
        [6, 9, 12], "Those whose results make the map, from 1. Later ones are not run.", at_least=1
    )
    rate_multiplier: float = setting(
        0.05, "Multiplies the learning rate of the last block, when it is fine-tuned.", at_least=0
    )
    layer_decay: float = setting(
        0.8, "Each block's rate, as a share of the next one's.", above=0, at_most=1
    )
    pyramid: Pyramid = setting(Pyramid, "Levels 2 to 5.")

    @property
    def pretrained_part(self) -> str:
        return "backbone/trunk"

    @property
    def size_multiple(self) -> int:
        return 32

    def operations(self, pixels: float) -> float:
        tokens = pixels / 16**2
        return max(self.blocks) * tokens * self.width * (24 * self.width + 4 * tokens)

    def parameter_groups(self) -> list[ParameterGroup]:
        depth, part = max(self.blocks), self.pretrained_part
        layers = [["patches", "tokens"], *([f"block{n}"] for n in range(1, depth + 1))]
        groups = [
            ParameterGroup(
                pattern=[f"{part}/{name}/*" for name in names],
                rate_multiplier=self.layer_decay ** (depth - index),
            )
            for index, names in enumerate(layers)
        ]
        return [
            ParameterGroup(pattern=f"{part}/*", rate_multiplier=self.rate_multiplier),
            ParameterGroup(pattern=f"{part}/tokens/*", decay_multiplier=0.0),
            *groups,
        ]

    def problems(self) -> Iterator[Problem]:
        if self.width % 64:
            yield "width", "must be a multiple of 64, the width of one attention head."
        if not self.blocks:
            yield "blocks", "must name at least one block, such as [12]."


class Backbone(OneOf):
    """Turns images into features by level. Level `n` has a stride of 2^n pixels."""

    family = "backbone"
    default_type = "resnet"

    def normalisation(self, default: Normalisation = IMAGENET) -> Normalisation:
        """What its settings state as `normalisation`: ImageNet's if nothing, `default` if None."""
        return getattr(self.get(), "normalisation", IMAGENET) or default

    @property
    def size_multiple(self) -> int:
        """Of an input's sides."""
        return getattr(self.get(), "size_multiple", 1)

    @property
    def pretrained_part(self) -> str:
        """Where the weights lie that are loaded, and that `freeze_backbone` fixes."""
        return getattr(self.get(), "pretrained_part", "backbone")

    def operations(self, pixels: float) -> float:
        """For a forward pass. One that does not state them is taken to be like ResNet-50."""
        return getattr(self.get(), "operations", ResNet().operations)(pixels)

    def parameter_groups(self) -> list[ParameterGroup]:
        return getattr(self.get(), "parameter_groups", list)()


class FPN(Config):
    """A feature pyramid network."""

    num_filters: int = setting(256, "Channels at every level.", at_least=1)
    use_separable_conv: bool = setting(False, "Use depthwise separable convolutions.")


class Neck(OneOf):
    """Mixes the levels of a backbone. Its key in YAML is `decoder`."""

    family = "neck"
    default_type = "fpn"


class RetinaNetHead(Config):
    """The class and box towers, whose convolutions all levels share."""

    num_convs: int = setting(4, "Convolutions in each tower before its output.", at_least=0)
    num_filters: int = setting(256, "Channels in each tower.", at_least=1)
    use_separable_conv: bool = setting(False, "Use depthwise separable convolutions.")
