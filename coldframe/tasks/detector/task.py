"""The anchor-free detector's network, losses and decoding."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.dataloaders.parser import Labels
from coldframe.ops.augment.letterbox import GREY
from coldframe.ops.boxes import clip_boxes
from coldframe.ops.images import ImageInfo
from coldframe.ops.nms import take, top_candidates
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.detection import DetectionTask
from coldframe.tasks.detector import losses
from coldframe.tasks.detector.config import DetectorTaskConfig
from coldframe.tasks.detector.model import Cells, build_detector, by_cell, decode
from coldframe.tasks.detector.parser import DetectorParser
from coldframe.tasks.detector.sizing import size_detector
from coldframe.tasks.images import ImageTask

OBJECTS = ("boxes", "classes", "weights", "crowds")


class DetectorTask(DetectionTask[DetectorTaskConfig], ImageTask[DetectorTaskConfig]):
    def complete_config(self) -> None:
        size_detector(self)

    def build_model(self) -> keras.Model:
        return build_detector(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> DetectorParser:
        return DetectorParser(self.config.model, data.parser, is_training=data.is_training)

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        settings, model = self.config.losses, self.config.model
        logits, sides = by_cell(outputs["classes"]), by_cell(outputs["sides"])
        objects = {name: labels[name] for name in OBJECTS}
        targets = self._targets(tf.stop_gradient(logits), tf.stop_gradient(sides), objects)
        scores = losses.quality_focal_loss(logits, targets, settings.focal_power)
        overlap, entropy = losses.box_losses(sides, targets, self.cells, model.head.distances)
        count = tf.reduce_sum(targets.quality * targets.weights, axis=1)
        return {
            "cls_loss": Loss(settings.class_weight * scores, count, offset=1.0),
            "iou_loss": Loss(settings.iou_weight * overlap, count, offset=1.0),
            "side_loss": Loss(settings.distribution_weight * entropy, count, offset=1.0),
        } | self.more_losses(labels, outputs, targets)

    def more_losses(self, labels: Labels, outputs: Any, targets: losses.Targets) -> dict[str, Loss]:
        """For a task that learns more of each object."""
        return {}

    def more_results(
        self, outputs: Any, cells: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Given each detection's cell, and its box in the input's pixels, cut to the image."""
        return {}

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        settings = self.config.model.detection_generator
        info, outputs = ImageInfo.of(labels["image_info"]), model(inputs, training=False)
        # Only the candidates are decoded, and only their logits become scores.
        count = settled(settings.pre_nms_top_k)
        best, cells, classes = top_candidates(by_cell(outputs["classes"]), count)
        centres, strides = (tf.gather(values, cells) for values in self.cells)
        sides = take(by_cell(outputs["sides"]), cells)
        boxes = decode(sides, centres, strides, self.config.model.head.distances)
        boxes = clip_boxes(boxes, info.output[:, None])

        def extras(kept: tf.Tensor) -> dict[str, tf.Tensor]:
            shown = info.to_input(info.to_original(take(boxes, kept)))
            return self.more_results(outputs, take(cells, kept), shown)

        return self.detections(
            boxes,
            tf.sigmoid(best),
            classes,
            info,
            extras=extras,
            iou_threshold=settings.nms_iou_threshold,
            score_threshold=self.lowest_score,
            max_detections=settled(settings.max_num_detections),
            per_class=not settings.use_class_agnostic_nms,
        )

    @property
    def lowest_score(self) -> float:
        return self.config.model.detection_generator.pre_nms_score_threshold

    @property
    def fit(self) -> dict[str, Any]:
        return {"place": "centre", "padding": [GREY] * 3, "interpolation": "area"}

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        return self.draw_objects(inputs, labels["boxes"], labels["classes"])

    @functools.cached_property
    def cells(self) -> Cells:
        return Cells.of(self.config.model.size, self.config.model.strides)

    @functools.cached_property
    def _targets(self) -> Callable[..., losses.Targets]:
        """Compiled on every device, which fuses its many small ops and keeps them off the host."""
        model, assignment = self.config.model, self.config.assignment
        function = functools.partial(losses.targets_of, model=model, assignment=assignment)
        return tf.function(lambda *args: function(*args), jit_compile=True, autograph=False)
