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
from coldframe.tasks.sizing import derive_input_size, job_of, scales

SMALL, EASY_SIDE = 0.1, 24
"""The input should give all but this share of the objects a side of so many pixels."""
USUAL_SIDE, USUAL_SIDE_ON_ACCELERATOR = 288, 560
"""Of a square with as many pixels as an image should keep, however large its objects."""
TINY_SIDE = 8
CELL, MOST_UNDER_A_CELL = 16, 0.3
"""With a larger share of objects under a cell of level 4, level 3 is needed whatever it costs."""
AMPLE_EXAMPLES = 10_000
"""Where the time allows so many with level 3, objects under two cells are worth it too."""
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
    if AUTO in ((model := config.model).input_size, model.min_level):
        sizes = sample_sizes(task.build_reader(splits[0] if splits else config.train_data))
        if model.input_size == AUTO:
            _derive_size(task, sizes)
        zooms = scales(sizes.images, model.size)[sizes.image_of]
        _fit_cells(task, np.sqrt(sizes.objects.prod(axis=1)) * zooms, sizes.shares)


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
    relative = np.sqrt(sizes.objects.prod(axis=1)) / sides[sizes.image_of]
    order = relative.argsort()
    small = relative[order][sizes.shares[order].cumsum() >= SMALL].min(initial=1.0)
    usual = USUAL_SIDE_ON_ACCELERATOR if task.means.has_accelerator else USUAL_SIDE
    wanted = max(EASY_SIDE / max(small, 1e-6), usual)
    aim = f"{1 - SMALL:.0%} of the objects have a side of {EASY_SIDE} px or more"
    if wanted > np.median(sides):
        aim = "they keep all their pixels"
    zooms = np.minimum(wanted / sides, 1.0)
    derive_input_size(task, sizes.images, zooms, task.config.model.size_multiple, aim)


def _fit_cells(task: TaskData[Any], sides: np.ndarray, shares: np.ndarray) -> None:
    """To the `sides` that the objects have in the input."""
    config, tiny = task.config, np.sum(sides < TINY_SIDE) / max(len(sides), 1)
    if is_auto(config, key := "model.min_level"):
        coarse, small = (shares[sides < cells * CELL].sum() for cells in (1, 2))
        has_time = job_of(task).examples(math.prod(config.model.size)) >= AMPLE_EXAMPLES
        is_finer = coarse > MOST_UNDER_A_CELL or (small > SMALL and has_time)
        reason = f"{small:.0%} of the objects are under {2 * CELL} px and {coarse:.0%} under {CELL}"
        reason += ", but finer cells would take too long" * bool(small > SMALL and not is_finer)
        derive(config, key, min(3 if is_finer else 4, config.model.max_level), reason)
    if tiny > 0.05:
        log.warning(
            f"At this size {tiny:.0%} of the objects are under {TINY_SIDE} px, and most of "
            "those will be missed. Give more --minutes or a larger task.model.input_size, or cut "
            "the images into tiles."
        )
