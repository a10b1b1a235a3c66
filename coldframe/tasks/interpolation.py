"""Bilinear sampling in NumPy, for predictions on their way back to an image's own pixels."""

import numpy as np


def tent_weights(places: np.ndarray, cells: int) -> np.ndarray:
    """[len(places), cells] float32: each cell's share in the sample at each place.

    Cell i reaches from i to i + 1. Beyond the centres of the first and the last, values are theirs.
    """
    distances = np.abs((places - 0.5).clip(0, cells - 1)[:, None] - np.arange(cells))
    return np.asarray(np.maximum(1 - distances, 0), np.float32)
