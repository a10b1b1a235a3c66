"""Settings of the RetinaNet task."""

from collections.abc import Iterator

from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.data import DataConfig, ParserConfig
from coldframe.configs.detection import DetectionTaskConfig, ImageModelConfig
from coldframe.configs.models import Neck, RetinaNetHead


class RetinaNetParserConfig(ParserConfig):
    match_threshold: float = setting(
        0.5, "An anchor with this IoU or more is positive.", above=0, at_most=1
    )
    unmatched_threshold: float = setting(
        0.5, "An anchor below this IoU is background; between the two, ignored.", above=0
    )
    aug_rand_hflip: bool = setting(False, "Mirror half of the training images.")
    aug_scale_min: float = setting(1.0, "Smallest random scale in training.", above=0)
    aug_scale_max: float = setting(1.0, "Largest random scale in training.", above=0)
    use_autoaugment: bool = setting(False, "Apply AutoAugment's detection policy in training.")
    resize_on_device: bool = setting(
        False, "In training with targets: device, `prepare` resizes images that fit the input."
    )
    skip_crowd_during_training: bool = setting(True, "Leave crowd boxes out of the targets.")
    max_num_instances: int = setting(
        100, "Length of padded object lists. Scoring uses every object.", at_least=1
    )

    def problems(self) -> Iterator[Problem]:
        if self.unmatched_threshold > self.match_threshold:
            yield "unmatched_threshold", f"must not pass match_threshold, {self.match_threshold}."
        if self.aug_scale_min > self.aug_scale_max:
            yield "aug_scale_min", f"must not pass aug_scale_max, {self.aug_scale_max}."


class RetinaNetDataConfig(DataConfig):
    parser: RetinaNetParserConfig = setting(RetinaNetParserConfig, "Augmentation and matching.")


class Anchor(Config):
    num_scales: int = setting(3, "Sizes per level, evenly spaced within an octave.", at_least=1)
    aspect_ratios: list[float] = setting([0.5, 1.0, 2.0], "Width over height.", above=0)
    anchor_size: float = setting(4.0, "Side of the smallest anchor, in strides.", above=0)

    @property
    def per_cell(self) -> int:
        return self.num_scales * len(self.aspect_ratios)

    def problems(self) -> Iterator[Problem]:
        if not self.aspect_ratios:
            yield "aspect_ratios", "must hold at least one ratio."


class DetectionGenerator(Config):
    pre_nms_top_k: int = setting(5000, "Best-scoring candidates that enter NMS.", at_least=1)
    pre_nms_score_threshold: float = setting(0.05, "Lowest score kept.", at_least=0, at_most=1)
    nms_iou_threshold: float = setting(
        0.5, "Overlap at which the weaker box of a class goes.", at_least=0, at_most=1
    )
    max_num_detections: int = setting(100, "Most detections per image.", at_least=1)
    use_class_agnostic_nms: bool = setting(False, "Let a box suppress those of other classes.")


class RetinaNetModel(ImageModelConfig):
    input_size: list[int] = setting(
        [640, 640, 3],
        "Height, width and 3 channels; padded to a multiple of 2^max_level.",
        at_least=1,
        at_most=8192,
        replaces="trim_input",
    )
    trim_input: bool | None = setting(
        None, "At the start of a run, shrink input_size on the side that the data would only pad."
    )
    min_level: int = setting(3, "Finest pyramid level; its stride is 2^level.", at_least=2)
    max_level: int = setting(7, "Coarsest pyramid level.", at_least=2, at_most=9)
    anchor: Anchor = setting(Anchor, "The boxes that predictions start from.")
    decoder: Neck = setting(Neck, "The feature pyramid.")
    head: RetinaNetHead = setting(RetinaNetHead, "The class and box heads.")
    detection_generator: DetectionGenerator = setting(DetectionGenerator, "Thresholds and NMS.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.min_level > min(self.max_level, 5):
            yield "min_level", "must pass neither max_level nor 5, the backbone's last level."


class RetinaNetLosses(Config):
    focal_loss_alpha: float = setting(0.25, "Weight of positives.", at_least=0, at_most=1)
    focal_loss_gamma: float = setting(1.5, "How much easy anchors are discounted.", at_least=0)
    huber_loss_delta: float = setting(0.1, "Where the box loss turns linear.", above=0)
    box_loss_weight: float = setting(50.0, "Weight of the box loss.", at_least=0)
    loss_weight: float = setting(1.0, "Weight of both losses.", at_least=0)
    l2_weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0)


class RetinaNetTaskConfig(DetectionTaskConfig):
    model: RetinaNetModel = setting(RetinaNetModel, "The network.")
    train_data: RetinaNetDataConfig = setting(
        RetinaNetDataConfig(is_training=True), "What to learn from."
    )
    validation_data: RetinaNetDataConfig = setting(RetinaNetDataConfig, "What to score on.")
    losses: RetinaNetLosses = setting(RetinaNetLosses, "Focal and Huber losses.")

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "model.detection_generator."
