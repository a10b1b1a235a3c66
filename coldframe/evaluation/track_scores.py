"""HOTA (Luiten et al. 2021), MOTA and IDF1, with TrackEval's conventions."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from coldframe.evaluation.assignment import best_pairs

EPSILON = np.finfo(float).eps
MATCH_IOU = 0.5 - EPSILON
HOTA_IOUS = np.arange(0.05, 0.99, 0.05) - EPSILON
CONTINUITY = 1000
"""Outweighs any IoU, so that MOTA keeps the pairs of the frame before."""

Counts = dict[str, Any]
"""Of one video. Those of several add up."""


class Overlaps(NamedTuple):
    """One frame: the ids of its true and its found boxes, and the IoU of each pair."""

    true: np.ndarray
    found: np.ndarray
    iou: np.ndarray


def count(frames: Sequence[Overlaps]) -> Counts:
    true, found = (np.unique(np.concatenate([[], *(f[side] for f in frames)])) for side in (0, 1))
    frames = [Overlaps(true.searchsorted(t), found.searchsorted(f), iou) for t, f, iou in frames]
    lengths, near = [np.zeros(len(true)), np.zeros(len(found))], np.zeros((len(true), len(found)))
    for frame in frames:
        lengths[0][frame.true] += 1
        lengths[1][frame.found] += 1
        near[np.ix_(frame.true, frame.found)] += frame.iou >= 0.5
    counts = {"true": lengths[0].sum(), "found": lengths[1].sum()}
    counts["identified"] = near[best_pairs(near)].sum()
    return counts | _clear(frames, len(true)) | _hota(frames, lengths[0][:, None] + lengths[1])


def figures(videos: Iterable[Counts]) -> dict[str, float]:
    videos = list(videos)
    total = {name: sum(counts[name] for counts in videos) for name in videos[0]}
    boxes, spurious = total["true"] + total["found"], total["found"] - total["matched"]
    detection = total["hits"] / np.maximum(boxes - total["hits"], 1)
    association = total["agreement"] / np.maximum(total["hits"], 1)
    return {
        "HOTA": float(np.sqrt(detection * association).mean()),
        "DetA": float(detection.mean()),
        "AssA": float(association.mean()),
        "MOTA": float((total["matched"] - spurious - total["switches"]) / max(total["true"], 1)),
        "IDF1": float(2 * total["identified"] / max(boxes, 1)),
        "switches": int(total["switches"]),
        "missed": int(total["true"] - total["matched"]),
        "spurious": int(spurious),
    }


def _clear(frames: Sequence[Overlaps], objects: int) -> Counts:
    latest, previous = np.full((2, objects), -1)
    matched = switches = 0
    for true, found, iou in frames:
        if not iou.size:
            continue
        goes_on = previous[true][:, None] == found
        rows, columns = best_pairs((iou + CONTINUITY * goes_on) * (iou >= MATCH_IOU))
        true, found = true[rows], found[columns]
        matched += len(true)
        switches += np.sum((latest[true] >= 0) & (latest[true] != found))
        previous[:] = -1
        latest[true] = previous[true] = found
    return {"matched": matched, "switches": switches}


def _hota(frames: Sequence[Overlaps], joint_lengths: np.ndarray) -> Counts:
    """For each of `HOTA_IOUS`: the hits, and the sum of how far their two tracks agree."""
    shared = np.zeros_like(joint_lengths)
    for true, found, iou in frames:
        rivals = iou.sum(axis=0) + iou.sum(axis=1, keepdims=True) - iou
        shared[np.ix_(true, found)] += iou / np.maximum(rivals, EPSILON)
    alignment, hits = shared / (joint_lengths - shared), [np.zeros((0, 2))]
    for true, found, iou in frames:
        rows, columns = best_pairs(alignment[np.ix_(true, found)] * iou)
        pairs = true[rows] * shared.shape[1] + found[columns]
        hits.append(np.column_stack([pairs, iou[rows, columns]]))
    pairs, ious = np.concatenate(hits).T
    agreement = []
    for least in HOTA_IOUS:
        pair, times = np.unique(pairs[ious >= least].astype(int), return_counts=True)
        agreement.append(np.sum(times**2 / (joint_lengths.ravel()[pair] - times)))
    return {"hits": (ious[:, None] >= HOTA_IOUS).sum(axis=0), "agreement": np.array(agreement)}
