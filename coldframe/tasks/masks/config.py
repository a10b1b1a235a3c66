"""Settings of the detector with masks."""

from collections.abc import Iterator

from coldframe.configs.auto import AUTO
from coldframe.configs.base import Config, Problem, setting
from coldframe.tasks.detector.config import DetectorLosses, DetectorModel, DetectorTaskConfig


class MaskHead(Config):
    """A mask is its cell's mix of the image's prototypes, plus a rough shape that fills its box."""

    level: int = setting(3, "The prototypes' level, of stride 2^level.", at_least=2, at_most=4)
    num_convs: int = setting(1, "Convolutions before the prototypes.", at_least=1)
    num_filters: int = setting(32, "Channels of each.", at_least=1)
    num_prototypes: int = setting(16, "Maps of the whole image, which masks mix.", at_least=1)
    shape_size: int = setting(7, "Cells along a side of the rough shape.", at_least=1)
    output_size: int = setting(56, "Cells along a side of a predicted mask.", at_least=2)


class MaskModel(DetectorModel):
    mask_head: MaskHead = setting(MaskHead, "Prototypes, and each cell's use of them.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.mask_head.level > (self.max_level if self.min_level == AUTO else self.min_level):
            yield "mask_head.level", "must not pass min_level."


class MaskLosses(DetectorLosses):
    mask_weight: float = setting(2.0, "Weight of the masks' cross-entropy.", at_least=0)
    mask_size: int = setting(28, "Points along a side of a box at which it is taken.", at_least=2)
    num_sampled_masks: int = setting(64, "Most cells of an image that learn a mask.", at_least=1)


class MaskTaskConfig(DetectorTaskConfig):
    model: MaskModel = setting(MaskModel, "The network.")
    losses: MaskLosses = setting(MaskLosses, "Class, box and mask losses.")

    @property
    def demo_data(self) -> str:
        return "demo:masks"

    @property
    def label_kind(self) -> str:
        return "masks"

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.tile is not None:
            yield "tile", "must be null: masks are not merged across tiles. Raise input_size."
