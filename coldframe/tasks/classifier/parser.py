"""The classifier's parser."""

from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.images import ORIGIN
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.transforms import Transforms
from coldframe.ops import images, random
from coldframe.ops.augment.letterbox import resample
from coldframe.ops.augment.mosaic import shrink_to
from coldframe.tasks.classifier.config import ClassifierDataConfig
from coldframe.tasks.classifier.mixing import mixed

OVERSIZE = 2
"""With `area`, training images are first shrunk to this many times the input."""


class ClassifierParser(ImageParser):
    """Gives uint8 pixels of `size`, and `shares` [C]: how much of each output the image is."""

    def __init__(self, size: tuple[int, int], num_classes: int, data: ClassifierDataConfig) -> None:
        self._size, self._num_classes, self._data = size, num_classes, data
        self._mixing = data.mixup_and_cutmix if data.is_training else None
        self.group_size = 2 if self._mixing else 1
        self.listed_transforms = Transforms.of(data.parser, data.is_training)
        self._averages = data.tf_resize_method == "area"
        if self._averages:
            self.fits_in = OVERSIZE * max(size), OVERSIZE * max(size)

    def before_transforms(self, example: Example) -> Example:
        """Labels leave the `groundtruth_` keys, whose rows are objects that a crop may drop."""
        kept = {k: v for k, v in example.items() if not k.startswith("groundtruth_")}
        if self.fits_in:
            side = max(self.fits_in)
            most = images.ImageInfo.fit(tf.shape(kept["image"])[:2], (int(side),) * 2).resized
            kept["image"] = shrink_to(kept["image"], tf.cast(most, tf.int32))
        return kept | {"shares": self._shares(example)}

    def window(self, example: Example, seed: tf.Tensor) -> tf.Tensor | None:
        if self._mixing or self._averages or not self._data.aug_crop:
            return None
        return self._random_box(tf.maximum(_declared(example), 1), seed)

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        image, data = example["image"], self._data
        if data.aug_crop and data.is_training:
            size = _declared(example) if ORIGIN in example else tf.shape(image)[:2]
            origin = tf.tile(example.get(ORIGIN, [0, 0]), [2])
            image = images.cut(image, self._random_box(size, seed) - origin)
        elif data.aug_crop:
            is_static = image.shape.is_fully_defined()
            top, left, bottom, right = self._middle(
                *(image.shape[:2] if is_static else tf.unstack(tf.shape(image)[:2]))
            )
            image = image[top:bottom, left:right]
        if image.shape.is_fully_defined():  # As in TFLite and ONNX, which resize only floats.
            image = tf.cast(image, tf.float32)
        pixels = (
            resample(image, self._size) if self._averages else tf.image.resize(image, self._size)
        )
        image = images.to_uint8(tf.minimum(pixels, 255.0) if self._averages else pixels)
        if data.is_training and settled(data.aug_rand_hflip):
            image = images.mirror(image, random.uniform(tf.reverse(seed, [0])) < 0.5)
        return tf.ensure_shape(image, [*self._size, 3]), {"shares": self._shares(example)}

    def parse_group(
        self, examples: list[Example], seed: tf.Tensor, progress: tf.Tensor
    ) -> list[Parsed]:
        if not self._mixing:
            return [self.parse(examples[0], seed)]
        seeds = random.split(seed, 4)
        pair = [self.parse(example, own) for example, own in zip(examples, seeds, strict=False)]
        is_multilabel = self._data.is_multilabel
        return [
            mixed(pair[n], pair[1 - n], self._mixing, seeds[2 + n], is_multilabel) for n in (0, 1)
        ]

    def from_device_labels(self, labels: Labels) -> Labels:
        return labels

    def _shares(self, example: Example) -> tf.Tensor:
        if "shares" in example:
            return example["shares"]
        each = tf.one_hot(example["groundtruth_outputs"], self._num_classes)
        return tf.minimum(tf.reduce_sum(each, axis=0), 1.0)

    def _middle(self, height: Any, width: Any) -> list[Any]:
        """Model Garden's square, in whole numbers or in tensors."""
        share = np.float32(self._data.center_crop_fraction)
        if isinstance(height, int):
            exact = share * np.float32(min(height, width))
            side = max(int(exact), 1)
            top, left = (int((np.float32(length) - exact) / 2) for length in (height, width))
        else:
            size = tf.cast(tf.stack([height, width]), tf.float32)
            exact = share * tf.reduce_min(size)
            side = tf.maximum(tf.cast(exact, tf.int32), 1)
            top, left = tf.unstack(tf.cast((size - exact) / 2, tf.int32), 2)
        return [top, left, top + side, left + side]

    def _random_box(self, size: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Inception's crop. Where none is found, the middle is taken."""
        start, extent, _ = tf.raw_ops.StatelessSampleDistortedBoundingBox(
            image_size=tf.concat([size, [3]], axis=0),
            bounding_boxes=[[[0.0, 0.0, 1.0, 1.0]]],
            min_object_covered=0.1,
            seed=seed,
            aspect_ratio_range=[3 / 4, 4 / 3],
            area_range=self._data.crop_area_range,
            max_attempts=10,
        )
        box = tf.concat([start[:2], start[:2] + extent[:2]], axis=0)
        return tf.where(tf.reduce_all(extent[:2] == size), self._middle(*tf.unstack(size, 2)), box)


def _declared(example: Example) -> tf.Tensor:
    return tf.cast(tf.stack([example["height"], example["width"]]), tf.int32)
