"""From a mask that fills its box to the pixels of the image."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from coldframe.records import masks
from coldframe.tasks.interpolation import tent_weights


class Pasted(NamedTuple):
    pixels: np.ndarray
    """Booleans, for the pixels whose centres lie in the box."""
    corner: tuple[int, int]


def pasted(patch: np.ndarray, box: np.ndarray, size: Sequence[int]) -> Pasted:
    """`patch` holds probabilities, which are resized bilinearly and cut at a half."""
    if not np.isfinite(box).all():
        return Pasted(np.zeros((0, 0), bool), (0, 0))
    corner, matrices = [], []
    for low, high, limit, cells in zip(box[:2], box[2:], size, patch.shape, strict=True):
        first, end = np.ceil(np.array([low, high]) - 0.5).clip(0, limit).astype(int).tolist()
        places = (np.arange(first, end) + 0.5 - low) / max(high - low, 1e-9) * cells
        matrices.append(tent_weights(places, cells))
        corner.append(first)
    return Pasted(matrices[0] @ patch @ matrices[1].T > 0.5, (corner[0], corner[1]))


class Masks(Sequence[np.ndarray]):
    """Each detection's [height, width] booleans, made when asked for. `np.asarray` gives all."""

    def __init__(self, prediction: Mapping[str, Any]) -> None:
        count = int(prediction["num_detections"])
        self._patches, self._boxes = prediction["masks"][:count], prediction["boxes"][:count]
        height, width = map(int, prediction["image_size"])
        self.shape = count, height, width

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        chosen = np.arange(len(self))[index]
        whole = np.zeros((chosen.size, *self.shape[1:]), bool)
        for mask, at in zip(whole, chosen.ravel(), strict=True):
            pixels, (top, left) = self.within_box(at)
            mask[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        return whole.reshape(*chosen.shape, *self.shape[1:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def within_box(self, index: int) -> Pasted:
        return pasted(self._patches[index], self._boxes[index], self.shape[1:])

    def run_lengths(self) -> list[masks.Rle]:
        """COCO's, without a whole image for any."""
        parts = map(self.within_box, range(len(self)))
        return [masks.of_pixels(pixels, self.shape[1:], corner) for pixels, corner in parts]
