"""Words beside boxes, kept apart, and the legend that stands for them in a crowd."""

import functools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coldframe.drawing.colours import Colour, colour_of, ink_on

MOST_HIDDEN = 0.4
"""Of another object, by one caption."""
FEWEST_PLACED, MOST_COVERED = 0.7, 0.12
"""Captions are drawn if this share of them finds a place, on at most that share of the image."""
ALWAYS_TRIED, MOST_CAPTIONS, LEGEND_ROWS = 5, 150, 12

Box = tuple[int, int, int, int]
"""The leftmost, top, rightmost and bottom pixel."""


class Caption(NamedTuple):
    box: Box
    text: str
    key: int


def draw_captions(picture: Image.Image, captions: Sequence[Caption], size: int) -> list[Box]:
    """Gives the places of those that were drawn. Earlier ones choose first."""
    if len(captions) > MOST_CAPTIONS:
        return []
    objects = np.array([caption.box for caption in captions])
    tags: dict[int, Box] = {}
    for at, ((left, top, _, bottom), text, _) in enumerate(captions):
        width, height = _extent(text, size)
        x, others = max(0, min(left, picture.width - width)), np.delete(objects, at, axis=0)
        for y in (top - height, top, bottom + 1):
            tag = x, y, x + width - 1, y + height - 1
            is_free = (
                0 <= y <= max(picture.height - height, 0)
                and not _shared(tag, [*tags.values()]).any()
            )
            if is_free and (_shared(tag, others) <= MOST_HIDDEN * _areas(others)).all():
                tags[at] = tag
                break
    covered = _areas([*tags.values()]).sum() / (picture.width * picture.height)
    is_crowded = len(tags) < FEWEST_PLACED * len(captions) or covered > MOST_COVERED
    if is_crowded and len(captions) > ALWAYS_TRIED:
        return []
    for at, tag in tags.items():
        _draw_tag(picture, tag, captions[at].text, colour_of(captions[at].key), size)
    return [*tags.values()]


def draw_legend(
    picture: Image.Image,
    shapes: Sequence[Caption],
    names: Mapping[int, str],
    size: int,
    tags: Sequence[Box],
) -> None:
    """The commonest colours with counts, in the corner that hides least of `tags`, then shapes."""
    counts = Counter(shape.key for shape in shapes).most_common(LEGEND_ROWS)
    texts = {key: " ".join(f"{names[key]}: {count}".split()) for key, count in counts}
    width, row = np.max([_extent(text, size) for text in texts.values()], axis=0).tolist()
    height = row * len(texts)
    lefts, tops = (0, max(picture.width - width, 0)), (0, max(picture.height - height, 0))
    corners = [(x, y, x + width - 1, y + height - 1) for y in tops for x in lefts]
    hidden = tags, [shape.box for shape in shapes]
    x, y, right, _ = min(corners, key=lambda c: [_shared(c, boxes).sum() for boxes in hidden])
    for at, (key, text) in enumerate(texts.items()):
        _draw_tag(
            picture, (x, y + at * row, right, y + (at + 1) * row - 1), text, colour_of(key), size
        )


def draw_key(image: np.ndarray, lines: Sequence[tuple[str, Colour]]) -> np.ndarray:
    """A copy, with each line on its colour at the top left."""
    picture, size = Image.fromarray(image), max(9, round(min(image.shape[:2]) / 28))
    for at, (line, colour) in enumerate(lines[:LEGEND_ROWS]):
        width, row = _extent(text := " ".join(line.split()), size)
        _draw_tag(picture, (0, at * row, width - 1, (at + 1) * row - 1), text, colour, size)
    return np.array(picture)


def _draw_tag(picture: Image.Image, tag: Box, text: str, colour: Colour, size: int) -> None:
    pen = ImageDraw.Draw(picture)
    pen.rectangle(tag, fill=colour)
    pen.text((tag[0] + size // 4, tag[1]), text, fill=ink_on(colour), font=font(size))


def _extent(text: str, size: int) -> tuple[int, int]:
    own = font(size)
    return round(own.getlength(text)) + 2 * (size // 4), round(own.getbbox("Ag")[3]) + 1


def _areas(boxes: Sequence[Box] | np.ndarray) -> np.ndarray:
    rows = np.reshape(boxes, (-1, 4))
    return np.asarray((rows[:, 2:] - rows[:, :2] + 1).clip(0).prod(axis=1))


def _shared(box: Box, others: Sequence[Box] | np.ndarray) -> np.ndarray:
    rows = np.reshape(others, (-1, 4))
    return _areas(np.hstack([np.maximum(rows[:, :2], box[:2]), np.minimum(rows[:, 2:], box[2:])]))


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font, since Pillow's own has no accented, Greek or Cyrillic letters."""
    import matplotlib

    folder = os.path.join(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)
