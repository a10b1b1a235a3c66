"""The detector's parser."""

import tensorflow as tf

from coldframe.ops.augment.letterbox import letterbox, letterbox_bytes
from coldframe.ops.images import ImageInfo
from coldframe.tasks.box_parser import BoxParser


class DetectorParser(BoxParser):
    """Centres an image on a grey canvas. Its labels are those of `BoxParser`."""

    def place(self, image: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ImageInfo]:
        return (letterbox_bytes if self._is_training else letterbox)(image, self._size)
