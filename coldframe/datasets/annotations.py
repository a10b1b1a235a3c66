"""The one form that every box format reads into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Painter = Callable[[tuple[int, int]], dict[str, Any]]
"""Gives COCO's run lengths on an image of this height and width, or raises ValueError."""


class Box(NamedTuple):
    """One object as it was written: its corners may be out of order, or outside the image."""

    name: str
    corners: Sequence[float]
    """xmin, ymin, xmax, ymax."""
    place: str
    """Where it is in the annotation file, as ":12" or ", annotation 7"."""
    is_crowd: bool = False
    difficult: bool = False
    area: float | None = None
    """In square pixels, where the source gives the area of a mask."""
    polygons: Sequence[Sequence[float]] = ()
    """The object's outlines, each x, y, x, y, ... in the units of `corners`."""
    is_enclosing: bool = False
    """Whether `corners` were not drawn, but enclose a shape that was."""
    score: float | None = None
    """A confidence, which tells a model's results from labels."""
    keypoints: Any = None
    """An array of [P, 3] x, y and visibility, where the format has them."""
    mask: Painter | None = None
    """For a shape that is stored as pixels, and not as `polygons`."""


@dataclass(slots=True)
class LabelledImage:
    names: Sequence[str]
    """What the annotation calls the image, the most trusted name first."""
    file: Path
    """The annotation file."""
    boxes: list[Box] = field(default_factory=list)
    split: str | None = None
    size: tuple[int, int] | None = None
    """The width and height that the annotation declares."""
    in_fractions: bool = False
    """Whether corners are fractions of the image's size, and not pixels."""
    source_id: str | None = None
    path: Path | None = None
    """The image file, where the format knows it. Otherwise it is searched for by `names`."""
    folder: Path | None = None
    """The only folder to search, where others hold different images of the same names."""
    embedded: Callable[[], bytes] | None = None
    """Reads the image out of the annotation file. Then `path` only names it."""


def enclosing(points: Sequence[float]) -> tuple[float, float, float, float]:
    """The corners of the box around x, y, x, y, ..."""
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    """The corners of the box with this centre and size."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
