"""DETR's network, losses and decoding."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.auto import AUTO, derive, settled
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.errors import plural
from coldframe.ops.boxes import centre_and_size, corners
from coldframe.ops.images import ImageInfo
from coldframe.ops.nms import best_first
from coldframe.ops.tuning import devices
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.box_sizing import BoxSizing
from coldframe.tasks.detection import DetectionServing, DetectionTask
from coldframe.tasks.detr import losses
from coldframe.tasks.detr.config import USUAL_QUERIES, DetrTaskConfig
from coldframe.tasks.detr.model import Detr
from coldframe.tasks.detr.parser import DetrParser
from coldframe.tasks.images import ImageTask
from coldframe.tasks.serving import ServingInputs

SPARE_QUERIES = 1.2
EASY_SIDE, USUAL_SIDE, MOST_ZOOM = 48, 640, 2
"""In pixels, of the smaller objects and of an image. Its cells are large, so enlarging helps."""


class DetrServing(DetectionServing):
    any_size_formats = ("saved_model", "onnx")
    """Padding that a user adds cannot be masked, so an export had better take the image whole."""

    def parse_fixed(self, given: ServingInputs) -> Parsed:
        parser: Any = copy.copy(self.parser)
        parser.is_portable = True
        return parser(self.example(given), tf.zeros([2], tf.int64))


class DetrTask(DetectionTask[DetrTaskConfig], ImageTask[DetrTaskConfig]):
    serving_class = DetrServing

    def complete_config(self) -> None:
        config, sizing = self.config, BoxSizing(self)
        sizing.derive_parsers()
        objects = settled(config.train_data.parser.max_num_instances)
        if config.model.num_queries == AUTO:
            objects = max(objects, sizing.crowd)
            count = math.ceil(SPARE_QUERIES * objects) if objects > USUAL_QUERIES else USUAL_QUERIES
            derive(
                config,
                "model.num_queries",
                count,
                f"an image has up to {plural(objects, 'object')}",
            )
        for data in (config.train_data, config.validation_data):
            limits = data.parser.max_num_instances, config.model.num_queries
            data.parser.max_num_instances = min(map(settled, limits))
        sizing.derive_size(config.model.size_multiple, EASY_SIDE, USUAL_SIDE, MOST_ZOOM)

    def build_model(self) -> keras.Model:
        return Detr(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> DetrParser:
        model, least = self.config.model, self.config.min_short_side
        return DetrParser(model, data.parser, is_training=data.is_training, min_short_side=least)

    def prepare(self, inputs: Any, labels: Labels, training: bool = True) -> tuple[Any, Labels]:
        canvases, labels = super().prepare(inputs, labels, training)
        return (canvases, ImageInfo.of(labels["image_info"]).extent), labels

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        first = 0 if self.config.losses.auxiliary else -1
        logits, boxes = outputs["logits"][:, first:], outputs["boxes"][:, first:]
        shares = labels["boxes"] / corners(ImageInfo.of(labels["image_info"]).extent)[:, None]
        classes = tf.cast(labels["classes"], tf.float32)
        objects = losses.Objects(tf.concat(centre_and_size(shares), -1), classes, labels["weights"])
        targets = self._matched(tf.stop_gradient(logits), tf.stop_gradient(boxes), objects)
        return losses.set_losses(logits, boxes, targets, self.config.losses)

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        """Each query gives its best class. There is no NMS."""
        info, outputs = ImageInfo.of(labels["image_info"]), model(inputs, training=False)
        is_used = np.array([id >= 0 for id in self.classes.ids_by_output], np.float32)
        scores = tf.nn.softmax(outputs["logits"][:, -1])[..., :-1] * is_used
        boxes = losses.to_corners(outputs["boxes"][:, -1]) * corners(info.extent)[:, None]
        classes = tf.argmax(scores, axis=2, output_type=devices.index_type())
        return self.detections(boxes, tf.reduce_max(scores, 2), classes, info, choose=best_first)

    @property
    def fit(self) -> dict[str, Any]:
        mean = [round(255 * value) for value in self.normalisation.mean]
        return {"place": "top_left", "padding": mean, "interpolation": "antialiased"}

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        return self.draw_objects(inputs, labels["boxes"], labels["classes"])

    @functools.cached_property
    def _matched(self) -> Callable[..., losses.Objects]:
        """Compiled on every device, which keeps its loops off the host."""
        function = functools.partial(losses.matched, config=self.config.losses)
        return tf.function(lambda *args: function(*args), jit_compile=True, autograph=False)
