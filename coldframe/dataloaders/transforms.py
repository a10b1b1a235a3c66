"""Runs `parser.transforms` on decoded examples, between the decoder and the parser."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe import registry
from coldframe.configs.data import ParserConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.configs.skeleton import Skeleton
from coldframe.configs.transforms import TransformChoice, listed
from coldframe.dataloaders.decoder import LABEL_IMAGE, Example
from coldframe.dataloaders.faults import FAULT, NOTES
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import ConfigError
from coldframe.ops import patches, random
from coldframe.ops.affine import Affine
from coldframe.ops.boxes import corners
from coldframe.ops.transforms.sample import IS_FOCUS, Sample, whole_pixels
from coldframe.ops.transforms.warping import IMAGE, size_of, whole_box
from coldframe.ops.tuning import branches

DONE = "is_transformed"
"""Marks an example, so that a parser which calls another does not apply the list twice."""
SALT = 0x7F4A7C15
"""Keeps the list's draws apart from those that the parser makes of the same seed."""
_LABEL = "groundtruth_"
_NAMES = "groundtruth_names"  # As stored, so not one for each box.
_MASKS = "groundtruth_instance_masks"
_MOVED = {"image", "groundtruth_keypoints", _MASKS, LABEL_IMAGE}
_ABOUT_THE_FILE = {"height", "width", "source_id", "file_name", "file", "record", FAULT, NOTES}


class _Pending(NamedTuple):
    """A sample, and the affine and canvas that it has yet to be drawn with."""

    sample: Sample
    affine: Affine
    size: tf.Tensor

    @classmethod
    def of(cls, sample: Sample) -> "_Pending":
        sample = sample.replace(image=tf.ensure_shape(sample.image, IMAGE.shape))
        return cls(sample, Affine(tf.eye(2, 3)), sample.size)

    def drawn(self) -> Sample:
        return self.sample.warp(self.affine, self.size)


class Transforms:
    """A list as YAML gives it: `dataset.map(decoder).map(Transforms(["blur"])).map(parser)`.

    Examples with keypoints need the `skeleton`, for its flip pairs.
    """

    def __init__(self, entries: Sequence[Any], skeleton: Skeleton | None = None) -> None:
        self.entries = checked_copy(ParserConfig(transforms=list(entries))).transforms
        self.group_size = math.prod(entry.get().group_size for entry in self.entries)
        """How many examples `apply` takes."""
        self._skeleton = skeleton
        # As functions, these are traced once for a whole group.
        traced = functools.partial(tf.function, autograph=False)
        self._steps = [
            traced(functools.partial(_step, entry, at == 0))
            for at, entry in enumerate(self.entries)
        ]
        self._start, self._finish = traced(self._as_sample), traced(_as_example)

    @classmethod
    def of(
        cls, config: ParserConfig, is_training: bool, skeleton: Skeleton | None = None
    ) -> "Transforms | None":
        if (entries := listed(config)) and not is_training:
            raise ConfigError("parser.transforms is for training. Empty it, or set is_training.")
        return cls(entries, skeleton) if entries else None

    @as_graph
    def __call__(self, example: Example, seed: tf.Tensor | None = None) -> Example:
        """As at the start of a run."""
        if self.group_size > 1:
            raise ConfigError(
                f"The transform {self._mixers} combines examples, so cannot be mapped over single "
                "ones. Use coldframe.Reader(data, decoder).dataset(parser)."
            )
        return self.apply([example], random.fresh_seed() if seed is None else seed)[0]

    def apply(
        self, examples: Sequence[Example], seed: tf.Tensor, progress: tf.Tensor | float = 0.0
    ) -> list[Example]:
        """One result for each of `group_size` examples. `progress` runs from 0 to 1 over a run."""
        count, stride = len(examples), 1
        seed = tf.bitwise.bitwise_xor(tf.cast(seed, tf.int64), [SALT, 0])
        seeds = iter(random.split(seed, count * len(self._steps)))
        items, progress = [self._start(e) for e in examples], tf.cast(progress, tf.float32)
        for entry, step in zip(self.entries, self._steps, strict=True):
            # Each example leads once. The stride grows, so that no image meets itself later on.
            span = stride * entry.get().group_size
            groups = [
                [items[at - at % span + (at + by) % span] for by in range(0, span, stride)]
                for at in range(count)
            ]
            items, stride = [step(group, next(seeds), progress) for group in groups], span
        return [self._finish(*pair) for pair in zip(items, examples, strict=True)]

    @property
    def _mixers(self) -> str:
        return " or ".join(str(e.type) for e in self.entries if e.get().group_size > 1)

    def _as_sample(self, example: Example) -> _Pending:
        self._check(example)
        objects = {k.removeprefix(_LABEL): example[k] for k in example if _is_label(k, example)}
        size = size_of(example["image"])
        number = tf.shape(next(iter(objects.values())))[0] if objects else 0
        boxes = objects.pop("boxes", tf.tile([[0.0, 0.0, 1.0, 1.0]], [number, 1])) * corners(size)
        if patches.FRAMES in objects:
            objects[patches.FRAMES] *= size[:, None]
        points = objects.pop("keypoints", tf.zeros([tf.shape(boxes)[0], 0, 2])) * size
        visibility = objects.pop("visibility", tf.fill(tf.shape(points)[:2], 2))
        order = self._skeleton.mirror_order if self._skeleton and points.shape[1] != 0 else []
        focus = whole_box(size)
        if "crop_box" in example:
            focus = example["crop_box"] * corners(size)
            objects[IS_FOCUS] = tf.range(tf.shape(boxes)[0]) == example["object_index"]
        masks = objects.pop("instance_masks", tf.zeros([tf.shape(boxes)[0], 0, 0], tf.uint8))
        planes = masks, example.get(LABEL_IMAGE, tf.zeros([0, 0], tf.int32))
        labels = boxes, points, visibility, *planes, objects, focus, tf.constant(order, tf.int32)
        # A faulty example is skipped, but its stand-in image still shows in its group's pictures.
        is_sound = tf.fill(tf.shape(boxes)[:1], tf.equal(example.get(FAULT, ""), ""))
        return _Pending.of(Sample(example["image"], size, *labels).keep(is_sound))

    def _check(self, example: Example) -> None:
        if "image" not in example or not IMAGE.is_compatible_with(example["image"]):
            raise ConfigError(
                "parser.transforms needs examples with an `image` of [height, width, 3] uint8, "
                "which this data's decoder does not give. Remove it."
            )
        if "groundtruth_keypoints" in example and self._skeleton is None:
            raise ConfigError("To mirror keypoints, give Transforms or the decoder a `skeleton`.")
        for key in example.keys() - _ABOUT_THE_FILE - _MOVED - {_NAMES}:
            shape = getattr(example[key], "shape", tf.TensorShape([]))
            if (shape.rank or 0) > 2 and not shape[1:].is_fully_defined():
                raise ConfigError(f"parser.transforms cannot move the examples' {key}. Remove it.")
            if self.group_size > 1 and not _is_label(key, example):
                raise ConfigError(
                    f"parser.transforms has {self._mixers}, which combines images, but the "
                    f"examples' {key} belongs to one image. Remove that transform."
                )


def _is_label(key: str, example: Example) -> bool:
    """Whether the entry has a row for each object."""
    return key.startswith(_LABEL) and key != _NAMES and example[key].shape.rank != 0


def _as_example(item: _Pending, example: Example) -> Example:
    sample = item.drawn()
    labels = sample.objects | {
        "boxes": sample.boxes / corners(sample.size),
        "keypoints": sample.keypoints / sample.size,
        "visibility": sample.visibility,
        "instance_masks": sample.masks,
    }
    if patches.FRAMES in labels:
        labels[patches.FRAMES] /= sample.size[:, None]
    changes = {_LABEL + name: values for name, values in labels.items()}
    changes["height"], changes["width"] = tf.unstack(tf.cast(sample.size, tf.int64), 2)
    changes |= {"image": sample.image, LABEL_IMAGE: sample.label_image}
    changes["crop_box"] = sample.focus / corners(sample.size)
    if IS_FOCUS in labels:
        rows = tf.cast(tf.where(labels[IS_FOCUS])[:, 0], tf.int32)
        changes["object_index"] = tf.concat([rows, [-1]], axis=0)[0]
    return {k: changes.get(k, v) for k, v in example.items() if k != _NAMES} | {DONE: True}


def _step(
    entry: TransformChoice,
    is_first: bool,
    group: list[_Pending],
    seed: tf.Tensor,
    progress: tf.Tensor,
) -> _Pending:
    settings, own, (chance_seed, seed) = entry.get(), group[0], random.split(seed, 2)

    def transformed() -> _Pending:
        # What the function does not use is pruned from the graph, so an affine draws no pixel.
        samples = [item.sample if is_first else item.drawn() for item in group]
        given = samples if len(group) > 1 else samples[0]
        match _function(str(entry.type))(given, seed, **settings.arguments()):
            case Sample() as sample if IMAGE.is_compatible_with(sample.image):
                return _Pending.of(sample)
            case Affine(matrix) as affine if len(group) == 1 and matrix.shape == (2, 3):
                return own._replace(affine=own.affine.then(affine))
            case (Affine(matrix) as affine, size) if len(group) == 1 and matrix.shape == (2, 3):
                return _Pending(own.sample, own.affine.then(affine), whole_pixels(size))
        raise ConfigError(
            f'The transform "{entry.type}" must return a Sample whose image is [height, width, 3] '
            "uint8, as from sample.replace(image=...). One that takes a single sample may return "
            "an Affine with a [2, 3] matrix instead, or such an Affine and a size."
        )

    is_on = (progress < settings.stop_at) | (settings.stop_at == 1)
    is_drawn = random.uniform(chance_seed) < settings.probability
    return branches.cond(is_on & is_drawn, transformed, lambda: own)


def _function(name: str) -> Callable[..., Any]:
    """A user's gets AutoGraph, if its source can be had, so that `if tensor:` works."""
    code = registry.variants(TransformChoice.family).get(name).build
    if not isinstance(code, str):
        with contextlib.suppress(Exception):
            return tf.autograph.to_graph(code)
    return registry.load(code)
