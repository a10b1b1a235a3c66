"""The one rule that makes 8 bits of 16. `dataloaders.images` repeats it in TensorFlow's ops.

An image whose values span a quarter of the range or more keeps its high byte. Any other is
stretched, so that its darkest value is 0 and its brightest 255. A lone pixel does not count towards
the span, since sensors have hot and dead ones.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import ImageFile

WIDE_SPAN = 2**14


def narrow_span(values: np.ndarray) -> tuple[int, int] | None:
    """The values of [h, w, ...] that become 0 and 255, or None if the high byte is kept."""
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    low = min(int(np.maximum(*pair).min(initial=0xFFFF)) for pair in pairs)
    high = max(int(np.minimum(*pair).max(initial=0)) for pair in pairs)
    if high <= low:  # Lone pixels are all that there is to see.
        low, high = int(values.min()), int(values.max())
    return (low, high) if 0 < high - low < WIDE_SPAN else None


def to_8_bits(values: np.ndarray, span: tuple[int, int] | None) -> np.ndarray:
    if span is None:
        return (values >> 8).astype(np.uint8)
    low, high = span
    levels = (np.arange(2**16).clip(low, high) - low) * 255 // (high - low)
    return levels.astype(np.uint8)[values]


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow, which has not loaded `image` yet, will drop the low byte of its colours."""
    return image.mode in ("RGB", "RGBA") and any(_other_byte(tile[3]) for tile in image.tile)


def deep_colours(reopen: Callable[[], ImageFile.ImageFile]) -> np.ndarray:
    """All 16 bits, as [h, w, 3]. Told the opposite byte order, Pillow gives the low bytes."""
    with reopen() as high, reopen() as low:
        is_grey = low.tile[0][3] == "LA;16B"
        low.tile = [_with_other_byte(tile) for tile in low.tile]
        low_bytes = np.asarray(low)[..., [1, 1, 1] if is_grey else slice(3)]
        return np.asarray(high)[..., :3].astype(np.uint16) << 8 | low_bytes


def _with_other_byte(tile: Any) -> Any:
    """A tile is a named tuple from Pillow 11 on."""
    return getattr(tile, "_make", tuple)([*tile[:3], _other_byte(tile[3])])


def _other_byte(arguments: Any) -> Any:
    """A decoder's arguments, with the layout that picks the other byte; None unless 16-bit."""
    layout, *rest = arguments if isinstance(arguments, tuple) and arguments else [arguments]
    bands, _, order = str(layout).partition(";16")
    if layout == "LA;16B":
        return "RGBA"  # The four bytes as they are.
    if bands not in ("RGB", "RGBA", "RGBX") or order not in ("B", "L", "N"):
        return None
    is_big = order == "B" or (order == "N" and sys.byteorder == "big")
    return (f"{bands};16{'L' if is_big else 'B'}", *rest)
