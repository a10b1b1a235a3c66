"""Masks and label images drawn on an image."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from coldframe.drawing.colours import Colour

OPACITY = 0.45
Region = tuple[np.ndarray, Sequence[int], Colour]
"""Booleans, the y and x of their top left in the image, and their colour."""


def draw_regions(image: np.ndarray, regions: Iterable[Region], *, fills: bool = True) -> np.ndarray:
    """A copy, with small regions above large ones. Each must lie within the image."""
    picture = image.copy()
    for pixels, (top, left), colour in sorted(regions, key=lambda region: -region[0].sum()):
        part = picture[top : top + pixels.shape[0], left : left + pixels.shape[1]]
        if fills:
            part[pixels] = (1 - OPACITY) * image[top:, left:][np.nonzero(pixels)] + np.multiply(
                OPACITY, colour
            )
        part[pixels & _edges(np.pad(pixels, 1), _line(image))[1:-1, 1:-1]] = colour
    return picture


def draw_label_image(
    image: np.ndarray, ids: np.ndarray, colours: Mapping[int, Colour]
) -> np.ndarray:
    """A copy, tinted by each pixel's id from 0 to 255. An id without a colour is left alone."""
    table, opacity = np.zeros((256, 3), np.float32), np.zeros(256, np.float32)
    for id, colour in colours.items():
        table[id], opacity[id] = colour, OPACITY
    shares = opacity[ids]
    shares[_edges(ids, _line(image)) & (shares > 0)] = 1
    return np.asarray(image + shares[..., None] * (table[ids] - image), np.uint8)


def _line(image: np.ndarray) -> int:
    return max(round((image.shape[0] * image.shape[1]) ** 0.5 / 700), 1)


def _edges(values: np.ndarray, width: int) -> np.ndarray:
    """Where another value lies `width` pixels away along an axis."""
    padded, (height, across) = np.pad(values, width, "edge"), values.shape
    steps = ((0, width), (2 * width, width), (width, 0), (width, 2 * width))
    return np.asarray(
        np.any([padded[y : y + height, x : x + across] != values for y, x in steps], axis=0)
    )
