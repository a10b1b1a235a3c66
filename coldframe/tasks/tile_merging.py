"""Merges what a detector finds in the tiles of a large image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coldframe.evaluation.assignment import box_iou
from coldframe.ops.tiles import OVERLAP

SAME_IOU = 0.5
EDGE = 0.01
"""A box that comes within this share of a tile's side of a seam may go on beyond it."""


def whole_prediction(windows: np.ndarray, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """From the prediction for each window, of which the first is the whole image."""
    views = np.repeat(range(len(parts)), [part["num_detections"] for part in parts])
    boxes, scores, classes = (
        np.concatenate([part[name][: part["num_detections"]] for part in parts])
        for name in ("boxes", "scores", "classes")
    )
    kept, boxes = merged(windows, views, boxes + np.tile(windows[views, :2], 2), scores, classes)
    rows = {"boxes": boxes, "scores": scores[kept], "classes": classes[kept]}
    return {**parts[0], **rows, "num_detections": np.int32(len(kept))}


def merged(
    windows: np.ndarray,
    views: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each object, best first: the index of its best detection, and its box.

    `views` tells in which of `windows` each of the `boxes` was found. All are in the image's
    pixels. Two boxes show one object if they agree where their windows overlap.
    """
    own = windows[views]
    is_cut = _touch_seams(boxes, own, windows[0])
    is_open = np.ones(len(boxes), bool)
    if len(windows) > 1:  # Some tile holds a small object whole, and sees it better.
        overlap = OVERLAP * (windows[1, 2:] - windows[1, :2])
        is_open = (views > 0) | (boxes[:, 2:] - boxes[:, :2] > overlap / 2).any(axis=1)

    def agreeing(one: int, taken: list[int]) -> list[int]:
        """The open detections that show the object of `one`, the best of each window."""
        is_near = is_open & (classes == classes[one]) & (box_iou(boxes[one], boxes) > 0)
        others = np.flatnonzero(is_near)
        others = others[~np.isin(views[others], views[taken])]
        low = np.tile(np.maximum(own[one, :2], own[others, :2]), 2)
        high = np.tile(np.minimum(own[one, 2:], own[others, 2:]), 2)
        iou = box_iou(boxes[one].clip(low, high), boxes[others].clip(low, high))
        others = others[iou > SAME_IOU][np.argsort(-iou[iou > SAME_IOU], kind="stable")]
        return list(others[np.unique(views[others], return_index=True)[1]])

    kept, results = [], []
    for best in np.argsort(-scores, kind="stable").tolist():
        if not is_open[best]:
            continue
        group = [best]
        for member in group:  # It grows: the pieces of a long object lead from tile to tile.
            is_open[group] = False
            group += agreeing(member, group)
        if len(group) == 1 and is_cut[best] and _is_seen_whole(boxes[best], windows):
            continue
        whole = [at for at in group if not is_cut[at] and scores[at] >= scores[best] / 2]
        parts = boxes[[max(whole, key=scores.item)] if whole else group]
        kept.append(best)
        results.append([*parts[:, :2].min(axis=0), *parts[:, 2:].max(axis=0)])
    return np.array(kept, int), np.array(results, np.float32).reshape(-1, 4)


def _touch_seams(boxes: np.ndarray, windows: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Whether each box reaches, or passes, a side of its window that is no side of the image."""
    room = (boxes - windows) * [1, 1, -1, -1]
    is_near = room < EDGE * np.tile(windows[:, 2:] - windows[:, :2], 2)
    return np.asarray((is_near & (windows != image)).any(axis=1))


def _is_seen_whole(box: np.ndarray, windows: np.ndarray) -> bool:
    """A tile that holds all of a piece, and finds nothing there, knows better."""
    return not _touch_seams(box, windows[1:], windows[0]).all()
