"""Settings of the networks that tasks share: backbones, necks, heads and their normalisation."""

from typing import Literal

from coldframe.configs.base import Config, OneOf, setting
from coldframe.records.pixels import IMAGENET, Normalisation

Activation = Literal["relu", "relu6", "swish", "hard_swish", "leaky_relu", "leaky", "mish"]
"""leaky_relu has a slope of 0.2 below zero, and leaky has Darknet's 0.1."""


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


class MobileNet(Config):
    """A network of inverted residual blocks."""

    model_id: Literal["MobileNetV2"] = setting("MobileNetV2", "The version.")
    filter_size_scale: float = setting(1.0, "Multiplies the channels of every layer.", above=0)


class Backbone(OneOf):
    """Turns images into features by level. Level `n` has a stride of 2^n pixels."""

    family = "backbone"
    default_type = "resnet"

    def normalisation(self, default: Normalisation = IMAGENET) -> Normalisation:
        """What its settings state as `normalisation`: ImageNet's if nothing, `default` if None."""
        return getattr(self.get(), "normalisation", IMAGENET) or default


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
