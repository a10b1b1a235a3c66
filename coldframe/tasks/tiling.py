"""What tasks share that learn from, score and predict large images in tiles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from coldframe.configs.auto import AUTO
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import TiledTaskConfig
from coldframe.dataloaders.decoders.tiled import TILE, TILES, TiledDecoder
from coldframe.dataloaders.reader import Reader
from coldframe.tasks.base import Task
from coldframe.tasks.data import Predicted

C = TypeVar("C", bound=TiledTaskConfig)
Merge = Callable[[np.ndarray, Sequence[Mapping[str, Any]]], dict[str, Any]]


class TiledTask(Task[C]):
    """Its serving has `merged`."""

    def __init__(self, config: C) -> None:
        super().__init__(config)
        self._tile_counts: dict[str, int] = {}

    def batch_reader(self, data: DataConfig) -> Reader:
        reader = self.build_reader(data)
        if not (shape := self._tile_shape):
            return reader
        return Reader(
            reader.data, TiledDecoder(reader.decoder, shape, is_training=data.is_training)
        )

    def joined(self, rows: Iterator[Predicted]) -> Iterator[Predicted]:
        return whole_images(rows, self.build_serving().merged) if self._tile_shape else rows

    def epoch_size(self, data: DataConfig) -> int:
        if not self._tile_shape:
            return super().epoch_size(data)
        key = repr((self._tile_shape, data.is_training, data.input_path, data.tfds_split))
        if key not in self._tile_counts:
            self._tile_counts[key] = self.batch_reader(data).count()
        return self._tile_counts[key]

    @property
    def _tile_shape(self) -> tuple[int, int] | None:
        """None while the task is being sized, which is done on whole images."""
        tile, model = self.config.tile, self.config.model
        return (
            model.tile_shape(tile) if isinstance(tile, int) and model.input_size != AUTO else None
        )


def whole_images(rows: Iterator[Predicted], merge: Merge) -> Iterator[Predicted]:
    """(example, prediction) for each image whose tiles, as `TiledDecoder` gives them, all came."""
    group: list[Any] = []
    for example, prediction in rows:
        group = [*group[: example[TILE]], (example, prediction)]
        if len(group) == len(example[TILES]):
            examples, parts = zip(*group, strict=True)
            places = (example[TILES] * np.tile(parts[0]["image_size"], 2)).round().astype(int)
            yield examples[0], merge(places, parts)
            group = []
