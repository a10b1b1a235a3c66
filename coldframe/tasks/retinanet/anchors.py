"""RetinaNet's anchors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Kinds(NamedTuple):
    """One row for each shape of anchor on each level. All but `first` are [K, 2], as y, x."""

    size: np.ndarray
    stride: np.ndarray
    cells: np.ndarray
    first: np.ndarray
    """The place in `Anchors.flat` of this kind's anchor in the top left cell."""
    step: np.ndarray
    """How far that place moves with each row and each column."""


class Anchors:
    """Anchors of an image whose `size` divides by every stride.

    `by_level["3"]` is [h, w, 4A] and `flat` is [N, 4], in pixels, ordered by level, row, column,
    scale and ratio.
    """

    def __init__(
        self,
        size: tuple[int, int],
        levels: Sequence[int],
        num_scales: int,
        aspect_ratios: Sequence[float],
        anchor_size: float,
    ) -> None:
        self.by_level: dict[str, np.ndarray] = {}
        kinds: list[tuple[Any, ...]] = []
        for level in levels:
            stride = 2**level
            sides = [anchor_size * stride * 2 ** (i / num_scales) for i in range(num_scales)]
            shapes = [(side * r**-0.5, side * r**0.5) for side in sides for r in aspect_ratios]
            half = (np.array(shapes) / 2).astype(np.float32)
            cells = np.moveaxis(np.indices((size[0] // stride, size[1] // stride)), 0, -1)
            centres = ((cells + 0.5) * stride).astype(np.float32)[:, :, None]
            boxes = np.concatenate([centres - half, centres + half], axis=-1)
            before, grid = sum(b.size for b in self.by_level.values()) // 4, cells.shape[:2]
            step = (grid[1] * len(shapes), len(shapes))
            kinds += [(s, (stride, stride), grid, before + i, step) for i, s in enumerate(shapes)]
            self.by_level[str(level)] = boxes.reshape(*boxes.shape[:2], -1)
        self.flat = np.concatenate([boxes.reshape(-1, 4) for boxes in self.by_level.values()])
        types = (np.float32, np.float32, np.float32, np.int32, np.int32)
        self.kinds = Kinds(*map(np.array, zip(*kinds, strict=True), types))

    def split(self, values: tf.Tensor) -> dict[str, tf.Tensor]:
        """[N] or [N, K] values as [h, w, A] or [h, w, AK] per level."""
        parts = tf.split(values, [boxes.size // 4 for boxes in self.by_level.values()])
        width = 1 if values.shape.rank == 1 else values.shape[1]
        return {
            level: tf.reshape(part, [*boxes.shape[:2], boxes.shape[2] // 4 * width])
            for (level, boxes), part in zip(self.by_level.items(), parts, strict=True)
        }


def join_levels(by_level: Mapping[str, tf.Tensor], width: int) -> tf.Tensor:
    """[B, h, w, A * width] per level as [B, N, width]."""
    parts = [by_level[level] for level in sorted(by_level, key=int)]
    counts = [part.shape[1:].num_elements() // width for part in parts]
    return tf.concat([tf.reshape(p, [-1, n, width]) for p, n in zip(parts, counts, strict=True)], 1)
