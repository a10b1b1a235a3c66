"""Settings of the networks that came with YOLO. Any task can use them."""

from collections.abc import Iterator
from typing import Literal

from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.models import Activation


class Darknet(Config):
    """The backbones of YOLOv3, YOLOv4, its scaled form and its tiny form."""

    normalisation = None
    """No weights are published for it, so it takes pixels as its task gives them."""

    model_id: Literal["cspdarknet53", "altered_cspdarknet53", "cspdarknettiny", "darknet53"] = (
        setting("cspdarknet53", "The altered form has a plain residual block as its first stage.")
    )
    min_level: int = setting(3, "Finest level given out.", at_least=2, at_most=5)
    max_level: int = setting(5, "Coarsest level built.", at_least=2, at_most=5)
    width_scale: float = setting(1.0, "Multiplies the channels of every layer.", above=0)
    depth_scale: float = setting(1.0, "Multiplies the residual blocks of each stage.", above=0)

    def problems(self) -> Iterator[Problem]:
        if self.min_level > self.max_level:
            yield "min_level", f"must not pass max_level, {self.max_level}."


class YoloDecoder(Config):
    """YOLOv4's necks."""

    version: Literal["v4"] = setting("v4", "The generation of YOLO.")
    type: Literal["regular", "csp", "tiny"] = setting(
        "regular", "SPP and PAN; the same with cross-stage blocks; or one light top-down path."
    )
    activation: Literal["same"] | Activation = setting("same", "same follows norm_activation.")
    num_filters: int | None = setting(
        None,
        "Channels at the finest level, doubled at each next; null follows the backbone.",
        at_least=2,
    )
    num_blocks: int = setting(2, "3x3 convolutions after each join, unless tiny.", at_least=1)
