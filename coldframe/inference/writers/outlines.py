"""Polygons around a mask, for the tools that edit those."""

import functools
import itertools
from typing import Any

import contourpy
import numpy as np

from coldframe.records import masks

TOLERANCE = 0.45
"""In pixels, by which an outline may stray for having fewer points."""


def outlines(entry: dict[str, Any]) -> list[np.ndarray]:
    """[n, 2] x, y for each part of an entry's mask. A hole hangs on its part by a thin bridge.

    An entry whose mask is empty gives its box.
    """
    left, top, width, height = map(int, masks.box_of(entry["segmentation"]))
    if not width:
        x, y, across, down = entry["bbox"]
        return [np.array([[x, y], [x + across, y], [x + across, y + down], [x, y + down]])]
    pixels = masks.pixels_of(entry["segmentation"])[top : top + height, left : left + width]
    tracer = contourpy.contour_generator(z=np.pad(pixels, 1).astype(float), fill_type="OuterOffset")
    parts: Any = tracer.filled(0.5, 2)
    rings = (np.split(points, ends[1:-1]) for points, ends in zip(*parts, strict=True))
    shift = np.array([left, top]) - 0.5
    return [functools.reduce(_bridged, map(_thinned, own)) + shift for own in rings]


def outline(entry: dict[str, Any]) -> np.ndarray:
    """All the parts as one, for a form that has one polygon for each object."""
    return functools.reduce(_bridged, outlines(entry))


def _thinned(closed: np.ndarray) -> np.ndarray:
    """Douglas and Peucker's way, from four points spread around the ring."""
    marks = np.linspace(0, len(closed) - 1, 5).astype(int).tolist()
    kept, spans = set(marks[:-1]), list(itertools.pairwise(marks))
    tolerance = min(TOLERANCE, len(closed) / 100)  # A pixel is much of a tiny mask.
    while spans:
        first, last = spans.pop()
        if last - first > 1:
            (x, y), offsets = closed[last] - closed[first], closed[first + 1 : last] - closed[first]
            distances = np.abs(offsets @ [y, -x]) / np.hypot(x, y)
            if distances.max() > tolerance:
                kept.add(middle := first + 1 + int(distances.argmax()))
                spans += [(first, middle), (middle, last)]
    return closed[sorted(kept)]


def _bridged(ring: np.ndarray, other: np.ndarray) -> np.ndarray:
    """There and back along one line, which encloses nothing."""
    here = int(np.square(ring - other[0]).sum(axis=1).argmin())
    there = int(np.square(other - ring[here]).sum(axis=1).argmin())
    return np.concatenate([ring[: here + 1], other[there:], other[: there + 1], ring[here:]])
