"""The keypoint parser."""

import math

import tensorflow as tf

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES, count
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.groundtruths import CUT
from coldframe.dataloaders.images import ORIGIN
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.streams import as_graph
from coldframe.dataloaders.transforms import Transforms
from coldframe.errors import ConfigError
from coldframe.ops import random
from coldframe.ops.boxes import corners
from coldframe.ops.padding import pad_max_instances
from coldframe.ops.tuning import branches
from coldframe.records.pixels import SYMMETRIC
from coldframe.tasks.keypoints.colour_distortion import distort_colour
from coldframe.tasks.keypoints.config import KeypointParserConfig, KeypointTaskConfig
from coldframe.tasks.keypoints.crops import Crop, Recolour
from coldframe.tasks.keypoints.heatmaps import Gaussians

EDGE = 1e-3
"""In the image's pixels. Stored fractions put a point on a box's edge this far to either side."""


def skeleton_of(config: KeypointTaskConfig) -> Skeleton:
    if config.skeleton is None:
        raise ConfigError(
            "task.skeleton is not set. Pass the data.yaml that `coldframe convert` wrote for "
            "keypoints (for a COCO folder, with --format=coco_keypoints), or list the parts under "
            "task.skeleton.names."
        )
    return config.skeleton


class KeypointParser(ImageParser):
    """Crops one object, and labels it in one of two forms.

    Both have `parts` [2P] (x, y, x, y, ... as fractions of the crop), `part_visibilities` [P],
    `parts_in_crop` [P], and the crop's geometry. With `targets: host`, pixels are in [-1, 1], and
    there are `heatmaps`, `background_heatmaps` and the string `image_ids`. With `targets: device`
    pixels stay uint8, and `heatmaps` draws the same maps in the training step.
    """

    host_range, host_only = SYMMETRIC, ("image_ids",)

    def __init__(
        self,
        task: KeypointTaskConfig,
        config: KeypointParserConfig | None = None,
        *,
        is_training: bool = False,
        dtype: str = "float32",
    ) -> None:
        self._config = config or KeypointParserConfig()
        self._model, self._heatmaps, self._skeleton = task.model, task.heatmaps, skeleton_of(task)
        self._is_training, self._dtype = is_training, dtype
        self.listed_transforms = Transforms.of(self._config, is_training, self._skeleton)
        self._has_background = self._config.targets == "host" or task.losses.background != "unused"
        self._outward = [s * self._config.aug_box_shift_extent for s in (-1.0, -1.0, 1.0, 1.0)]

    @as_graph
    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        size = tf.stack([example["height"], example["width"]])
        crop, recolour = self.crop(example["crop_box"] * corners(size), size, seed)
        part = crop.within(tf.cast(example[ORIGIN], tf.float32)) if ORIGIN in example else crop
        pixels = part.pixels(example["image"], recolour)
        labels = self._labels(example, tf.cast(size, tf.float32), crop) | geometry(crop, size)
        if self._config.targets == "device":
            return pixels, labels
        maps = self.heatmaps(labels)
        labels = {k: v for k, v in labels.items() if k not in ("target", "neighbours")}
        image = tf.cast(tf.cast(pixels, tf.float32) * (2 / 255) - 1.0, self._dtype)
        return image, labels | maps | {"image_ids": example["source_id"][None]}

    def window(self, example: Example, seed: tf.Tensor) -> tf.Tensor:
        size = tf.stack([example["height"], example["width"]])
        box = example["crop_box"] * corners(size)
        if self._model.margin is None and not self._config.warps:
            return box + self._outward  # Cheaper than drawing the crop twice.
        return self.crop(box, size, seed)[0].source

    def crop(self, box: tf.Tensor, size: tf.Tensor, seed: tf.Tensor) -> tuple[Crop, Recolour]:
        """The crop of a pixel box and the change to its colours, which only training varies."""
        config, model = self._config, self._model
        if not self._is_training:
            return Crop.around(box, size, model.size, model.margin), tf.identity
        choices, sides, jitter, colours = tf.split(random.uniform(seed, [16]), [3, 4, 4, 5])
        shifts, flips, recolours = tf.unstack(
            choices < [config.aug_box_shift_probability, 0.5, config.aug_color_probability]
        )
        box = tf.where(shifts, box + sides * self._outward, box)
        may_flip = config.aug_rand_hflip and self._skeleton.flip_pairs
        crop = Crop.around(box, size, model.size, model.margin, flips if may_flip else False)
        if config.warps:
            crop = crop.jittered(
                (2 * jitter[0] - 1) * math.radians(config.aug_rotation),
                config.aug_scale_min + jitter[1] * (config.aug_scale_max - config.aug_scale_min),
                (2 * jitter[2:] - 1) * config.aug_translate,
            )

        def recolour(image: tf.Tensor) -> tf.Tensor:
            return branches.cond(
                recolours,
                lambda: distort_colour(image, colours, fast=config.aug_color_fast),
                lambda: image,
            )

        return crop, recolour if config.aug_color_probability else tf.identity

    def heatmaps(self, labels: Labels) -> Labels:
        """The maps of device-form labels, for one example or a batch."""
        size, switches = self._model.heatmap_size, self._heatmaps.background
        target = Gaussians(**labels["target"])
        maps = {"heatmaps": target.draw(size)}
        if self._has_background:
            order, terms = self._skeleton.mirror_order, []
            if switches.add_target_left_right_pairs:
                terms.append(target.of_partners(order))
            if switches.add_non_target_parts:
                terms.append(neighbours := Gaussians(**labels["neighbours"]))
                if switches.add_non_target_left_right_pairs:
                    terms.append(neighbours.of_partners(order))
            maps["background_heatmaps"] = (
                Gaussians.join(terms).draw(size) if terms else tf.zeros_like(maps["heatmaps"])
            )
        return maps

    def from_device_labels(self, labels: Labels) -> Labels:
        """Those of serving have no parts to draw."""
        return labels | self.heatmaps(labels) if "target" in labels else labels

    def _labels(self, example: Example, size: tf.Tensor, crop: Crop) -> Labels:
        model, parts = self._model, list(range(len(self._skeleton.names)))
        order = tf.where(crop.is_mirrored, self._skeleton.mirror_order, parts)
        # A first row without labels stands for a box that covers no object.
        own = example["object_index"] + 1
        points, visibility = (
            tf.gather(_with_empty_row(example[name]), order, axis=1)
            for name in ("groundtruth_keypoints", "groundtruth_visibility")
        )
        points = crop.transform.points(points * size)
        centres = tf.where(visibility[..., None] > 0, points / model.heatmap_stride, 0.0)
        if self._heatmaps.round_centres:
            centres = tf.round(centres)
        sigmas = self._sigmas(_with_empty_row(example["groundtruth_area"]), crop)

        centre, sigma, seen = (tf.gather(values, own) for values in (centres, sigmas, visibility))
        is_labelled = seen > 0
        nearest = tf.round(centre)
        in_crop = is_labelled & tf.reduce_all((nearest >= 0) & (nearest < model.heatmap_size), -1)
        target = Gaussians(centre[None], sigma[None], tf.cast(is_labelled, tf.float32)[None])
        labels = {
            "parts": tf.reshape(tf.reverse(centre / model.heatmap_size, [1]), [-1]),
            "part_visibilities": seen,
            "parts_in_crop": in_crop,
            "target": target._asdict(),
            # In training that is the augmentation's doing, and no fault of the data.
            NOTES: {}
            if self._is_training
            else {"parts outside their crop": count(is_labelled & ~in_crop)},
        }
        switches = self._heatmaps.background
        if self._has_background and switches.add_non_target_parts:
            edge = EDGE * crop.scale
            counts = tf.reduce_all((points >= -edge) & (points <= crop.extent + edge), axis=-1)
            counts &= visibility >= (1 if switches.non_target_include_occluded else 2)
            is_other = tf.range(tf.shape(counts)[0]) != own
            rows = tf.squeeze(tf.where(is_other & tf.reduce_any(counts, axis=1)), 1)
            everyone = Gaussians(centres, sigmas, tf.cast(counts, tf.float32))
            neighbours = {name: tf.gather(v, rows) for name, v in everyone._asdict().items()}
            if self._config.targets == "device":
                limit = self._config.max_num_instances
                neighbours = {name: pad_max_instances(v, limit) for name, v in neighbours.items()}
                labels[NOTES][CUT] = tf.maximum(tf.size(rows) - limit, 0)
            labels["neighbours"] = neighbours
        return labels

    def _sigmas(self, areas: tf.Tensor, crop: Crop) -> tf.Tensor:
        """[n, P], in cells."""
        if self._heatmaps.scale_sigmas_by_area:
            sides = tf.sqrt(areas) * (2 * crop.scale / self._model.heatmap_stride)
            return sides[:, None] * self._skeleton.tolerances
        return tf.zeros([tf.size(areas), len(self._skeleton.names)]) + self._heatmaps.cell_sigmas


def geometry(crop: Crop, image_size: tf.Tensor) -> Labels:
    """The labels that lead from a crop's heatmaps back to its image."""
    return {
        "transform": crop.transform.matrix,
        "extent": crop.filled,
        "image_size": tf.cast(image_size, tf.float32),
    }


def _with_empty_row(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.zeros([1, *values.shape[1:]], values.dtype), values], axis=0)
