"""Reads a mask file as the numbers that were painted in it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from coldframe.datasets.images import opened
from coldframe.errors import DataError

MAX_CLASSES = 255
FEW_VALUES = 8
"""With more, a mask is checked for blends along its edges."""
GREY = 0x010101
"""Times a level, the colour of that grey."""
_SAVE_AGAIN = "Export the masks again as PNG, and resize them only by the nearest pixel."


class MaskFile(NamedTuple):
    values: np.ndarray
    """[h, w]: levels, indices of a palette, or with `is_colour` 0xRRGGBB."""
    is_colour: bool
    palette: np.ndarray | None

    def colours(self) -> np.ndarray:
        if self.palette is not None:
            return np.asarray(self.palette[self.values])
        return self.values if self.is_colour else self.values * GREY


def read_mask(path: Path) -> MaskFile:
    with opened(path) as image:
        if image.format in ("JPEG", "MPO"):
            raise DataError(
                f"{path}: is a JPEG, whose compression turns a mask's few colours into thousands. "
                + _SAVE_AGAIN
            )
        if image.mode == "P":
            listed = np.array(image.getpalette("RGB"), np.int64).reshape(-1, 3)
            palette = _packed(np.pad(listed, [(0, 256 - len(listed)), (0, 0)]))
            return MaskFile(np.asarray(image, np.int64), False, palette)
        if image.mode.startswith(("I", "F")):
            values = np.asarray(image)
            if (values % 1).any() or not 0 <= values.min() <= values.max() <= 0xFFFF:
                raise DataError(f"{path}: holds other than whole numbers from 0. {_SAVE_AGAIN}")
            return MaskFile(values.astype(np.int64), False, None)
        if image.mode in ("1", "L"):
            return MaskFile(np.asarray(image.convert("L"), np.int64), False, None)
        pixels = np.asarray(image.convert("RGBA"))
    # A transparent pixel is unpainted, whatever colour lies under it.
    colours = _packed(pixels[..., :3].astype(np.int64)) * (pixels[..., 3] > 0)
    is_grey = not (colours % GREY).any()
    return MaskFile(colours // GREY if is_grey else colours, not is_grey, None)


def counted(mask: MaskFile, path: Path) -> dict[int, int]:
    """The pixels of each value. It refuses a mask that has been compressed or smoothed."""
    values, counts = np.unique(mask.values, return_counts=True)
    kind = "colours" if mask.is_colour else "values"
    if len(values) > MAX_CLASSES + 1:
        raise DataError(
            f"{path}: has {len(values):,} {kind}, so they are no classes: at most {MAX_CLASSES} "
            f"can be. It was saved as JPEG, was smoothed, or is a photograph. {_SAVE_AGAIN}"
        )
    if len(values) > FEW_VALUES:
        corner = mask.values[1:, 1:]
        others = mask.values[:-1, 1:], mask.values[1:, :-1], mask.values[:-1, :-1]
        solid = np.unique(corner[np.all([corner == other for other in others], axis=0)])
        if 2 * len(solid) < len(values):
            raise DataError(
                f"{path}: has {len(values):,} {kind}, but only {len(solid)} cover any area: the "
                f"others are blends along edges. {_SAVE_AGAIN}"
            )
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _packed(rgb: np.ndarray) -> np.ndarray:
    return np.asarray(rgb[..., 0] << 16 | rgb[..., 1] << 8 | rgb[..., 2])
