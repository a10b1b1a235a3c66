"""Settings of the anchor-free detector."""

from collections.abc import Iterator

from coldframe.configs.auto import AUTO, Auto, settled
from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.detection import BoxDataConfig, DetectionTaskConfig, ImageModelConfig
from coldframe.configs.models import Neck


class DetectorHead(Config):
    num_shared_convs: int = setting(1, "Convolutions before the two towers.", at_least=0)
    num_convs: int = setting(1, "Convolutions in the class tower and in the box tower.", at_least=0)
    num_filters: int = setting(64, "Channels of each.", at_least=1)
    max_distance: int = setting(
        14, "How far a cell can put a side of its box, in strides.", at_least=1
    )

    @property
    def distances(self) -> range:
        """Each side is a distribution over these. A tiny object's cell may lie outside it."""
        return range(-1, self.max_distance + 1)


class DetectorGenerator(Config):
    pre_nms_top_k: int | Auto = setting(
        AUTO, "Best-scoring candidates that enter NMS; auto is 20 a detection.", at_least=1
    )
    pre_nms_score_threshold: float = setting(0.01, "Lowest score kept.", at_least=0, at_most=1)
    nms_iou_threshold: float = setting(
        0.6, "Overlap at which the weaker box of a class goes.", at_least=0, at_most=1
    )
    max_num_detections: int | Auto = setting(
        AUTO, "Most detections per image; auto follows the most crowded one.", at_least=1
    )
    use_class_agnostic_nms: bool = setting(False, "Let a box suppress those of other classes.")


class DetectorModel(ImageModelConfig):
    input_size: list[int] | Auto = setting(
        AUTO,
        "Height, width and 3 channels, in multiples of 2^max_level; auto suits data and time.",
        at_least=1,
        at_most=8192,
    )
    min_level: int | Auto = setting(
        3, "Finest pyramid level, of stride 2^level; auto is 4, or 3 for small objects.", at_least=2
    )
    max_level: int = setting(5, "Coarsest pyramid level.", at_least=2, at_most=7)
    decoder: Neck = setting(Neck, "The feature pyramid.")
    head: DetectorHead = setting(DetectorHead, "The class and box head, which all levels share.")
    detection_generator: DetectorGenerator = setting(DetectorGenerator, "Thresholds and NMS.")

    @property
    def strides(self) -> list[int]:
        return [2**level for level in range(settled(self.min_level), self.max_level + 1)]

    @property
    def size_multiple(self) -> int:
        return max(2**self.max_level, self.backbone.size_multiple)

    def problems(self) -> Iterator[Problem]:
        yield from (faults := list(super().problems()))
        if self.min_level != AUTO and self.min_level > min(self.max_level, 5):
            yield "min_level", "must pass neither max_level nor 5, the backbone's last level."
        if not faults and self.input_size != AUTO:
            step = self.size_multiple
            fitting = [-(-side // step) * step for side in self.size]
            if fitting != list(self.size):
                yield "input_size", f"must be in multiples of {step}, such as {[*fitting, 3]}."


class Assignment(Config):
    """A cell suits an object by its score for the class ^ alpha, times its box's IoU ^ beta."""

    top_k: int = setting(10, "Most cells that learn each object.", at_least=1)
    alpha: float = setting(0.5, "The power of the score.", at_least=0)
    beta: float = setting(6.0, "The power of the IoU.", at_least=0)


class DetectorLosses(Config):
    focal_power: float = setting(
        2.0, "A score's loss is weighted by its error to this power.", at_least=0
    )
    class_weight: float = setting(1.0, "Weight of the quality focal loss.", at_least=0)
    iou_weight: float = setting(2.0, "Weight of the generalised IoU loss.", at_least=0)
    distribution_weight: float = setting(0.5, "Weight of the sides' cross-entropy.", at_least=0)
    l2_weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0)


class DetectorTaskConfig(DetectionTaskConfig):
    model: DetectorModel = setting(DetectorModel, "The network.")
    train_data: BoxDataConfig = setting(BoxDataConfig(is_training=True), "What to learn from.")
    validation_data: BoxDataConfig = setting(BoxDataConfig, "What to score on.")
    assignment: Assignment = setting(Assignment, "Which cells learn which object.")
    losses: DetectorLosses = setting(DetectorLosses, "Class and box losses.")

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "model.detection_generator."
