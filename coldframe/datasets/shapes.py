"""The shapes that tools draw, each with its enclosing box. Angles are clockwise, in radians."""

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from coldframe.datasets.annotations import Box, Painter, around, enclosing
from coldframe.datasets.parsing import values
from coldframe.errors import DataError
from coldframe.records.documents import shown

ANGLE_NOTE = 'Angles of no known unit, not applied; for degrees, call them "rotation"'
SEVERAL_NOTE = "Shapes of several classes, written once for each"
BOXLESS_NOTE = "Labels of the kind {} left out, having no box"

_ELLIPSE_POINTS = 32


class Shape(NamedTuple):
    corners: Sequence[float]
    polygons: Sequence[Sequence[float]] = ()
    is_enclosing: bool = False
    mask: Painter | None = None

    def box(self, name: str, place: str, **flags: Any) -> Box:
        return Box(name, place=place, **self._asdict(), **flags)

    def scaled(self, x: float, y: float) -> "Shape":
        def scale(points: Sequence[float]) -> list[float]:
            return [value * (y if index % 2 else x) for index, value in enumerate(points)]

        return self._replace(corners=scale(self.corners), polygons=[*map(scale, self.polygons)])


def polygon(*outlines: Sequence[float]) -> Shape:
    """One object of one or more outlines, each x, y, x, y, ..."""
    corners = enclosing([value for outline in outlines for value in outline])
    return Shape(corners, [array("d", outline) for outline in outlines], True)


def rectangle(
    corners: Sequence[float], angle: float = 0, pivot: Sequence[float] | None = None
) -> Shape:
    """Turned about `pivot`, which by default is its centre."""
    if not angle % math.tau:
        return Shape(corners)
    x0, y0, x1, y1 = corners
    x, y = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    offsets = [(a - x, b - y) for a, b in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
    return polygon(_turned(offsets, angle, x, y))


def ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Shape:
    cos, sin = math.cos(angle), math.sin(angle)
    width = 2 * math.hypot(radius_x * cos, radius_y * sin)
    height = 2 * math.hypot(radius_x * sin, radius_y * cos)
    steps = (math.tau * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
    offsets = [(radius_x * math.cos(step), radius_y * math.sin(step)) for step in steps]
    return Shape(around(x, y, width, height), [_turned(offsets, angle, x, y)], True)


def mask(corners: Sequence[float], painter: Painter | None = None) -> Shape:
    return Shape(corners, is_enclosing=True, mask=painter)


def outline(points: object, where: str) -> list[float]:
    """x, y, x, y, ... from a list of pairs, as it was written."""
    if not isinstance(points, list) or not points:
        raise DataError(f"{where}: the points are {shown(points)}. Write a list of x, y pairs.")
    if not all(isinstance(point, list | tuple) and len(point) == 2 for point in points):
        raise DataError(f"{where}: the points are not pairs. Write x and y for each.")
    return [values.number(value, where, "a point") for point in points for value in point]


def stored_angle(degrees: object) -> float:
    """CVAT's rotation, kept among the user's own attributes: there, a word is not an angle."""
    return math.radians(values.optional_number(degrees) or 0)


def _turned(offsets: list[tuple[float, float]], angle: float, x: float, y: float) -> list[float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return [v for a, b in offsets for v in (x + a * cos - b * sin, y + a * sin + b * cos)]
