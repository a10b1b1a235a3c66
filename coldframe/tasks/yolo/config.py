"""Settings of the YOLO task."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

from coldframe.configs.base import Config, Problem, fields_of, setting
from coldframe.configs.darknet import Darknet, YoloDecoder
from coldframe.configs.data import DataConfig, ParserConfig
from coldframe.configs.detection import DetectionTaskConfig, ImageModelConfig
from coldframe.configs.models import Backbone, Neck, NormActivation
from coldframe.configs.optimization import OptimizationConfig, ParameterGroup
from coldframe.errors import did_you_mean

BoxType = Literal["original", "scaled", "anchor_free"]
BoxLoss = Literal["ciou", "giou", "iou"]
PerLevel = float | dict[str, float | None]
"""One number, `{all: 0.5}`, or `{3: 1.2, 4: 1.1, 5: 1.05}`. Where `all` is set, it wins."""


def at_level(value: Any, level: int) -> Any:
    """What a per-level setting holds for `level`, or None."""
    if not isinstance(value, dict):
        return value
    return value.get(str(level)) if value.get("all") is None else value["all"]


class ScaleRange(Config):
    aug_scale_min: float = setting(1.0, "Smallest random scale in training.", above=0)
    aug_scale_max: float = setting(1.0, "Largest random scale in training.", above=0)
    jitter: float = setting(
        0.0, "Each side of an image moves in or out by up to this share.", at_least=0, at_most=0.5
    )

    def problems(self) -> Iterator[Problem]:
        if self.aug_scale_min > self.aug_scale_max:
            yield "aug_scale_min", f"must not pass aug_scale_max, {self.aug_scale_max}."


class Mosaic(ScaleRange):
    mosaic_frequency: float = setting(
        0.0, "Share of training images that are made of four.", at_least=0, at_most=1
    )
    mixup_frequency: float = setting(
        0.0, "Share of training images that are blended with another.", at_least=0, at_most=1
    )
    mosaic_crop_mode: Literal["crop", "scale"] | None = setting(
        None, "crop cuts the four to one frame; scale leaves them whole; null is a 2x2 grid."
    )
    mosaic_center: float = setting(
        0.2, "crop: the joint's margin. scale: how far the joint moves.", at_least=0, at_most=0.5
    )
    stop_at: float = setting(
        0.95, "Share of the run after which mosaic and mixup are off.", at_least=0, at_most=1
    )


class YoloParserConfig(ScaleRange, ParserConfig):
    label_format: Literal["sparse", "dense"] = setting(
        "sparse", "dense gives evaluation images padded with black, and grid_form labels."
    )
    max_num_instances: int = setting(
        200, "Length of padded object lists. Scoring uses every object.", at_least=1
    )
    letter_box: bool = setting(True, "Pad an image to the input's shape; false stretches it.")
    random_flip: bool = setting(True, "Mirror half of the training images.")
    random_pad: bool = setting(False, "Put an image that is smaller than the input anywhere in it.")
    aug_rand_translate: float = setting(
        0.0, "Largest shift, as a share of the input.", at_least=0, at_most=0.5
    )
    aug_rand_hue: float = setting(
        0.0, "Largest turn of hue, as a share of the circle.", at_least=0, at_most=1
    )
    aug_rand_saturation: float = setting(
        0.0, "Gain within 1 ± this; Darknet and anchor-free: up to this or its inverse.", at_least=0
    )
    aug_rand_brightness: float = setting(0.0, "As aug_rand_saturation.", at_least=0)
    area_thresh: float = setting(
        0.1, "A box is kept if more than this share of it stays in view.", at_least=0, at_most=0.99
    )
    skip_crowd_during_training: bool = setting(False, "Leave crowd boxes out of the targets.")
    anchor_thresh: float = setting(
        4.0, "Below 1, the IoU at which an anchor matches; from 1, the limit on side ratios."
    )
    use_tie_breaker: bool = setting(
        True, "Assign matching anchors besides the best. Anchor-free: a cell's smallest box only."
    )
    best_match_only: bool = setting(False, "Assign all matching anchors, and none if none match.")
    mosaic: Mosaic = setting(Mosaic, "Training images that are made of several.")


class YoloDataConfig(DataConfig):
    parser: YoloParserConfig = setting(YoloParserConfig, "Augmentation and matching.")
    dtype: Literal["float32", "bfloat16", "float16"] = setting(
        "float32", "Type of the image with parser.targets: host. Labels are always float32."
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.parser.label_format == "dense" and self.is_training:
            yield "parser.label_format", "must be sparse for training; dense is for evaluation."
        elif self.parser.label_format == "dense" and not self.parser.letter_box:
            yield "parser.letter_box", "must be true with label_format: dense, which always pads."


class AnchorBox(Config):
    box: list[float] = setting([], "Width and height, in pixels of the input.", above=0)

    def problems(self) -> Iterator[Problem]:
        if len(self.box) != 2 or math.inf in self.box:
            yield "box", f"must be [width, height], not {self.box}."


class AnchorBoxes(Config):
    boxes: list[AnchorBox] | None = setting(
        None, "Anchors from the finest level on; null fits them to the training boxes."
    )
    anchors_per_scale: int = setting(3, "Anchors at each level.", at_least=1)
    level_limits: list[float] | None = setting(
        None, "Use no anchors: the reach in pixels at which each level hands over.", above=0
    )


class YoloHead(Config):
    smart_bias: bool = setting(True, "Start from the low scores that most cells should have.")


class YoloDetectionGenerator(Config):
    box_type: BoxType | dict[str, BoxType | None] = setting(
        "original", "Size is anchor * exp(t), anchor * (2 sigmoid(t))^2, or stride * exp(t)."
    )
    scale_xy: PerLevel = setting(
        1.0, "Cells that a centre can span. Anchor-free: radius of positives.", above=0, at_most=8
    )
    iou_thresh: float = setting(0.001, "Lowest score kept.", at_least=0, at_most=1)
    nms_thresh: float = setting(
        0.6, "Overlap at which the weaker box of a class goes.", at_least=0, at_most=1
    )
    max_boxes: int = setting(200, "Most detections per image.", at_least=1)
    pre_nms_points: int = setting(5000, "Best-scoring candidates that enter NMS.", at_least=1)
    use_class_agnostic_nms: bool = setting(False, "Let a box suppress those of other classes.")


class YoloLoss(Config):
    use_scaled_loss: bool = setting(True, "Average over assignments; false sums, as Darknet does.")
    box_loss_type: BoxLoss | dict[str, BoxLoss | None] = setting("ciou", "The kind of overlap.")
    iou_normalizer: PerLevel = setting(1.0, "Weight of the box loss.", at_least=0)
    cls_normalizer: PerLevel = setting(1.0, "Weight of the class loss.", at_least=0)
    object_normalizer: PerLevel = setting(1.0, "Weight of the objectness loss.", at_least=0)
    objectness_smooth: PerLevel = setting(
        0.0, "Share of the objectness target that is the IoU.", at_least=0, at_most=1
    )
    ignore_thresh: PerLevel = setting(
        0.0, "A prediction with this IoU is not background; 0 is off.", at_least=0, at_most=1
    )
    max_delta: PerLevel = setting(math.inf, "Darknet's limit on a box's gradient.", above=0)
    label_smoothing: float = setting(
        0.0, "Moves class targets this far towards a half.", at_least=0, at_most=1
    )
    update_on_repeat: bool = setting(
        True, "Where boxes share a slot. Scaled: the last sets objectness. Darknet: classes merge."
    )


class YoloModel(ImageModelConfig):
    input_size: list[int] = setting(
        [512, 512, 3], "Height, width and 3 channels.", at_least=1, at_most=8192
    )
    min_level: int | None = setting(None, "Finest level; null is a Darknet's, or 3.", at_least=2)
    max_level: int | None = setting(
        None, "Coarsest level; null is a Darknet's, or 5.", at_least=2, at_most=7
    )
    backbone: Backbone = setting(Backbone(darknet=Darknet()), "The feature extractor.")
    norm_activation: NormActivation = setting(
        NormActivation(activation="mish", use_sync_bn=True), "Batch norm and activation."
    )
    decoder: Neck = setting(Neck(yolo_decoder=YoloDecoder()), "The neck.")
    head: YoloHead = setting(YoloHead, "The output layers.")
    anchors: Literal["auto"] | None = setting(
        None, "auto replaces anchor_boxes.boxes with anchors fitted to the training boxes."
    )
    anchor_boxes: AnchorBoxes = setting(AnchorBoxes, "The boxes that predictions start from.")
    darknet_based_model: bool = setting(False, "Give each match one cell, whatever scale_xy is.")
    detection_generator: YoloDetectionGenerator = setting(
        YoloDetectionGenerator, "Box decoding, thresholds and NMS."
    )
    loss: YoloLoss = setting(YoloLoss, "Box, class and objectness losses.")

    @property
    def levels(self) -> range:
        own = self.backbone.get() if self.backbone.type == "darknet" else Darknet()
        return range(self.min_level or own.min_level, (self.max_level or own.max_level) + 1)

    @property
    def is_anchor_free(self) -> bool:
        return self.anchor_boxes.level_limits is not None

    @property
    def needs_anchors(self) -> bool:
        """Whether anchors have yet to be fitted to the data."""
        return not self.is_anchor_free and (self.anchors == "auto" or not self.anchor_boxes.boxes)

    def problems(self) -> Iterator[Problem]:
        found = [*super().problems(), *self._level_problems()]
        yield from found or [*self._size_problems(), *self._anchor_problems()]

    def _level_problems(self) -> Iterator[Problem]:
        if not self.levels and (self.min_level or self.max_level):
            yield "min_level", f"must not pass max_level, {self.levels.stop - 1}."
        names = ["all", *map(str, range(1, 8))]
        for group in ("detection_generator", "loss"):
            for name in fields_of(getattr(self, group)):
                value = getattr(getattr(self, group), name)
                for key in value.keys() - names if isinstance(value, dict) else ():
                    hint = did_you_mean(key, names)
                    yield f"{group}.{name}", f'has "{key}", which is not a level, nor all.{hint}'
                if missing := [level for level in self.levels if at_level(value, level) is None]:
                    fix = f"Give each of {list(self.levels)} a value, or give one for all."
                    yield f"{group}.{name}", f"has no value for level {missing[0]}. {fix}"

    def _size_problems(self) -> Iterator[Problem]:
        stride = 2 ** (self.levels.stop - 1)
        if any(side % stride for side in self.size):
            nearest = [max(round(side / stride), 1) * stride for side in self.size]
            yield "input_size", f"must divide by the largest stride, {stride}. Try {[*nearest, 3]}."

    def _anchor_problems(self) -> Iterator[Problem]:
        anchors, generator, count = self.anchor_boxes, self.detection_generator, len(self.levels)
        are_free = {at_level(generator.box_type, level) == "anchor_free" for level in self.levels}
        if are_free - {self.is_anchor_free}:
            rule = "must be anchor_free when anchor_boxes.level_limits is set, and only then."
            yield "detection_generator.box_type", rule
        if (limits := anchors.level_limits) is not None:
            if len(limits) != count - 1 or any(a >= b for a, b in pairwise(limits)):
                rule = f"must hold {count - 1} rising sizes, between levels {list(self.levels)}."
                yield "anchor_boxes.level_limits", rule
            return
        if any(at_level(generator.scale_xy, level) < 1 for level in self.levels):
            yield "detection_generator.scale_xy", "must be at least 1, to reach all of a cell."
        found, wanted = len(anchors.boxes or []), count * anchors.anchors_per_scale
        if not self.needs_anchors and found != wanted:
            yield (
                "anchor_boxes.boxes",
                f"holds {found} anchors, but levels {list(self.levels)} with anchors_per_scale "
                f"{anchors.anchors_per_scale} take {wanted}. List that many, or set "
                "task.model.anchors to auto.",
            )


class YoloTaskConfig(DetectionTaskConfig):
    model: YoloModel = setting(YoloModel, "The network and its loss.")
    train_data: YoloDataConfig = setting(YoloDataConfig(is_training=True), "What to learn from.")
    validation_data: YoloDataConfig = setting(YoloDataConfig, "What to score on.")
    weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0, scales="decay")
    smart_bias_lr: float = setting(
        0.0, "With sgd_torch, the rate from which the warm-up of biases starts.", at_least=0
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.model.is_anchor_free and self.validation_data.parser.label_format == "dense":
            yield "validation_data.parser.label_format", "must be sparse without anchors."

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        names = "iou_thresh", "nms_thresh", "max_boxes", "pre_nms_points", "use_class_agnostic_nms"
        return *super().scoring_keys, *(f"model.detection_generator.{name}" for name in names)

    def parameter_groups(self, optimization: OptimizationConfig) -> list[ParameterGroup]:
        biases = ParameterGroup(
            pattern=["*/bias", "*/beta"], warmup_learning_rate=self.smart_bias_lr
        )
        is_torch = optimization.optimizer.type == "sgd_torch"
        return [*super().parameter_groups(optimization), *[biases] * is_torch]

    @property
    def loss_grows_with_batch(self) -> bool:
        return self.model.loss.use_scaled_loss
