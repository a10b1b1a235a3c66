"""Derives the segmenter's classes and `auto` settings from its masks."""

import functools
import math
from typing import Any

import numpy as np

from coldframe.configs.auto import AUTO, derive
from coldframe.console import log
from coldframe.dataloaders.checks import check_sample, explained, loaded_examples
from coldframe.dataloaders.decoder import LABEL_IMAGE
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.survey import sampled_examples
from coldframe.datasets.notes import some_of
from coldframe.errors import DataError
from coldframe.records.keys import IGNORED_PIXEL
from coldframe.tasks import resolution, sizing
from coldframe.tasks.data import TaskData
from coldframe.tasks.segmenter.statistics import PixelStatistics

EASY_WIDTH, LEAST_WIDTH = 12, 4
"""In pixels of the input, of the thinner classes. Large images that leave them less are tiled."""
THINNER = 0.25
"""The share of the classes that may be thinner still."""
USUAL_SIDE, MOST_ZOOM = 288, 2.0
IMAGES_SAMPLED, MOST_WEIGHT = 64, 10.0


def classes_in_masks(reader: Reader, ignore_label: int) -> dict[int, str]:
    """For records that do not list their classes. `reader` takes any value for a class."""
    log.info("No label map is set, so the classes are read from the masks.")
    check_sample(reader)
    counts = np.zeros(257, np.int64)
    with explained(reader):
        for example in loaded_examples(reader):
            counts += np.bincount(example[LABEL_IMAGE].ravel() + 1, minlength=257)
    found = np.flatnonzero(counts[1:]).tolist()
    if not 2 <= len(found) <= IGNORED_PIXEL:
        raise DataError(
            f"{reader.source.parts[0].path}: beside the ignored {ignore_label}, the masks hold the "
            f"values {some_of(found) or 'none'}. If it is a class, set "
            "task.losses.ignore_label to -1."
        )
    log.info(f"Their values are {found}; {ignore_label} is ignored, by task.losses.ignore_label.")
    return {value: str(value) for value in found}


class PixelSizing:
    """The data is read only for what is `auto`."""

    def __init__(self, task: TaskData[Any]) -> None:
        self._task, self._config = task, (config := task.config)
        self._splits = [*filter(resolution.is_present, (config.train_data, config.validation_data))]

    def derive_all(self) -> None:
        config, model = self._config, self._config.model
        sizing.derive_flip(self._task, "train_data.aug_rand_hflip")
        if (stated := config.validation_data.output_size) and model.input_size != [*stated, 3]:
            derive(config, "model.input_size", [*stated, 3], "it is validation_data.output_size")
        if config.losses.class_weights == AUTO:
            derive(config, "losses.class_weights", self._weights(), "rare classes count for more")
        if model.input_size == AUTO:
            self._derive_size()
        if config.tile == AUTO and self._splits:
            self._derive_tile(model.size)
        elif config.tile == AUTO:
            config.tile = None

    @functools.cached_property
    def _sample(self) -> PixelStatistics:
        statistics = PixelStatistics(self._task.classes)
        for example in sampled_examples(sizing.surveyed_reader(self._task), IMAGES_SAMPLED):
            statistics.update(example)
        return statistics

    @property
    def _pictures(self) -> np.ndarray:
        return np.array(self._sample.sizes, float)

    @property
    def _thin(self) -> float:
        widths = self._sample.widths[self._sample.pixels > 0]
        return float(np.quantile(widths, THINNER)) if len(widths) else math.inf

    def _weights(self) -> list[float]:
        """They leave the mean weight of a pixel at about 1."""
        shares = self._sample.pixels / max(self._sample.pixels.sum(), 1)
        weights = 1 / np.sqrt(shares.clip(1e-9)) / (np.sqrt(shares).sum() or 1)
        return list(weights.clip(max=MOST_WEIGHT).round(3).tolist())

    def _derive_size(self) -> None:
        config, step = self._config, max(self._config.model.size_multiple, 32)
        sides = np.sqrt(self._pictures.prod(axis=1))
        usual = USUAL_SIDE * (1 + self._task.means.has_accelerator)
        zooms = np.maximum(min(EASY_WIDTH / self._thin, 1), np.minimum(usual / sides, MOST_ZOOM))
        aim = "the thinner classes keep their detail"
        shape, reason = sizing.input_size_for(self._task, self._pictures, zooms, step, aim)
        side = max(round(math.prod(shape) ** 0.5 / step), 1) * step
        if config.tile == AUTO:
            self._derive_tile(shape, side)
        if config.tile:
            shape, reason = (side, side), "it takes one tile at a time"
        derive(config, "model.input_size", [*shape, 3], reason)

    def _derive_tile(self, shape: tuple[int, int], side: int | None = None) -> None:
        """`side` is that of the input, if tiles would change it."""
        zoom = float(np.median(sizing.scales(self._pictures, shape)))
        is_large = np.median(np.sqrt(self._pictures.prod(axis=1))) > sizing.LARGEST_SIDE
        wanted = min(2 * LEAST_WIDTH / self._thin, 1)
        if is_large and self._thin * zoom < LEAST_WIDTH and wanted > 1.5 * zoom:
            reason = f"in whole images the thinner classes would be {self._thin * zoom:.1f} px wide"
            derive(self._config, "tile", round((side or max(shape)) / wanted), reason)
        else:
            derive(self._config, "tile", None, "tiles are for fine detail in large images")
