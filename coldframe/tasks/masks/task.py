"""The anchor-free detector, with a mask for each object."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.boxes import SimpleDecoder
from coldframe.dataloaders.parser import Labels
from coldframe.drawing.colours import colour_of
from coldframe.drawing.regions import draw_regions
from coldframe.errors import ConfigError
from coldframe.evaluation.box_analysis import CONFIDENT
from coldframe.evaluation.box_scores import FIGURES
from coldframe.evaluation.mask_scores import MASK_FIGURES
from coldframe.ops.nms import take
from coldframe.ops.tuning import devices
from coldframe.records.classes import ClassTable
from coldframe.tasks.base import Loss
from coldframe.tasks.detector.losses import Targets
from coldframe.tasks.detector.model import by_cell
from coldframe.tasks.detector.task import DetectorTask
from coldframe.tasks.masks.decoder import PATCHES, MaskDecoder
from coldframe.tasks.masks.evaluator import MaskEvaluator
from coldframe.tasks.masks.model import build_mask_model, mask_logits
from coldframe.tasks.masks.parser import MaskParser
from coldframe.tasks.masks.pasting import Masks, pasted
from coldframe.tasks.masks.serving import MaskServing
from coldframe.tasks.serving import SHOWN_FROM

WHITE = 255, 255, 255


class MaskTask(DetectorTask):
    config: Any
    main_metric = "mask_AP"
    directions: ClassVar = dict.fromkeys([*FIGURES, *MASK_FIGURES], "higher")
    serving_class, evaluator_class = MaskServing, MaskEvaluator
    picture_legend = "true outlines in white"

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        boxes = super().build_decoder(data, classes)
        if not isinstance(boxes, SimpleDecoder):
            raise ConfigError(
                "Masks are read from records by simple_decoder or label_map_decoder, and not from "
                "TFDS or clips. Name a dataset with polygons or masks as input_path."
            )
        return MaskDecoder(boxes)

    def build_model(self) -> keras.Model:
        return build_mask_model(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> MaskParser:
        side = self.config.losses.mask_size
        return MaskParser(self.config.model, data.parser, is_training=data.is_training, side=side)

    def more_losses(self, labels: Labels, outputs: Any, targets: Targets) -> dict[str, Loss]:
        settings, masks = self.config.losses, tf.cast(labels["masks"], tf.float32)
        cells, owners, weights = _learners(targets, masks, settings.num_sampled_masks)
        mixes, boxes = take(by_cell(outputs["mixes"]), cells), take(labels["boxes"], owners)
        head = self.config.model.mask_head
        logits = mask_logits(outputs["prototypes"], mixes, boxes, head, settings.mask_size)
        entropy = tf.reduce_mean(tf.nn.softplus(logits) - logits * take(masks, owners), [2, 3])
        total, count = (tf.reduce_sum(values, axis=1) for values in (entropy * weights, weights))
        return {"mask_loss": Loss(settings.mask_weight * total, count, offset=1.0)}

    def more_results(
        self, outputs: Any, cells: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        head, mixes = self.config.model.mask_head, take(by_cell(outputs["mixes"]), cells)
        logits = mask_logits(outputs["prototypes"], mixes, boxes, head, head.output_size)
        return {"masks": tf.sigmoid(logits)}

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray:
        image, found = example["image"], Masks(prediction)
        keys = prediction.get("track_ids", prediction["classes"])
        is_shown = prediction["scores"][: len(found)] >= prediction.get(SHOWN_FROM, CONFIDENT)
        regions = [
            (*found.within_box(at), colour_of(keys[at])) for at in is_shown.nonzero()[0].tolist()
        ]
        image = draw_regions(image, regions)
        if PATCHES in example:
            boxes = example["groundtruth_boxes"] * np.tile(image.shape[:2], 2)
            truth = zip(example[PATCHES], boxes, strict=True)
            outlines = [(*pasted(*pair, image.shape[:2]), WHITE) for pair in truth]
            image = draw_regions(image, outlines, fills=False)
        return super().draw({"image": image}, prediction)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        ids, size = self.classes.ids_by_output, inputs.shape[:2]
        rows = zip(labels["masks"], labels["boxes"], labels["classes"], strict=True)
        regions = [(*pasted(mask, box, size), colour_of(ids[n])) for mask, box, n in rows if n >= 0]
        return super().draw_input(draw_regions(inputs, regions), labels)


def _learners(targets: Targets, masks: tf.Tensor, most: int) -> tuple[tf.Tensor, ...]:
    """[B, K] cells that learn a mask, their objects and their weights.

    Each object's best cell comes first, and among those the ones whose boxes are worst.
    """
    (batch, objects), owners = masks.shape[:2], devices.as_index(targets.owner)
    places = owners + objects * devices.indices(batch or tf.shape(masks)[0])[:, None]
    best = tf.math.unsorted_segment_max(targets.quality, places, tf.shape(masks)[0] * objects)
    shares = tf.math.divide_no_nan(targets.quality, tf.gather(best, places))
    shares *= targets.weights * take(tf.reduce_max(masks, axis=[2, 3]), owners)
    _, cells = tf.math.top_k(shares * (1 - 0.01 * targets.quality), min(most, owners.shape[1]))
    cells = devices.as_index(cells)
    return cells, take(owners, cells), take(shares, cells)
