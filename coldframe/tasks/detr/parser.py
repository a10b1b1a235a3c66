"""DETR's parser."""

import tensorflow as tf

from coldframe.configs.detection import BoxParserConfig
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.ops import images, random
from coldframe.ops.images import ImageInfo
from coldframe.ops.smooth_resize import smooth_resize
from coldframe.records.pixels import Normalisation
from coldframe.tasks.box_parser import BoxParser
from coldframe.tasks.detr.config import DetrModel


class DetrParser(BoxParser):
    """Puts an image at the top left of the canvas. Its labels are those of `BoxParser`."""

    is_portable = False
    """Whether to use only ops that ONNX and TFLite have."""

    def __init__(
        self,
        model: DetrModel,
        config: BoxParserConfig | None = None,
        *,
        is_training: bool = False,
        min_short_side: int | None = None,
    ) -> None:
        super().__init__(model, config, is_training=is_training)
        self._short_side, self._min_short_side = model.short_side, is_training and min_short_side

    def place(self, image: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ImageInfo]:
        original, canvas = tf.cast(tf.shape(image)[:2], tf.float32), tf.constant(self._size, float)
        factor = tf.reduce_min(canvas / original)
        if side := self._short_side:
            if self._min_short_side:
                side -= tf.round((side - self._min_short_side) * random.uniform(seed))
            factor = tf.minimum(factor, side / tf.reduce_min(original))
        size = tf.maximum(tf.floor(original * factor + 0.001), 1.0)
        pixels = smooth_resize(image, tf.cast(size, tf.int32), is_portable=self.is_portable)
        info = ImageInfo(original, canvas, size / original, tf.zeros([2]))
        return images.pad_image(pixels, self._size), info

    def prepare(self, pixels: tf.Tensor, labels: Labels, to: Normalisation) -> Parsed:
        """Padding is zero once normalised."""
        return images.normalise(pixels, ImageInfo.of(labels["image_info"]).extent, to=to), labels
