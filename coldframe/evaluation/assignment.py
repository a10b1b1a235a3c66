"""Pairs two sets of boxes."""

import numpy as np

from coldframe.errors import missing_extra


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of [..., 4] corners, which broadcast. A box without area overlaps nothing."""
    low = np.maximum(first[..., :2], second[..., :2])
    shared = (np.minimum(first[..., 2:], second[..., 2:]) - low).clip(0).prod(axis=-1)
    areas = [(box[..., 2:] - box[..., :2]).clip(0).prod(axis=-1) for box in (first, second)]
    return np.asarray(shared / np.maximum(areas[0] + areas[1] - shared, 1e-12))


def best_pairs(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs whose `gains` have the largest sum. 0 forbids a pair."""
    try:
        from scipy.optimize import linear_sum_assignment
    except ImportError as error:
        raise missing_extra("video", "Tracking") from error
    rows, columns = linear_sum_assignment(-gains)
    is_allowed = gains[rows, columns] > 0
    return rows[is_allowed], columns[is_allowed]
