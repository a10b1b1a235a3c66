"""Derives from its data the `auto` settings that every detector with a `BoxParser` has."""

import functools
import math
import re
from typing import Any

import numpy as np

from coldframe.configs.auto import AUTO, derive, is_auto
from coldframe.configs.transforms import listed
from coldframe.console import log, printable
from coldframe.dataloaders.survey import Sizes, most_objects, sample_sizes
from coldframe.tasks import resolution
from coldframe.tasks.data import TaskData
from coldframe.tasks.sizing import derive_input_size, scales

SMALL = 0.1
"""The share of the objects that may be smaller than a model finds easily."""
USUAL_SIDE_ON_ACCELERATOR = 560
TINY_SIDE, MOST_TINY = 8, 0.05
USUAL_CROWD = 50
"""Stands for the objects of the most crowded image where there is no data."""
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = re.compile(r"left.*|right.*|(counter|anti)?clockwise|[lr]", re.IGNORECASE)


class BoxSizing:
    """The data is read only for what is `auto`."""

    def __init__(self, task: TaskData[Any]) -> None:
        self._task, self._config = task, (config := task.config)
        self._names = task.classes.names.values()
        self._splits = [*filter(resolution.is_present, (config.train_data, config.validation_data))]

    @functools.cached_property
    def crowd(self) -> int:
        """The objects of the most crowded image."""
        readers = map(self._task.build_reader, self._splits)
        return max(map(most_objects, readers), default=USUAL_CROWD)

    @functools.cached_property
    def sizes(self) -> Sizes:
        return sample_sizes(self._task.build_reader([*self._splits, self._config.train_data][0]))

    @property
    def sides(self) -> np.ndarray:
        """Of each of the objects in `sizes`, in the model's input."""
        zooms = scales(self.sizes.images, self._config.model.size)[self.sizes.image_of]
        return np.asarray(np.sqrt(self.sizes.objects.prod(axis=1)) * zooms)

    def derive_parsers(self) -> None:
        config = self._config
        if is_auto(config, key := "train_data.parser.aug_rand_hflip"):
            sided = [n for n in self._names if any(map(_SIDES.fullmatch, _WORDS.findall(n)))]
            said = f'the class "{printable(sided[0])}"' if sided else "no class"
            derive(config, key, not sided, f"{said} names a side")
        if is_auto(config, key := "train_data.parser.max_num_instances"):
            images = math.prod(entry.get().group_size for entry in listed(config.train_data.parser))
            joined = f", and a transform joins {images}" * (images > 1)
            reason = f"the most crowded image has {self.crowd:,} objects{joined}"
            derive(config, key, max(self.crowd * images, 1), reason)
        if config.validation_data.parser.max_num_instances == AUTO:
            config.validation_data.parser.max_num_instances = max(self.crowd, 1)

    def derive_size(self, step: int, easy_side: int, usual_side: int, zoom: float = 1) -> None:
        """Objects should have `easy_side`, and images the pixels of a square of `usual_side`.

        They are enlarged for that by no more than `zoom`.
        """
        if self._config.model.input_size != AUTO:
            return
        sizes = self.sizes
        sides = np.sqrt(sizes.images.prod(axis=1))
        relative = np.sqrt(sizes.objects.prod(axis=1)) / sides[sizes.image_of]
        order = relative.argsort()
        small = relative[order][sizes.shares[order].cumsum() >= SMALL].min(initial=1.0)
        least = max(USUAL_SIDE_ON_ACCELERATOR * self._task.means.has_accelerator, usual_side)
        wanted = max(easy_side / max(small, 1e-6), least)
        aim = f"{1 - SMALL:.0%} of the objects have a side of {easy_side} px or more"
        if wanted > zoom * np.median(sides):
            aim = "they keep all their pixels"
        derive_input_size(self._task, sizes.images, np.minimum(wanted / sides, zoom), step, aim)
        if (tiny := np.sum(self.sides < TINY_SIDE) / max(len(relative), 1)) > MOST_TINY:
            log.warning(
                f"At this size {tiny:.0%} of the objects are under {TINY_SIDE} px, and most of "
                "those will be missed. Give more --minutes or a larger task.model.input_size, or "
                "cut the images into tiles."
            )
