"""Several pictures as one, and a picture as a file's bytes."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from coldframe.drawing.captions import font

GAP = 4
BACKGROUND = (32, 32, 32)
MAX_CELL = 1024
"""Longer pictures are shrunk, which keeps a sheet of large photographs small enough to open."""


def contact_sheet(images: Sequence[np.ndarray], columns: int = 4, *, key: str = "") -> np.ndarray:
    """uint8 [H, W, 3] images of any sizes, row by row, each centred in its cell, above `key`."""
    if len(images) == 0 or columns < 1:
        raise ValueError("A contact sheet needs at least one image and one column.")
    pictures = [Image.fromarray(image) for image in images]
    for picture in pictures:
        picture.thumbnail((MAX_CELL, MAX_CELL))
    columns = min(columns, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    width = max(picture.width for picture in pictures) + GAP
    height = max(picture.height for picture in pictures) + GAP
    size = max(9, columns * width // 80)
    foot = 2 * size if key else 0
    sheet = Image.new("RGB", (columns * width + GAP, rows * height + GAP + foot), BACKGROUND)
    if key:
        ImageDraw.Draw(sheet).text((GAP, sheet.height - size), key, "white", font(size), "lm")
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        left = column * width + (width + GAP - picture.width) // 2
        top = row * height + (height + GAP - picture.height) // 2
        sheet.paste(picture, (left, top))
    return np.array(sheet)


def png_bytes(image: np.ndarray) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "PNG", compress_level=1)
    return stream.getvalue()
