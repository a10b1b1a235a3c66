"""The ranges in which networks take pixels."""

from typing import NamedTuple


class Normalisation(NamedTuple):
    """A network's input is `(pixel / 255 - mean) / std`, for red, green and blue."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]


IMAGENET = Normalisation((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
BYTES = Normalisation((0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255))
UNIT = Normalisation((0.0, 0.0, 0.0), (1.0, 1.0, 1.0))
SYMMETRIC = Normalisation((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
