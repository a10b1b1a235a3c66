"""Masks as COCO's compressed run lengths: `{"size": [height, width], "counts": "..."}`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hotcoco import mask as coco

Rle = dict[str, Any]
Size = tuple[int, int]
"""Height and width."""
FARTHEST = 100
"""An outline may reach so many times the image's side beyond it."""


def of_runs(runs: Sequence[int] | np.ndarray, size: Size) -> Rle:
    """From lengths down the columns, zeros first. Raises ValueError unless they fill the image."""
    lengths = np.asarray(runs, np.int64)
    if lengths.ndim != 1 or lengths.min(initial=0) < 0 or lengths.sum() != size[0] * size[1]:
        raise ValueError(f"its run lengths do not add up to {size[1]}x{size[0]} pixels")
    written = {"size": list(size), "counts": lengths.tolist()}
    return written | {"counts": coco.rle_to_string(written)}


def of_outlines(outlines: Sequence[Sequence[float]], size: Size) -> Rle:
    """The union of polygons of x, y, x, y, ... in pixels, filled as COCO fills them."""
    if any(not abs(value) <= FARTHEST * max(size) for outline in outlines for value in outline):
        raise ValueError("a point of its polygon lies far outside the image")
    parts = [coco.fr_poly(list(outline), *size) for outline in outlines if len(outline) >= 6]
    return _as_text(coco.merge(parts)) if parts else of_runs([size[0] * size[1]], size)


def of_pixels(pixels: np.ndarray, size: Size | None = None, corner: Sequence[int] = (0, 0)) -> Rle:
    """From booleans whose top left lies at y, x `corner` of an image. The rest is never made."""
    height, width = size = size or (pixels.shape[0], pixels.shape[1])
    top, left = corner
    shown = pixels[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    columns, rows = np.nonzero(np.diff(shown.T.astype(bool), prepend=False, append=False))
    places = (columns + max(left, 0)) * height + rows + max(top, 0)
    # A run that ends at the foot of a column may go on at the head of the next.
    edges, uses = np.unique(places, return_counts=True)
    edges = edges[(uses == 1) & (edges < height * width)]
    return of_runs(np.diff(edges, prepend=0, append=height * width), size)


def of_coco(segmentation: object, size: Size) -> Rle:
    """From any of COCO's three forms. Raises ValueError, saying what is wrong."""
    try:
        if isinstance(segmentation, list | tuple):
            is_flat = isinstance(segmentation[0], int | float)  # VIA leaves out the outer list.
            return of_outlines([segmentation] if is_flat else segmentation, size)
        written: Any = segmentation
        (height, width), counts = map(int, written["size"]), written["counts"]
        if (height, width) != size:
            raise ValueError(f"it is {width}x{height}, but its image is {size[1]}x{size[0]}")
        if isinstance(counts, str):
            return _as_text(coco.rle_from_string(counts, *size))
        return of_runs(counts, size)
    except (TypeError, LookupError, OverflowError) as error:
        raise ValueError("it is neither polygons nor run lengths with a size") from error


def pixels_of(mask: Rle) -> np.ndarray:
    return np.asarray(coco.decode(mask), bool)


def area_of(mask: Rle) -> int:
    return int(coco.area(mask))


def box_of(mask: Rle) -> list[float]:
    """x, y, width and height."""
    return list(map(float, coco.to_bbox(mask)))


def _as_text(mask: Rle) -> Rle:
    return {"size": list(mask["size"]), "counts": mask["counts"].decode()}
