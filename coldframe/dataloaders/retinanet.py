"""RetinaNet's parser."""

import tensorflow as tf

from coldframe.configs.retinanet import RetinaNetModel, RetinaNetParserConfig
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES
from coldframe.dataloaders.groundtruths import CUT, groundtruths
from coldframe.dataloaders.parser import Labels, Parsed, Parser
from coldframe.ops import images, random
from coldframe.ops.anchors import Anchors, Targets, assign_targets
from coldframe.ops.autoaugment import autoaugment
from coldframe.ops.boxes import has_area, mirror_boxes, to_pixels
from coldframe.ops.padding import pad_max_instances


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


class RetinaNetParser(Parser):
    """Scales an image into the model's input, and labels it in one of two forms.

    With `targets: host` the image is normalised, and the labels are per anchor. With
    `targets: device` it stays uint8, and the labels are padded `boxes`, `classes` and `weights`,
    of which `targets` makes the same per-anchor values in the training step.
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
        self.anchors = build_anchors(model)

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        config = self._config
        pixels, boxes, info = self._place(example["image"], example["groundtruth_boxes"], seed)
        usable = has_area(boxes)
        if self._is_training and config.skip_crowd_during_training:
            usable &= ~example["groundtruth_is_crowd"]
        keep = tf.where(usable)[:, 0]
        classes = example.get("groundtruth_outputs", example["groundtruth_classes"])
        weights = example.get("groundtruth_weights", tf.ones_like(classes, tf.float32))
        objects = {"boxes": boxes, "classes": tf.cast(classes, tf.int32), "weights": weights}
        objects = {name: tf.gather(values, keep) for name, values in objects.items()}

        if config.targets == "device" and example["image"].shape.is_fully_defined():
            # As in TFLite, which cannot pad uint8.
            pixels = images.pad_image(pixels, self._padded_size)
        form = self._host_form if config.targets == "host" else self._device_form
        image, labels = form(pixels, objects, info)
        labels["image_info"] = tf.stack(info)
        if not self._is_training:
            limit = config.max_num_instances
            labels["groundtruths"] = groundtruths(example, labels["image_info"], limit)
        return image, labels

    def targets(self, objects: Labels) -> Targets:
        """Per-anchor targets of a batch of device-form labels."""
        return assign_targets(
            self.anchors.flat,
            objects["boxes"],
            objects["classes"],
            objects["weights"],
            self._config.match_threshold,
            self._config.unmatched_threshold,
        )

    def _place(
        self, image: tf.Tensor, boxes: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, images.ImageInfo]:
        """Augments, scales and crops. Gives unpadded float pixels, and boxes in those pixels."""
        config, size = self._config, tf.shape(image)[:2]
        if not self._is_training:
            info = images.ImageInfo.fit(size, self._size)
            return images.resize_and_crop(image, info), info.to_input(to_pixels(boxes, size)), info

        policy_seed, draw_seed = random.split(seed, 2)
        draws = random.uniform(draw_seed, [4])
        if config.aug_rand_hflip:
            image, boxes = tf.cond(
                draws[0] < 0.5,
                lambda: (tf.reverse(image, [1]), mirror_boxes(boxes)),
                lambda: (image, boxes),
            )
        boxes = to_pixels(boxes, size)
        if config.use_autoaugment:
            image, boxes = autoaugment(image, boxes, policy_seed)
        zoom = config.aug_scale_min + draws[1] * (config.aug_scale_max - config.aug_scale_min)
        info = images.ImageInfo.fit(size, self._size, zoom, draws[2:])
        return images.resize_and_crop(image, info), info.to_input(boxes), info

    def _device_form(self, pixels: tf.Tensor, objects: Labels, info: images.ImageInfo) -> Parsed:
        limit = self._config.max_num_instances
        labels = _padded(objects, limit)
        if self._is_training:
            labels[NOTES] = {CUT: tf.maximum(tf.size(objects["classes"]) - limit, 0)}
        return images.pad_image(images.to_uint8(pixels), self._padded_size), labels

    def _host_form(self, pixels: tf.Tensor, objects: Labels, info: images.ImageInfo) -> Parsed:
        image = images.pad_image(tf.cast(images.normalise(pixels), self._dtype), self._padded_size)
        # No object is cut. One row of padding gives an image without objects something to index.
        batch = {
            "boxes": tf.pad(objects["boxes"], [[0, 1], [0, 0]])[None],
            "classes": tf.pad(objects["classes"], [[0, 1]], constant_values=-1)[None],
            "weights": tf.pad(objects["weights"], [[0, 1]])[None],
        }
        targets = Targets(*(values[0] for values in self.targets(batch)))
        return image, {
            "anchor_boxes": {k: tf.constant(v) for k, v in self.anchors.by_level.items()},
            "cls_targets": self.anchors.split(tf.cast(targets.classes, tf.int64)),
            "box_targets": self.anchors.split(targets.boxes),
            "cls_weights": targets.class_weights,
            "box_weights": targets.box_weights,
        }


def _padded(objects: Labels, limit: int) -> Labels:
    return {
        name: pad_max_instances(values, limit, -1 if name == "classes" else 0)
        for name, values in objects.items()
    }
