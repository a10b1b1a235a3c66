"""Average precision when each image counts any number of times, for many such weightings at once.

What a detection matches depends on its own image alone, so matching is done once.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coldframe.evaluation.intervals import mean_of_defined

_CELLS_AT_ONCE = 2**21
_RECALLS = np.linspace(0, 1, 101)


class Ranking(NamedTuple):
    """One class's detections, best first."""

    images: np.ndarray
    scores: np.ndarray
    is_right: np.ndarray
    """[thresholds, detections], as is `is_ignored`."""
    is_ignored: np.ndarray
    objects: np.ndarray
    """The image of each object that counts."""


def evaluated(evaluation: Any) -> Any:
    """A COCOeval, matched for objects of every size at once and no other range."""
    evaluation.params.area_rng = evaluation.params.area_rng[:1]
    evaluation.params.area_rng_lbl = ["all"]
    evaluation.evaluate()
    return evaluation


def rankings(evaluation: Any) -> dict[int, Ranking]:
    """By category, from what `evaluated` gives. Its images are numbered from 1."""
    by_class = defaultdict(list)
    for entry in filter(None, evaluation.eval_imgs):
        by_class[entry["category_id"]].append(entry)
    found, thresholds = {}, len(evaluation.params.iou_thrs)
    for id, entries in by_class.items():
        entries.sort(key=lambda entry: entry["image_id"])
        images = [entry["image_id"] - 1 for entry in entries]
        scores = np.array([score for entry in entries for score in entry["dtScores"]])
        order = np.argsort(-scores, kind="stable")
        matched, ignored = (
            np.hstack([np.array(e[key], bool).reshape(thresholds, -1) for e in entries])[:, order]
            for key in ("dtMatches", "dtIgnore")
        )
        found[id] = Ranking(
            np.repeat(images, [len(entry["dtScores"]) for entry in entries])[order],
            scores[order],
            matched & ~ignored,
            ignored,
            np.repeat(images, [len(e["gtIgnore"]) - sum(e["gtIgnore"]) for e in entries]),
        )
    return found


def with_misses(ranking: Ranking, images: np.ndarray, scores: np.ndarray) -> Ranking:
    """With more detections, which match nothing."""
    flags = [
        np.pad(own, [(0, 0), (0, len(scores))]) for own in (ranking.is_right, ranking.is_ignored)
    ]
    images, scores = np.append(ranking.images, images), np.append(ranking.scores, scores)
    order = np.lexsort([images, -scores])
    return Ranking(
        images[order], scores[order], flags[0][:, order], flags[1][:, order], ranking.objects
    )


def coco_figures(by_name: Mapping[str, Ranking], weights: np.ndarray) -> dict[str, np.ndarray]:
    """AP, AP50, AP75 and AP/NAME, for [draws, images] weights."""
    each = np.stack([average_precision(own, weights) for own in by_name.values()], axis=-1)
    by_class, overall = each.mean(axis=0), mean_of_defined(each)
    figures = {"AP": overall.mean(axis=0), "AP50": overall[0], "AP75": overall[5]}
    return figures | {f"AP/{name}": by_class[:, at] for at, name in enumerate(by_name)}


def average_precision(ranking: Ranking, weights: np.ndarray) -> np.ndarray:
    """[thresholds, draws], at COCO's 101 recalls. NaN where no object was drawn."""
    last = np.flatnonzero(ranking.is_right.any(axis=0)).max(initial=-1) + 1
    step = max(_CELLS_AT_ONCE // max(last, len(ranking.objects), 1), 1)
    blocks = (weights[start : start + step] for start in range(0, len(weights), step))
    return np.hstack([_average_precision(ranking, block, int(last)) for block in blocks])


def _average_precision(ranking: Ranking, weights: np.ndarray, last: int) -> np.ndarray:
    objects = weights[:, ranking.objects].sum(axis=1, keepdims=True, dtype=float)
    own = weights.take(ranking.images[:last], axis=1)
    so_far, found = own.cumsum(axis=1), []
    for is_right, is_ignored in zip(ranking.is_right, ranking.is_ignored, strict=True):
        hits, ignored = np.flatnonzero(is_right), np.flatnonzero(is_ignored[:last])
        right, counted = own.take(hits, axis=1).cumsum(axis=1), so_far.take(hits, axis=1)
        if len(ignored):
            excused = np.pad(own.take(ignored, axis=1).cumsum(axis=1), [(0, 0), (1, 0)])
            counted -= excused.take(np.searchsorted(ignored, hits), axis=1)
        precision = right / np.maximum(counted, 1)
        best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.searchsorted(_RECALLS, right / np.maximum(objects, 1), side="right")
        found.append((best * np.diff(reached, axis=1, prepend=0)).sum(axis=1) / len(_RECALLS))
    return np.where(objects.T > 0, found, np.nan)
