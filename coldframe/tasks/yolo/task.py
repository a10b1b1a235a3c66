"""YOLO's network, labels, losses and decoding."""

import copy
import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.class_table import label_map_path
from coldframe.configs.data import DataConfig
from coldframe.console import log
from coldframe.dataloaders.class_scan import scan_classes
from coldframe.dataloaders.decoder import Decoder
from coldframe.dataloaders.parser import Labels
from coldframe.errors import ConfigError
from coldframe.evaluation.box_statistics import concentric_iou
from coldframe.ops import images
from coldframe.ops.augment.letterbox import GREY
from coldframe.ops.boxes import clip_boxes
from coldframe.ops.nms import take, top_candidates
from coldframe.ops.tuning import devices
from coldframe.records.classes import ClassTable
from coldframe.records.pixels import UNIT
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.detection import DetectionTask
from coldframe.tasks.images import ImageTask
from coldframe.tasks.yolo.anchor_fitting import fit_anchors, mean_fit, sample_box_sizes
from coldframe.tasks.yolo.boxes import Level, to_corners
from coldframe.tasks.yolo.coco80 import COCO_IDS, Coco80Decoder
from coldframe.tasks.yolo.config import AnchorBox, YoloTaskConfig, at_level
from coldframe.tasks.yolo.losses import LossRules, Sums, darknet_loss, scaled_loss
from coldframe.tasks.yolo.model import build_yolo
from coldframe.tasks.yolo.parser import YoloParser, build_levels
from coldframe.tasks.yolo.targets import SparseLabels


class YoloTask(DetectionTask[YoloTaskConfig], ImageTask[YoloTaskConfig]):
    own_normalisation = UNIT

    def build_model(self) -> keras.Model:
        return build_yolo(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> YoloParser:
        model = self.config.model
        return YoloParser(model, data.parser, is_training=data.is_training, dtype=data.dtype)

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        sums = {name: self._level_loss(labels, outputs[name], name) for name in self._levels}
        if not self.config.model.loss.use_scaled_loss:
            box, classes, objectness, *_ = map(tf.add_n, zip(*sums.values(), strict=True))
            return {"box_loss": Loss(box), "cls_loss": Loss(classes), "obj_loss": Loss(objectness)}
        # The recipes' rates assume means that are multiplied by the batch, over three levels.
        weight = self.config.train_data.batch_size * 3 / len(sums)
        losses = {}
        for name, level in sums.items():
            losses[f"box_loss_{name}"] = Loss(weight * level.box, level.assignments)
            losses[f"cls_loss_{name}"] = Loss(weight * level.classes, level.assignments)
            losses[f"obj_loss_{name}"] = Loss(weight * level.objectness, level.slots)
        return losses

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        settings = self.config.model.detection_generator
        info, outputs = images.ImageInfo.of(labels["image_info"]), model(inputs, training=False)
        boxes, scores = [], []
        for name, level in self._levels.items():
            logits = level.flatten(outputs[name])
            boxes.append(level.decode(logits[..., :4], level.slots()) * level.stride)
            scores.append(tf.sigmoid(logits[..., 4:5]) * tf.sigmoid(logits[..., 5:]))
        best, slots, classes = top_candidates(tf.concat(scores, 1), settings.pre_nms_points)
        return self.detections(
            clip_boxes(to_corners(take(tf.concat(boxes, 1), slots)), info.output[:, None]),
            best,
            classes,
            info,
            iou_threshold=settings.nms_thresh,
            score_threshold=self.lowest_score,
            max_detections=settings.max_boxes,
            per_class=not settings.use_class_agnostic_nms,
        )

    def complete_config(self) -> None:
        super().complete_config()
        if self.config.model.needs_anchors:
            self._fit_anchors()

    def resolve(self) -> YoloTaskConfig:
        self._note_strong_colours()
        return super().resolve()

    def stated_names(self) -> dict[int, str] | None:
        config = self.config
        if not any(map(self._is_coco80, (config.train_data, config.validation_data))):
            return super().stated_names()
        by_id = copy.deepcopy(config)
        by_id.model.num_classes = max(COCO_IDS) + 1
        names = super().stated_names() or scan_classes(self._unlabelled_reader(), by_id) or {}
        config.model.num_classes = None  # So the ids are packed, which gives 80 again.
        return {id: names.get(id, str(id)) for id in COCO_IDS}

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        if classes and self._is_coco80(data) and classes.ids_by_output == COCO_IDS:
            return Coco80Decoder(regenerate_source_id=data.decoder.get().regenerate_source_id)
        return super().build_decoder(data, classes)

    @property
    def l2_weight_decay(self) -> float:
        return self.config.weight_decay

    @property
    def lowest_score(self) -> float:
        return self.config.model.detection_generator.iou_thresh

    @property
    def fit(self) -> dict[str, Any]:
        parser = self.config.validation_data.parser
        if parser.label_format == "dense":
            fit = {"place": "centre", "padding": [0] * 3, "odd_pixel": True}
            return fit | {"interpolation": "bilinear"}
        place = "centre" if parser.letter_box else "stretch"
        return {"place": place, "padding": [GREY] * 3, "interpolation": "area"}

    def anchor_fit(self, sizes: np.ndarray, image_size: np.ndarray) -> np.ndarray:
        if self.config.model.is_anchor_free:
            return np.ones(len(sizes))
        scale = self.config.model.size / image_size
        scale = scale.min() if self.config.train_data.parser.letter_box else scale
        anchors = np.concatenate([level.anchors for level in self._levels.values()])
        return concentric_iou(sizes * scale, anchors[:, ::-1]).max(axis=1)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        image, labels = self.parser_for(training=True).shown(inputs, labels)
        boxes = labels["bbox"] * np.tile(image.shape[:2], 2)
        return self.draw_objects(image, boxes, labels["classes"].astype(int))

    @functools.cached_property
    def _levels(self) -> dict[str, Level]:
        return build_levels(self.config.model)

    def _level_loss(self, labels: Labels, logits: tf.Tensor, name: str) -> Sums:
        settings = self.config.model.loss
        rules = LossRules(*(at_level(getattr(settings, k), int(name)) for k in LossRules._fields))
        sparse = SparseLabels(*(labels[key][name] for key in SparseLabels._fields))
        sparse = sparse._replace(inds=devices.as_index(sparse.inds))
        loss = scaled_loss if settings.use_scaled_loss else darknet_loss
        return loss(logits, sparse, labels["bbox"], self._levels[name], rules)

    def _note_strong_colours(self) -> None:
        """A recipe's 0.2 means a fifth more or less. Without its anchors, it means five times."""
        model, parser = self.config.model, self.config.train_data.parser
        for name in ("aug_rand_saturation", "aug_rand_brightness"):
            amount = getattr(parser, name)
            if (model.darknet_based_model or model.is_anchor_free) and 0 < amount < 0.5:
                log.warning(
                    f"task.train_data.parser.{name} is {amount:g}, which for a Darknet or "
                    f"anchor-free model is a factor: up to {1 / amount:.2g} times. For changes of "
                    f"{amount:.0%}, set it to {1 + amount:g}."
                )

    def _is_coco80(self, data: DataConfig) -> bool:
        """A label map or another number of classes says that the data is not COCO."""
        is_asked = data.decoder.type == "simple_decoder" and data.decoder.get().coco91_to_80
        has_own_ids = data.tfds_name or label_map_path(self.config)
        fits = self.config.model.num_classes == len(COCO_IDS)
        return is_asked and data.is_set and fits and not has_own_ids

    def _fit_anchors(self) -> None:
        model, data = self.config.model, self.config.train_data
        if not data.is_set:
            raise ConfigError(
                "Anchors are fitted to the training data, but task.train_data.input_path is not "
                "set. Set it, list task.model.anchor_boxes.boxes, or use a run's params.yaml."
            )
        sizes = sample_box_sizes(self.build_reader(data), model.size, data.parser.letter_box)
        anchors = fit_anchors(sizes, len(model.levels) * model.anchor_boxes.anchors_per_scale)
        model.anchors = None
        model.anchor_boxes.boxes = [AnchorBox(box=box) for box in anchors.tolist()]
        shown = ", ".join(f"{width:.0f}x{height:.0f}" for width, height in anchors)
        fit = mean_fit(sizes, anchors)
        log.info(f"Anchors fitted to {len(sizes):,} boxes, with a mean IoU of {fit:.2f}: {shown}.")
