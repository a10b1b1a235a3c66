"""Settings that every model on images, and every detector, shares."""

from collections.abc import Iterator

from coldframe.configs.auto import AUTO, Auto, settled
from coldframe.configs.base import Problem, setting
from coldframe.configs.experiment import ModelConfig, TaskConfig
from coldframe.configs.models import Backbone, NormActivation


class ImageModelConfig(ModelConfig):
    input_size: list[int] | Auto = setting(
        [640, 640, 3], "Height, width and 3 channels.", at_least=1, at_most=8192
    )
    backbone: Backbone = setting(Backbone, "The feature extractor.")
    norm_activation: NormActivation = setting(NormActivation, "Batch norm and activation.")

    @property
    def size(self) -> tuple[int, int]:
        height, width, *_ = settled(self.input_size)
        return height, width

    def head_operations(self, pixels: float) -> float:
        """In a training step, for all but the backbone. Those of a small neck and head."""
        return 30e3 * pixels

    def problems(self) -> Iterator[Problem]:
        if self.input_size == AUTO:
            return
        if len(self.input_size) < 2 or self.input_size[2:] not in ([], [3]):
            yield "input_size", f"must be [height, width, 3], not {self.input_size}."


class DetectionTaskConfig(TaskConfig):
    model: ImageModelConfig = setting(ImageModelConfig, "The network.")
    max_num_eval_detections: int | Auto = setting(
        100, "Most detections scored per image; auto scores all that are kept.", at_least=1
    )
    ignore_difficult: bool = setting(
        True, "In scoring, objects marked difficult are neither missed nor found, as in VOC."
    )

    @property
    def demo_data(self) -> str:
        return "demo:shapes"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "max_num_eval_detections", "ignore_difficult"
