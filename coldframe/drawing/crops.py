"""A close look at a label and at what a model would put in its place."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from coldframe.drawing.html import PICTURE_SIDE

LABEL, MODEL = (255, 200, 0), (0, 220, 255)
LEGEND = "The label is yellow, other labels are white, and the model's box is blue."
SIDE = 360


def close_up(
    image: np.ndarray,
    boxes: Sequence[tuple[Sequence[float], tuple[int, int, int]]],
    others: ArrayLike = (),
) -> np.ndarray:
    """A square around pixel xyxy `boxes`, each with its colour. Without any, the whole image.

    The `others` are drawn thinly, where they reach into it.
    """
    picture = Image.fromarray(image)
    if not boxes:
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        return np.asarray(picture)
    corners = np.reshape([box for box, _ in boxes], (-1, 2)).clip(0, picture.size)
    low, high = corners.min(axis=0), corners.max(axis=0)
    side = max(1.8 * (high - low).max(), max(picture.size) / 6, 8)
    size = np.minimum(side, picture.size)
    start = ((low + high - size) / 2).clip(0, picture.size - size)
    zoom, (left, top), (right, bottom) = (
        SIDE / size.max(),
        start,
        np.minimum(start + size, picture.size),
    )
    width, height = np.maximum(size * zoom, 1).round().astype(int).tolist()
    crop = picture.resize((width, height), box=(left, top, right, bottom))
    pen = ImageDraw.Draw(crop)
    for box in (np.reshape(others, (-1, 2, 2)) - start) * zoom:
        pen.rectangle(np.sort(box, axis=0).ravel().tolist(), outline="white")
    for at, (_, colour) in enumerate(boxes):
        # Each lies a line further out than the last, so that equal boxes both show.
        own = np.sort(corners[2 * at : 2 * at + 2] - start, axis=0) * zoom + [[-2 * at], [2 * at]]
        pen.rectangle(own.ravel().tolist(), outline=colour, width=2)
    return np.asarray(crop)
