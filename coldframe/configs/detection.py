"""Settings that every model on images, and every detector, shares."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from coldframe.configs.auto import AUTO, Auto, settled
from coldframe.configs.base import Problem, setting
from coldframe.configs.data import DataConfig, ParserConfig
from coldframe.configs.experiment import ModelConfig, TaskConfig
from coldframe.configs.models import Backbone, NormActivation

SMALLEST_TILE = 32


class DeviceParserConfig(ParserConfig):
    targets: Literal["device"] = setting("device", "Pixels are normalised in the training step.")


class BoxParserConfig(ParserConfig):
    targets: Literal["device"] = setting("device", "Targets depend on the model's outputs.")
    aug_rand_hflip: bool | Auto = setting(
        False, "Mirror half of the training images; auto does unless a class names a side."
    )
    max_oversize: float = setting(
        1.0,
        "Before transforms, images shrink to this many times the size that fits the input. "
        "Raise it with a transform that zooms in far.",
        at_least=1,
    )
    max_num_instances: int | Auto = setting(
        AUTO, "Length of padded object lists; auto loses none. Scoring uses all.", at_least=1
    )


class BoxDataConfig(DataConfig):
    parser: BoxParserConfig = setting(BoxParserConfig, "Augmentation.")


class ImageModelConfig(ModelConfig):
    fewest_examples: ClassVar[int] = 3000
    """A run that sees fewer gains more from further steps than from further pixels."""
    useful_views: ClassVar[tuple[int, int]] = 8, 8
    """Of each image in a cache: the most that matter more than a larger input, and the most."""

    input_size: list[int] | Auto = setting(
        [640, 640, 3], "Height, width and 3 channels.", at_least=1, at_most=8192
    )
    backbone: Backbone = setting(Backbone, "The feature extractor.")
    norm_activation: NormActivation = setting(NormActivation, "Batch norm and activation.")

    @property
    def size(self) -> tuple[int, int]:
        height, width, *_ = settled(self.input_size)
        return height, width

    @property
    def most_detections(self) -> int | Auto:
        """That a detector gives for one image."""
        return getattr(getattr(self, "detection_generator", None), "max_num_detections", 0)

    def resize(self, size: int | tuple[int, int]) -> None:
        """To this height and width, or in its own shape to about this shorter side."""
        if isinstance(size, int):
            step = getattr(self, "size_multiple", 32)
            height, width = (max(round(n * size / min(self.size) / step), 1) for n in self.size)
            size = height * step, width * step
        self.input_size = [*size, 3]

    def tile_shape(self, side: int) -> tuple[int, int]:
        """That of the input, with this longer side."""
        height, width = (max(round(n * side / max(self.size)), 1) for n in self.size)
        return height, width

    def head_operations(self, pixels: float) -> float:
        """In a training step, for all but the backbone. Those of a small neck and head."""
        return 30e3 * pixels

    def problems(self) -> Iterator[Problem]:
        if self.input_size == AUTO:
            return
        if len(self.input_size) < 2 or self.input_size[2:] not in ([], [3]):
            yield "input_size", f"must be [height, width, 3], not {self.input_size}."


class TiledTaskConfig(TaskConfig):
    model: ImageModelConfig = setting(ImageModelConfig, "The network.")
    tile: int | Auto | None = setting(
        None,
        "Learn, score and predict in tiles with this longer side; auto does if detail needs it.",
        at_least=SMALLEST_TILE,
    )

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "tile"

    def resize(self, size: int | tuple[int, int]) -> None:
        """Makes a trained model run at another size."""
        self.model.resize(size)
        self.cached_views = None


class DetectionTaskConfig(TiledTaskConfig):
    max_num_eval_detections: int | Auto = setting(
        100, "Most detections scored per image; auto scores all that are kept.", at_least=1
    )
    ignore_difficult: bool = setting(
        True, "In scoring, objects marked difficult are neither missed nor found, as in VOC."
    )
    score_threshold: float | None = setting(
        None,
        "From which predict draws, tracks and writes labels; null takes that of the best F1.",
        above=0,
        at_most=1,
    )

    @property
    def demo_data(self) -> str:
        return "demo:shapes"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "max_num_eval_detections", "ignore_difficult"
