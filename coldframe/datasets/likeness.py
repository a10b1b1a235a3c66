"""Finds pictures that are nearly the same: saved again, resized, brightened, or a moment apart."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

SIDE = 16
ALIKE = 0.93
"""The least cosine between the edges of two thumbnails."""
_FLAT = 1.0
"""Grey levels. A thumbnail whose steps are smaller is like no other: it shows only noise."""
_BLOCK = 2**24


def thumbnail(image: Image.Image) -> bytes:
    return image.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX).tobytes()


def alike(thumbnails: Sequence[bytes]) -> Iterator[tuple[int, np.ndarray]]:
    """The index of each that is like any before it, with the indices of those."""
    edges = _edges(thumbnails)
    rows = max(1, _BLOCK // max(1, len(edges)))
    for start in range(0, len(edges), rows):
        matches = edges[start : start + rows] @ edges[: start + rows].T >= ALIKE
        matches[:, start:] = np.tril(matches[:, start:], -1)
        for row in np.flatnonzero(matches.any(axis=1)).tolist():
            yield start + row, np.flatnonzero(matches[row])


def _edges(thumbnails: Sequence[bytes]) -> np.ndarray:
    """Unit vectors. Brightness alone would make all pictures of sky over ground alike."""
    grey = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, SIDE, SIDE).astype(np.float32)
    steps = [np.diff(grey, axis=axis).reshape(-1, SIDE * (SIDE - 1)) for axis in (1, 2)]
    edges = np.concatenate(steps, axis=1)
    is_flat = edges.std(axis=1, keepdims=True) < _FLAT
    # The root keeps one strong edge, such as a frame or a horizon, from deciding.
    edges = np.copysign(np.sqrt(np.abs(edges)), edges)
    return np.asarray(edges / np.where(is_flat, np.inf, np.linalg.norm(edges, axis=1)[:, None]))
