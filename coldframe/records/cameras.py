"""The camera of pose tables. 3D points are (y, x, z): down, right and away from the viewer."""

import math
from typing import Any

import numpy as np

NEAREST = 0.05
"""A point is kept at least this share of the distance in front of the camera."""


def project(
    points: Any, azimuth: Any, elevation: Any, roll: Any, distance: Any, library: Any = np
) -> Any:
    """[..., K, 2] (y, x) views of [..., K, 3] points, by a pinhole camera aimed at the origin.

    Angles are in degrees, and a positive elevation looks down. They and `distance` broadcast
    against [..., K]. Lengths at the origin's depth are kept. `library` is NumPy or TensorFlow.
    """

    def turned(first: Any, second: Any, degrees: Any) -> tuple[Any, Any]:
        angle = degrees * (math.pi / 180)
        cos, sin = library.cos(angle), library.sin(angle)
        return first * cos - second * sin, first * sin + second * cos

    x, z = turned(points[..., 1], points[..., 2], azimuth)
    y, z = turned(points[..., 0], z, elevation)
    y, x = turned(y, x, roll)
    depth = library.maximum(1 + z / distance, NEAREST)
    return library.stack([y / depth, x / depth], axis=-1)
