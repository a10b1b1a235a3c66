"""Semantic segmentation."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from PIL import ImageColor

from coldframe.configs.auto import settled
from coldframe.dataloaders.decoder import LABEL_IMAGE, Example
from coldframe.dataloaders.parser import Labels
from coldframe.drawing.captions import draw_key
from coldframe.drawing.colours import Colour, colour_of
from coldframe.drawing.regions import draw_label_image
from coldframe.errors import ConfigError
from coldframe.ops.images import ImageInfo
from coldframe.ops.tuning import devices
from coldframe.records.classes import ClassTable
from coldframe.records.keys import IGNORED_PIXEL
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.data import Predicted
from coldframe.tasks.images import ImageTask, check_class_weights, class_logits, stored_names
from coldframe.tasks.segmenter.config import SegmenterTaskConfig, SourceMasks
from coldframe.tasks.segmenter.decoder import PixelDecoder
from coldframe.tasks.segmenter.evaluator import PixelEvaluator
from coldframe.tasks.segmenter.losses import pixel_loss
from coldframe.tasks.segmenter.model import build_segmenter
from coldframe.tasks.segmenter.parser import SegmenterParser
from coldframe.tasks.segmenter.serving import SegmenterServing
from coldframe.tasks.segmenter.sizing import PixelSizing, classes_in_masks
from coldframe.tasks.segmenter.statistics import PixelStatistics
from coldframe.tasks.tiling import TiledTask


class SegmenterTask(TiledTask[SegmenterTaskConfig], ImageTask[SegmenterTaskConfig]):
    main_metric, higher_is_better = "mean_iou", True
    directions: ClassVar = {"iou": "higher", "pixel_accuracy": "higher"}
    picture_legend = "truth on the left"

    def stated_names(self) -> dict[int, str] | None:
        reader = None if self.config.model.num_classes else self._unlabelled_reader()
        first = reader and next(iter(reader.examples().take(1).as_numpy_iterator()), None)
        if reader and not (first and len(first["groundtruth_classes"])):
            return classes_in_masks(reader, self.config.losses.ignore_label)
        return None

    def complete_config(self) -> None:
        config, last = self.config, max(self.classes.names)
        if last > IGNORED_PIXEL:
            raise ConfigError(f"{self.classes.source}: has the id {last}, but masks hold 0 to 255.")
        PixelSizing(self).derive_all()
        check_class_weights(settled(config.losses.class_weights), self.classes)
        source = config.source_masks or SourceMasks()
        if any(0 < len(listed) <= last for listed in (source.values, source.colours)):
            raise ConfigError(
                f"task.source_masks must list each id from 0 to {last}. Add the rest."
            )

    def build_decoder(self, data: Any, classes: ClassTable | None) -> PixelDecoder:
        return PixelDecoder(classes, self.config.losses.ignore_label, stored_names(data, classes))

    def build_model(self) -> keras.Model:
        return build_segmenter(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> SegmenterParser:
        return SegmenterParser(self.config.model.size, data)

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        total, count = self._loss(outputs, labels["masks"])
        return {"pixel_loss": Loss(self.config.losses.loss_weight * total, count)}

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        ids = self.classes.ids_by_output
        logits = class_logits(model(inputs, training=False), self.classes)
        whole, info = tf.image.resize(logits, inputs.shape[1:3]), ImageInfo.of(labels["image_info"])
        best = tf.argmax(whole, axis=3, output_type=devices.index_type())
        mask = tf.gather(tf.constant(np.maximum(ids, 0), best.dtype), best)
        return {"mask": mask, "logits": logits, "extent": info.extent, "image_size": info.original}

    def joined(self, rows: Iterator[Predicted]) -> Iterator[Predicted]:
        completed = self._serving.completed
        return ((example, completed(prediction)) for example, prediction in super().joined(rows))

    def build_evaluator(self) -> PixelEvaluator:
        return PixelEvaluator(self.classes)

    def build_serving(self) -> SegmenterServing:
        return self._serving

    def build_statistics(self, data: Any) -> PixelStatistics:
        return PixelStatistics(self.classes)

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray:
        image = example["image"]
        found = self._drawn(image, self._serving.completed(prediction)[LABEL_IMAGE])
        if LABEL_IMAGE not in example:
            return found
        truth = self._drawn(image, self._ids_of(example[LABEL_IMAGE].astype(np.uint8)))
        return np.hstack([truth, np.full_like(image[:, :4], 255), found])

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        return self._drawn(inputs, self._ids_of(labels["masks"]))

    def _ids_of(self, outputs: np.ndarray) -> np.ndarray:
        """Ignored pixels get an id that no class has."""
        table = np.full(256, max(set(range(256)) - set(self.classes.names)), np.uint8)
        for entry in self.classes:
            table[entry.output] = entry.id
        return np.asarray(table[outputs])

    def _drawn(self, image: np.ndarray, ids: np.ndarray) -> np.ndarray:
        counts, names = np.bincount(ids.ravel(), minlength=256), self.classes.names
        shown = sorted((id for id in names if counts[id]), key=lambda id: -counts[id])
        lines = [(names[id], self._colours[id]) for id in shown]
        return draw_key(draw_label_image(image, ids, self._colours), lines)

    @functools.cached_property
    def _serving(self) -> SegmenterServing:
        return SegmenterServing(self.serving_parser(), self.config, self.classes)

    @functools.cached_property
    def _colours(self) -> dict[int, Colour]:
        """Those of the training masks, if they had any."""
        own: list[Any] = [
            *map(ImageColor.getrgb, (self.config.source_masks or SourceMasks()).colours)
        ]
        return {id: own[id] if own else colour_of(id) for id in self.classes.names}

    @functools.cached_property
    def _loss(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        """Compiled on every device, which fuses its many passes over all pixels."""
        settings = self.config.losses
        weights = settled(settings.class_weights)
        return tf.function(
            lambda logits, masks: pixel_loss(logits, masks, settings, weights),
            jit_compile=True,
            autograph=False,
        )
