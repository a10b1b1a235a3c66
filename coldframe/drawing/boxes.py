"""Labelled boxes drawn on an image."""

import functools
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from coldframe.drawing.colours import colour_of, ink_on


def draw_boxes(
    image: np.ndarray,
    boxes: ArrayLike,
    labels: Sequence[str],
    colour_keys: Sequence[int],
    *,
    thin: bool = False,
) -> np.ndarray:
    """A copy of the uint8 [H, W, 3] image with pixel yxyx `boxes` on it, earlier ones on top.

    Lines and text grow with the image. A box that is inverted, not finite or wholly outside is
    not drawn, nor is an empty label.
    """
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    width, height = picture.size
    side = (width * height) ** 0.5
    line = max(1, round(side / (800 if thin else 250)))
    font = _font(max(9, round(side / 42)))

    shapes = []
    rows = np.asarray(boxes, float).reshape(-1, 4)
    for box, label, key in zip(rows, labels, colour_keys, strict=True):
        if corners := _corners(box, width, height):
            shapes.append((corners, " ".join(label.split()), colour_of(int(key))))
    shapes.reverse()

    for corners, _, colour in shapes:
        pen.rectangle(corners, outline=colour, width=line)
    # Labels come after all outlines, so that no line crosses a word.
    for (left, top, _, _), label, colour in shapes:
        if label:
            tag_height = round(font.getbbox("Ag")[3]) + 1
            margin = tag_height // 5
            tag_width = round(font.getlength(label)) + 2 * margin
            x = max(0, min(left, width - tag_width))
            y = top - tag_height if top >= tag_height else top
            pen.rectangle((x, y, x + tag_width - 1, y + tag_height - 1), fill=colour)
            pen.text((x + margin, y), label, fill=ink_on(colour), font=font)
    return np.array(picture)


def _corners(box: np.ndarray, width: int, height: int) -> tuple[int, int, int, int] | None:
    """The leftmost, top, rightmost and bottom pixel of the part of a box that is in the image."""
    top, left, bottom, right = box
    is_visible = bottom > 0 and right > 0 and top < height and left < width
    if not (np.isfinite(box).all() and top <= bottom and left <= right and is_visible):
        return None
    x0, x1 = np.clip([round(left), round(right) - 1], 0, width - 1).tolist()
    y0, y1 = np.clip([round(top), round(bottom) - 1], 0, height - 1).tolist()
    return x0, y0, max(x0, x1), max(y0, y1)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font, since Pillow's own has no accented, Greek or Cyrillic letters."""
    import matplotlib

    folder = os.path.join(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)
