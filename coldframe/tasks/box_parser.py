"""The parser of detectors that find their targets in the training step."""

import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.configs.detection import BoxParserConfig, ImageModelConfig
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.groundtruths import CUT
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.transforms import Transforms
from coldframe.ops import images, random
from coldframe.ops.augment.mosaic import shrink_to
from coldframe.ops.boxes import has_area, mirror_boxes, to_pixels
from coldframe.ops.padding import pad_max_instances

MOST_CROWDS = 16
"""Boxes around crowds in one image. Any further ones are taught as background."""


class BoxParser(ImageParser):
    """Puts an image in the model's input, as uint8, and pads its objects.

    The labels are pixel `boxes` [M, 4], `classes` [M] (-1 for padding), `weights` [M], the boxes
    of `crowds`, and `image_info`.
    """

    def __init__(
        self,
        model: ImageModelConfig,
        config: BoxParserConfig | None = None,
        *,
        is_training: bool = False,
    ) -> None:
        self._config = config or BoxParserConfig(max_num_instances=100)
        self._size, self._is_training = model.size, is_training
        height, width = (side * self._config.max_oversize for side in self._size)
        self.fits_in = height, width
        self.listed_transforms = Transforms.of(self._config, is_training)

    def place(self, image: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, images.ImageInfo]:
        """The pixels of the input, as floats or bytes, and where the image lies in them."""
        raise NotImplementedError

    def extras(self, example: Example, is_mirrored: tf.Tensor) -> Labels:
        """Further labels with a row for each of the example's objects, to be padded with zeros."""
        return {}

    def before_transforms(self, example: Example) -> Example:
        """A photograph may have fifty times the pixels that the model will see."""
        size = tf.shape(example["image"])[:2]
        most = images.ImageInfo.fit(size, self._size, self._config.max_oversize).resized
        return example | {"image": shrink_to(example["image"], tf.cast(most, tf.int32))}

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        image, boxes = example["image"], example["groundtruth_boxes"]
        is_mirrored = tf.constant(False)
        if self._is_training and settled(self._config.aug_rand_hflip):
            draw, seed = random.split(seed, 2)
            is_mirrored = random.uniform(draw) < 0.5
            image = images.mirror(image, is_mirrored)
            boxes = tf.where(is_mirrored, mirror_boxes(boxes), boxes)
        pixels, info = self.place(image, seed)
        if pixels.dtype != tf.uint8:  # Resampling can pass 255 by a rounding error.
            pixels = images.to_uint8(tf.minimum(pixels, 255.0))
        image = tf.ensure_shape(pixels, [*self._size, 3])
        boxes = info.to_input(to_pixels(boxes, info.original))
        labels = self._objects(example, boxes, self.extras(example, is_mirrored))
        return image, labels | {"image_info": tf.stack(info)}

    def from_device_labels(self, labels: Labels) -> Labels:
        return labels

    def _objects(self, example: Example, boxes: tf.Tensor, extras: Labels) -> Labels:
        limit, is_crowd = settled(self._config.max_num_instances), example["groundtruth_is_crowd"]
        classes = example.get("groundtruth_outputs", example["groundtruth_classes"])
        weights = example.get("groundtruth_weights", tf.ones_like(classes, tf.float32))
        kept = tf.where(has_area(boxes) & ~is_crowd)[:, 0]
        labels = {
            "boxes": pad_max_instances(boxes, limit, indices=kept),
            "classes": pad_max_instances(tf.cast(classes, tf.int32), limit, -1, indices=kept),
            "weights": pad_max_instances(weights, limit, indices=kept),
            "crowds": pad_max_instances(boxes, MOST_CROWDS, indices=tf.where(is_crowd)[:, 0]),
        }
        labels |= {k: pad_max_instances(rows, limit, indices=kept) for k, rows in extras.items()}
        if self._is_training:
            labels[NOTES] = {CUT: tf.maximum(tf.size(kept) - limit, 0)}
        return labels
