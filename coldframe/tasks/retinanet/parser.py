"""RetinaNet's parser."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.groundtruths import CUT, groundtruths
from coldframe.dataloaders.images import photo_fit
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.transforms import Transforms
from coldframe.ops import images, random
from coldframe.ops.augment.autoaugment import autoaugment
from coldframe.ops.boxes import decode_boxes, has_area, mirror_boxes, to_pixels
from coldframe.ops.padding import pad_max_instances
from coldframe.ops.tuning import branches, devices, resampling
from coldframe.records.pixels import IMAGENET, Normalisation
from coldframe.tasks.retinanet.anchors import Anchors, join_levels
from coldframe.tasks.retinanet.config import RetinaNetModel, RetinaNetParserConfig
from coldframe.tasks.retinanet.targets import BoxLabels, Targets, Thresholds, assign_targets


def padded_size(model: RetinaNetModel) -> tuple[int, int]:
    """`input_size`, rounded up to a multiple of the largest stride."""
    stride = 2**model.max_level
    height, width = (-(-side // stride) * stride for side in model.size)
    return height, width


def build_anchors(model: RetinaNetModel) -> Anchors:
    levels, anchor = range(model.min_level, model.max_level + 1), model.anchor
    return Anchors(
        padded_size(model), levels, anchor.num_scales, anchor.aspect_ratios, anchor.anchor_size
    )


class _Placement(NamedTuple):
    """An image, what is still to be done to it, and where that will leave its boxes."""

    image: tf.Tensor
    is_mirrored: bool | tf.Tensor
    info: images.ImageInfo
    boxes: tf.Tensor

    def pixels(self) -> tf.Tensor:
        """As floats, unpadded."""
        return images.resize_and_crop(images.mirror(self.image, self.is_mirrored), self.info)


class RetinaNetParser(ImageParser):
    """Scales an image into the model's input, and labels it in one of two forms.

    With `targets: host` the image is normalised, and the labels are per anchor. With
    `targets: device` it stays uint8, and the labels are padded `boxes`, `classes` and `weights`,
    of which `targets` makes the same per-anchor values in the training step. With
    `resize_on_device` the image may still be as stored, and `normalised` finishes it.
    """

    def __init__(
        self,
        model: RetinaNetModel,
        config: RetinaNetParserConfig | None = None,
        *,
        is_training: bool = False,
        dtype: str = "bfloat16",
    ) -> None:
        self._config = config or RetinaNetParserConfig()
        self._size, self._padded_size = model.size, padded_size(model)
        self._is_training, self._dtype = is_training, dtype
        self.listed_transforms = Transforms.of(self._config, is_training)
        self.anchors = build_anchors(model)
        # Some transforms are measured in the stored image's pixels.
        is_plain = not (self.listed_transforms or self._config.use_autoaugment)
        if is_plain and self._config.targets == "device":
            self.fits_in = photo_fit(model.size, self._config.aug_scale_max)

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        config = self._config
        placed = self._place(example["image"], example["groundtruth_boxes"], seed)
        usable = has_area(placed.boxes)
        if self._is_training and config.skip_crowd_during_training:
            usable &= ~example["groundtruth_is_crowd"]
        keep = tf.squeeze(tf.where(usable), 1)
        classes = example.get("groundtruth_outputs", example["groundtruth_classes"])
        weights = example.get("groundtruth_weights", tf.ones_like(classes, tf.float32))
        columns = (placed.boxes, tf.cast(classes, tf.int32), weights)
        objects = BoxLabels(*(tf.gather(values, keep) for values in columns))

        form = self._host_form if config.targets == "host" else self._device_form
        image, labels = form(placed, objects)
        labels["image_info"] = tf.stack(placed.info)
        if not self._is_training:
            limit = config.max_num_instances
            labels["groundtruths"] = groundtruths(example, labels["image_info"], limit)
        return image, labels

    def normalised(self, pixels: tf.Tensor, labels: Labels) -> tf.Tensor:
        """The model's inputs, from a batch in the device form."""
        if "canvas_info" in labels:
            info = images.ImageInfo.of(labels["canvas_info"])
            return resampling.to_inputs(pixels, info, labels["canvas_mirror"])
        return images.normalise(pixels, images.ImageInfo.of(labels["image_info"]).extent)

    def targets(self, labels: Labels) -> Targets:
        """Per-anchor targets of a batch of device-form labels."""
        thresholds = Thresholds(self._config.match_threshold, self._config.unmatched_threshold)
        objects = BoxLabels(*(labels[name] for name in BoxLabels._fields))
        return assign_targets(self.anchors, objects, thresholds)

    def from_host_labels(self, labels: Labels) -> Labels:
        classes = devices.as_index(join_levels(labels["cls_targets"], 1)[..., 0])
        boxes = join_levels(labels["box_targets"], 4)
        weights = labels["cls_weights"], labels["box_weights"]
        return labels | {"targets": Targets(classes, boxes, *weights)}

    def from_device_labels(self, labels: Labels) -> Labels:
        return labels | {"targets": self.targets(labels)}

    def from_device_pixels(
        self, pixels: tf.Tensor, labels: Labels
    ) -> tuple[tf.Tensor, Normalisation]:
        return self.normalised(pixels, labels), IMAGENET

    def boxes_of(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and outputs of a row that is `shown`. The host form has them only as targets."""
        if "boxes" in labels:
            return labels["boxes"], labels["classes"]
        outputs, offsets, *_ = labels["targets"]
        boxes = decode_boxes(offsets[outputs >= 0], self.anchors.flat[outputs >= 0]).numpy()
        rows = np.unique(np.column_stack([boxes.round(), outputs[outputs >= 0]]), axis=0)
        return rows[:, :4], rows[:, 4].astype(int)

    def _place(self, image: tf.Tensor, boxes: tf.Tensor, seed: tf.Tensor) -> _Placement:
        config, size = self._config, tf.shape(image)[:2]
        if not self._is_training:
            info = images.ImageInfo.fit(size, self._size)
            return _Placement(image, False, info, info.to_input(to_pixels(boxes, size)))

        policy_seed, draw_seed = random.split(seed, 2)
        flip, scale, *position = tf.unstack(random.uniform(draw_seed, [4]))
        zoom = config.aug_scale_min + scale * (config.aug_scale_max - config.aug_scale_min)
        info = images.ImageInfo.fit(size, self._size, zoom, tf.stack(position))
        is_mirrored = config.aug_rand_hflip and flip < 0.5
        boxes = to_pixels(tf.where(is_mirrored, mirror_boxes(boxes), boxes), size)
        if config.use_autoaugment:
            image, boxes = autoaugment(images.mirror(image, is_mirrored), boxes, policy_seed)
            is_mirrored = False
        return _Placement(image, is_mirrored, info, info.to_input(boxes))

    def _device_form(self, placed: _Placement, objects: BoxLabels) -> Parsed:
        limit = self._config.max_num_instances
        labels = {
            name: pad_max_instances(values, limit, -1 if name == "classes" else 0)
            for name, values in objects._asdict().items()
        }
        if self._is_training:
            labels[NOTES] = {CUT: tf.maximum(tf.size(objects.classes) - limit, 0)}
        if not (self._is_training and self._config.resize_on_device):
            # An image has a static shape in TFLite, which cannot pad uint8.
            if placed.image.shape.is_fully_defined():
                return images.to_uint8(images.pad_image(placed.pixels(), self._padded_size)), labels
            return images.pad_image(images.to_uint8(placed.pixels()), self._padded_size), labels
        fits = tf.reduce_all(placed.info.original <= self._padded_size)
        pixels, labels["canvas_info"] = branches.cond(
            fits,
            lambda: (placed.image, tf.stack(placed.info)),
            lambda: (images.to_uint8(placed.pixels()), tf.stack(placed.info.finished())),
        )
        labels["canvas_mirror"] = fits & placed.is_mirrored
        return images.pad_image(pixels, self._padded_size), labels

    def _host_form(self, placed: _Placement, objects: BoxLabels) -> Parsed:
        pixels = tf.cast(images.normalise(placed.pixels()), self._dtype)
        batch = {name: values[None] for name, values in objects._asdict().items()}
        targets = Targets(*(tf.squeeze(values, 0) for values in self.targets(batch)))
        return images.pad_image(pixels, self._padded_size), {
            "anchor_boxes": {k: tf.constant(v) for k, v in self.anchors.by_level.items()},
            "cls_targets": self.anchors.split(tf.cast(targets.classes, tf.int64)),
            "box_targets": self.anchors.split(targets.boxes),
            "cls_weights": targets.class_weights,
            "box_weights": targets.box_weights,
        }
