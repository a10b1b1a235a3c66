"""Derives the detector's `auto` settings from its data."""

import functools
import math
import re
from typing import Any

import numpy as np

from coldframe.configs.auto import AUTO, derive, is_auto, settled
from coldframe.configs.transforms import listed
from coldframe.console import log, printable
from coldframe.dataloaders.survey import Sizes, most_objects, sample_sizes
from coldframe.tasks import resolution
from coldframe.tasks.data import TaskData
from coldframe.tasks.sizing import derive_input_size, scales

SMALL, EASY_SIDE = 10, 24
"""The input should give all but this percentage of the objects a side of so many pixels."""
USUAL_SIDE, USUAL_SIDE_ON_ACCELERATOR = 288, 560
"""Of a square with as many pixels as an image should keep, however large its objects."""
USUAL_DETECTIONS, CANDIDATES_EACH = 100, 20
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = re.compile(r"left.*|right.*|(counter|anti)?clockwise|[lr]", re.IGNORECASE)
_GENERATOR = "model.detection_generator"


def size_detector(task: TaskData[Any]) -> None:
    config, names = task.config, task.classes.names.values()
    if is_auto(config, key := "train_data.parser.aug_rand_hflip"):
        sided = [name for name in names if any(map(_SIDES.fullmatch, _WORDS.findall(name)))]
        said = f'the class "{printable(sided[0])}"' if sided else "no class"
        derive(config, key, not sided, f"{said} names a side")
    splits = [d for d in (config.train_data, config.validation_data) if resolution.is_present(d)]
    _derive_counts(task, [task.build_reader(data) for data in splits])
    if config.model.input_size == AUTO:
        sizes = sample_sizes(task.build_reader(splits[0] if splits else config.train_data))
        _derive_size(task, sizes)
        _note_tiny_objects(task, sizes)


def _derive_counts(task: TaskData[Any], readers: list[Any]) -> None:
    config = task.config

    @functools.cache
    def crowd() -> int:
        return max(map(most_objects, readers), default=USUAL_DETECTIONS // 2)

    if is_auto(config, key := "train_data.parser.max_num_instances"):
        images = math.prod(entry.get().group_size for entry in listed(config.train_data.parser))
        joined = f", and a transform joins {images}" * (images > 1)
        reason = f"the most crowded image has {crowd():,} objects{joined}"
        derive(config, key, max(crowd() * images, 1), reason)
    if config.validation_data.parser.max_num_instances == AUTO:
        config.validation_data.parser.max_num_instances = max(crowd(), 1)
    if is_auto(config, key := f"{_GENERATOR}.max_num_detections"):
        reason = (
            f"half as many again as the most crowded image has, and {USUAL_DETECTIONS} at least"
        )
        derive(config, key, max(math.ceil(1.5 * crowd()), USUAL_DETECTIONS), reason)
    generator = config.model.detection_generator
    if generator.pre_nms_top_k == AUTO:
        generator.pre_nms_top_k = CANDIDATES_EACH * settled(generator.max_num_detections)


def _derive_size(task: TaskData[Any], sizes: Sizes) -> None:
    sides = np.sqrt(sizes.images.prod(axis=1))
    shares = np.sqrt(sizes.objects.prod(axis=1)) / sides[sizes.image_of]
    small = np.percentile(shares, SMALL) if len(shares) else 1.0
    usual = USUAL_SIDE_ON_ACCELERATOR if task.means.has_accelerator else USUAL_SIDE
    wanted = max(EASY_SIDE / max(small, 1e-6), usual)
    aim = f"{100 - SMALL}% of the objects have a side of {EASY_SIDE} px or more"
    if wanted > np.median(sides):
        aim = "they keep all their pixels"
    zooms = np.minimum(wanted / sides, 1.0)
    derive_input_size(task, sizes.images, zooms, task.config.model.size_multiple, aim)


def _note_tiny_objects(task: TaskData[Any], sizes: Sizes) -> None:
    model = task.config.model
    shown = np.sqrt(sizes.objects.prod(axis=1)) * scales(sizes.images, model.size)[sizes.image_of]
    if len(shown) and (share := np.mean(shown < model.strides[0])) > 0.05:
        log.warning(
            f"At this size {share:.0%} of the objects are under {model.strides[0]} px, and most of "
            "those will be missed. Give more --minutes or a larger task.model.input_size, or cut "
            "the images into tiles."
        )
