"""The parser of the detector with masks."""

import tensorflow as tf

from coldframe.configs.detection import BoxParserConfig, ImageModelConfig
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Labels
from coldframe.ops import patches
from coldframe.tasks.detector.parser import DetectorParser
from coldframe.tasks.masks.decoder import FRAMES, PATCHES


class MaskParser(DetectorParser):
    """Adds `masks` [M, side, side] of 0 and 1, each of which fills its box."""

    def __init__(
        self,
        model: ImageModelConfig,
        config: BoxParserConfig | None = None,
        *,
        is_training: bool = False,
        side: int = 28,
    ) -> None:
        super().__init__(model, config, is_training=is_training)
        self._side = side

    def extras(self, example: Example, is_mirrored: tf.Tensor) -> Labels:
        if PATCHES not in example:
            return {}
        own, boxes = (example[PATCHES], example[FRAMES]), example["groundtruth_boxes"]
        masks = patches.in_boxes(*own, boxes, self._side)
        return {"masks": tf.where(is_mirrored, tf.reverse(masks, [2]), masks)}
