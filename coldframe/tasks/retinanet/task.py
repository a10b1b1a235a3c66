"""RetinaNet's network, targets, losses and decoding."""

import functools
from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf

from coldframe.dataloaders.parser import Labels
from coldframe.evaluation.box_statistics import concentric_iou
from coldframe.models.retinanet import build_retinanet
from coldframe.ops import images
from coldframe.ops.boxes import clip_boxes, decode_boxes
from coldframe.ops.losses import focal_loss, huber_loss
from coldframe.ops.nms import take, top_candidates
from coldframe.records.pixels import IMAGENET
from coldframe.tasks import resolution
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.detection import DetectionTask
from coldframe.tasks.images import ImageTask
from coldframe.tasks.retinanet.anchors import Anchors, join_levels
from coldframe.tasks.retinanet.config import RetinaNetTaskConfig
from coldframe.tasks.retinanet.parser import RetinaNetParser, build_anchors, padded_size
from coldframe.tasks.retinanet.trimming import trim_input

C = TypeVar("C", bound=RetinaNetTaskConfig)


class RetinaNetTask(DetectionTask[C], ImageTask[C]):
    def build_model(self) -> keras.Model:
        model = self.config.model
        return build_retinanet(
            input_size=padded_size(model),
            backbone=model.backbone,
            neck=model.decoder,
            head=model.head,
            norm=model.norm_activation,
            min_level=model.min_level,
            max_level=model.max_level,
            num_classes=self.classes.size,
            anchors_per_cell=model.anchor.per_cell,
        )

    def resolve(self) -> C:
        """Only a run trims the input: other code gets the size that it asked for."""
        config = super().resolve()
        if config.model.trim_input and resolution.is_present(config.train_data):
            trim_input(config.model, self.build_reader(config.train_data))
        return config

    def build_parser(self, data: Any) -> RetinaNetParser:
        return RetinaNetParser(
            self.config.model, data.parser, is_training=data.is_training, dtype=data.dtype
        )

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        settings, targets = self.config.losses, labels["targets"]
        logits, offsets = (tf.cast(values, tf.float32) for values in self._flatten(outputs))
        alpha, gamma = settings.focal_loss_alpha, settings.focal_loss_gamma
        classes = focal_loss(logits, targets.classes, targets.class_weights, alpha, gamma)
        boxes = huber_loss(offsets, targets.boxes, targets.box_weights, settings.huber_loss_delta)
        positives = tf.reduce_sum(tf.cast(targets.box_weights > 0, tf.float32), axis=1)
        weight = settings.loss_weight
        return {
            "cls_loss": Loss(weight * classes, positives, offset=1.0),
            "box_loss": Loss(weight * settings.box_loss_weight * boxes, positives, offset=1.0),
        }

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        settings = self.config.model.detection_generator
        info = images.ImageInfo.of(labels["image_info"])
        logits, offsets = self._flatten(model(inputs, training=False))
        # Only the candidates are decoded, and only their logits become scores.
        best, anchors, outputs = top_candidates(tf.cast(logits, tf.float32), settings.pre_nms_top_k)
        chosen = tf.cast(take(offsets, anchors), tf.float32)
        boxes = decode_boxes(chosen, tf.gather(self._anchors.flat, anchors))
        return self.detections(
            clip_boxes(boxes, info.output[:, None]),
            tf.sigmoid(best),
            outputs,
            info,
            iou_threshold=settings.nms_iou_threshold,
            score_threshold=self.lowest_score,
            max_detections=settings.max_num_detections,
            per_class=not settings.use_class_agnostic_nms,
        )

    @property
    def lowest_score(self) -> float:
        return self.config.model.detection_generator.pre_nms_score_threshold

    @property
    def fit(self) -> dict[str, Any]:
        return {
            "place": "top_left",
            "padding": [round(255 * m) for m in IMAGENET.mean],
            "interpolation": "bilinear",
        }

    def anchor_fit(self, sizes: np.ndarray, image_size: np.ndarray) -> np.ndarray:
        first_cells = [boxes[0, 0].reshape(-1, 4) for boxes in self._anchors.by_level.values()]
        anchors = np.concatenate(first_cells)
        scale = np.min(self.config.model.size / image_size)
        return concentric_iou(sizes * scale, anchors[:, 2:] - anchors[:, :2]).max(axis=1)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        parser = self.build_parser(self.config.train_data)
        image, labels = parser.shown(inputs, labels)
        return self.draw_objects(image, *parser.boxes_of(labels))

    @functools.cached_property
    def _anchors(self) -> Anchors:
        return build_anchors(self.config.model)

    def _flatten(self, outputs: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, N, classes] logits and [B, N, 4] offsets."""
        logits = join_levels(outputs["cls_outputs"], self.classes.size)
        return logits, join_levels(outputs["box_outputs"], 4)
