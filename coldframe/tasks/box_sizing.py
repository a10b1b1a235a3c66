"""Derives from its data the `auto` settings that every detector with a `BoxParser` has."""

import functools
import math
from typing import Any

import numpy as np

from coldframe.configs.auto import AUTO, derive, is_auto
from coldframe.configs.transforms import listed
from coldframe.console import log
from coldframe.dataloaders.survey import Sizes, most_objects, sample_sizes
from coldframe.errors import plural
from coldframe.evaluation.box_statistics import TINY_SIDE
from coldframe.tasks import resolution
from coldframe.tasks.data import TaskData
from coldframe.tasks.sizing import (
    LARGEST_SIDE,
    derive_flip,
    input_size_for,
    scales,
    surveyed_reader,
)

SMALL = 0.1
"""The share of the objects that may be smaller than a model finds easily."""
USUAL_SIDE_ON_ACCELERATOR = 560
MOST_TINY = 0.05
TILED_UNDER = 2 / 3
"""Of the side that a model finds easily. Large images whose small objects get less are tiled."""
USUAL_CROWD = 50
"""Stands for the objects of the most crowded image where there is no data."""
_UNTILED = "tiles are for small objects in images that are larger than any input"


class BoxSizing:
    """The data is read only for what is `auto`."""

    def __init__(self, task: TaskData[Any]) -> None:
        self._task, self._config = task, (config := task.config)
        self._splits = [*filter(resolution.is_present, (config.train_data, config.validation_data))]

    @functools.cached_property
    def crowd(self) -> int:
        """The objects of the most crowded image."""
        readers = map(self._task.build_reader, self._splits)
        return max(map(most_objects, readers), default=USUAL_CROWD)

    @functools.cached_property
    def sizes(self) -> Sizes:
        return sample_sizes(surveyed_reader(self._task))

    @property
    def sides(self) -> np.ndarray:
        """Of each of the objects in `sizes`, in the model's input."""
        model, tile, seen = self._config.model, self._config.tile, self.sizes.images
        seen = np.minimum(seen, model.tile_shape(tile)) if isinstance(tile, int) else seen
        zooms = scales(seen, model.size)[self.sizes.image_of]
        return np.asarray(np.sqrt(self.sizes.objects.prod(axis=1)) * zooms)

    def derive_parsers(self) -> None:
        config = self._config
        derive_flip(self._task, "train_data.parser.aug_rand_hflip")
        if is_auto(config, key := "train_data.parser.max_num_instances"):
            images = math.prod(entry.get().group_size for entry in listed(config.train_data.parser))
            joined = f", and a transform joins {images}" * (images > 1)
            reason = f"the most crowded image has {plural(self.crowd, 'object')}{joined}"
            derive(config, key, max(self.crowd * images, 1), reason)
        if config.validation_data.parser.max_num_instances == AUTO:
            config.validation_data.parser.max_num_instances = max(self.crowd, 1)

    def derive_size(self, step: int, easy_side: int, usual_side: int, zoom: float = 1) -> None:
        """Objects should have `easy_side`, and images the pixels of a square of `usual_side`.

        They are enlarged for that by no more than `zoom`.
        """
        config = self._config
        if config.model.input_size != AUTO:
            self.derive_tile(easy_side, zoom)
            return
        sides = np.sqrt(self.sizes.images.prod(axis=1))
        least = max(USUAL_SIDE_ON_ACCELERATOR * self._task.means.has_accelerator, usual_side)
        wanted = max(easy_side / self._small, least)
        aim = f"{1 - SMALL:.0%} of the objects have a side of {easy_side} px or more"
        if wanted > zoom * np.median(sides):
            aim = "the objects keep all their pixels"
        zooms = np.minimum(wanted / sides, zoom)
        shape, reason = input_size_for(self._task, self.sizes.images, zooms, step, aim)
        if config.tile == AUTO and not self._needs_tiles(shape, easy_side):
            derive(config, "tile", None, _UNTILED)
        if config.tile:
            stated = 0 if config.tile == AUTO else config.tile * self._tile_zoom(easy_side, zoom)
            side = math.ceil(min(max(least, stated), math.prod(shape) ** 0.5) / step) * step
            shape, reason = (side, side), "it takes one tile at a time"
        derive(config, "model.input_size", [*shape, 3], reason)
        if config.tile == AUTO:
            self._take_tile(easy_side, zoom)
        if (tiny := np.sum(self.sides < TINY_SIDE) / max(len(self.sides), 1)) > MOST_TINY:
            tiles = ", or set task.tile to cut the images into tiles of that side"
            log.warning(
                f"At this size {tiny:.0%} of the objects are under {TINY_SIDE} px, and most of "
                "those will be missed. Give more --minutes or a larger task.model.input_size"
                f"{tiles if config.label_kind == 'boxes' else ''}."
            )

    def derive_tile(self, easy_side: int, zoom: float = 1) -> None:
        """For an input size that is given."""
        config = self._config
        if config.tile != AUTO:
            return
        if not self._splits:
            config.tile = None
        elif self._needs_tiles(config.model.size, easy_side):
            self._take_tile(easy_side, zoom)
        else:
            derive(config, "tile", None, _UNTILED)

    @functools.cached_property
    def _small(self) -> float:
        """The side that SMALL of the objects are under, as a share of their image's."""
        sizes = self.sizes
        relative = np.sqrt(sizes.objects.prod(axis=1) / sizes.images.prod(axis=1)[sizes.image_of])
        order = relative.argsort()
        return max(relative[order][sizes.shares[order].cumsum() >= SMALL].min(initial=1.0), 1e-6)

    @property
    def _image_side(self) -> float:
        return float(np.median(np.sqrt(self.sizes.images.prod(axis=1))))

    def _needs_tiles(self, shape: tuple[int, int], easy_side: int) -> bool:
        shown = self._small * self._image_side * np.median(scales(self.sizes.images, shape))
        is_shrunk = self._image_side > max(LARGEST_SIDE, math.prod(shape) ** 0.5 / TILED_UNDER)
        return is_shrunk and bool(shown < TILED_UNDER * easy_side)

    def _tile_zoom(self, easy_side: int, most: float) -> float:
        return min(easy_side / (self._small * self._image_side), most)

    def _take_tile(self, easy_side: int, most_zoom: float) -> None:
        zoom = self._tile_zoom(easy_side, most_zoom)
        reason = (
            f"whole images would make the objects too small. Tiles are scaled by {zoom:.2f}, so "
            f"{1 - SMALL:.0%} of the objects have {zoom * self._small * self._image_side:.0f} px "
            "or more"
        )
        derive(self._config, "tile", round(max(self._config.model.size) / zoom), reason)
