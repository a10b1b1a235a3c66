"""Labelled boxes drawn on an image."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from coldframe.drawing.captions import Caption, draw_captions, draw_legend
from coldframe.drawing.colours import colour_of


def draw_boxes(
    image: np.ndarray,
    boxes: ArrayLike,
    labels: Sequence[str],
    colour_keys: Sequence[int],
    *,
    thin: bool = False,
    legend: Mapping[int, str] | None = None,
) -> np.ndarray:
    """A copy of the uint8 [H, W, 3] image with pixel yxyx `boxes` on it, earlier ones on top.

    Lines and text grow with the image and its objects. A box that is inverted, not finite or wholly
    outside is not drawn, nor is an empty label. Where labels would hide each other or the objects,
    they are left out, and `legend` names the colours by their keys.
    """
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    rows = zip(np.asarray(boxes, float).reshape(-1, 4), labels, colour_keys, strict=True)
    shapes = [
        Caption(corners, " ".join(label.split()), int(key))
        for box, label, key in rows
        if (corners := _corners(box, *picture.size))
    ]
    if not shapes:
        return image.copy()
    side, bounds = (picture.width * picture.height) ** 0.5, np.array([s.box for s in shapes])
    usual = float(np.median(np.sqrt((bounds[:, 2:] - bounds[:, :2]).prod(axis=1))))
    line = max(1, round(side / 800 if thin else np.clip(usual / 16, side / 800, side / 250)))
    for shape in reversed(shapes):
        pen.rectangle(shape.box, outline=colour_of(shape.key), width=line)
    # Labels come after all outlines, so that no line crosses a word.
    size = max(9, round(np.clip(usual / 4, side / 80, side / 42)))
    named = [shape for shape in shapes if shape.text]
    if len(tags := draw_captions(picture, named, size)) < len(named) and legend:
        draw_legend(picture, shapes, legend, max(9, round(side / 50)), tags)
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
