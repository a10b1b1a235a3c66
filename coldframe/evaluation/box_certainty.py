"""Adds to COCO's figures how sure they are, and where the rest was lost."""

from collections.abc import Mapping, Sequence

import numpy as np

from coldframe.evaluation.advice import weakest_class
from coldframe.evaluation.base import Resampling, Scores
from coldframe.evaluation.box_scores import (
    FIGURES,
    STANDARD_CAP,
    Detections,
    Images,
    classes_of,
    coco_evaluation,
    may_match,
    without_masks,
)
from coldframe.evaluation.lost_ap import add_lost_ap
from coldframe.evaluation.mask_scores import PREFIX, for_masks
from coldframe.evaluation.weighted_ap import Ranking, coco_figures, evaluated, rankings, with_misses


def add_certainty(
    scores: Scores, images: Images, keys: Sequence[str], names: Mapping[int, str], most: int
) -> None:
    """`scores` are those of `images`, with up to `most` detections. Masks come before boxes."""
    forms = {"": without_masks(images)}
    if PREFIX + "AP" in scores.metrics:
        forms = {PREFIX: [(for_masks(truth), found) for truth, found in images]} | forms
    ranked: dict[str, dict[str, Ranking]] = {}
    for prefix, own in forms.items():
        counts, labels = classes_of(own, names)
        if not counts:
            continue
        ids = sorted(counts)
        if not ranked:
            evaluation = evaluated(coco_evaluation(own, ids, most))
            figures = {name: scores.metrics[prefix + name] for name in FIGURES}
            add_lost_ap(scores, evaluation, figures, "masks" if prefix else "boxes")
            by_class = {labels[id]: scores.metrics[f"{prefix}AP/{labels[id]}"] for id in ids}
            sizes = {labels[id]: count for id, count in counts.items()}
            scores.advice += weakest_class(by_class, sizes, "AP", "objects")
        ranked[prefix] = {labels[id]: one for id, one in _rankings(own, ids, most).items()}

    def resampled(weights: np.ndarray) -> dict[str, np.ndarray]:
        each = {prefix: coco_figures(own, weights) for prefix, own in ranked.items()}
        return {prefix + name: each[prefix][name] for prefix in each for name in each[prefix]}

    columns = (
        [("Masks", PREFIX), ("Masks", f"{PREFIX}AP/")]
        if len(forms) > 1
        else [("Score", ""), ("AP", "AP/")]
    )
    scores.resampling = Resampling(keys, resampled, columns) if ranked else None


def _rankings(images: Images, ids: list[int], most: int) -> dict[int, Ranking]:
    """By class id. Most detections are near no object, and the library is slow to list those."""
    near, far = [], []
    for truth, everything in images:
        found = _capped(everything, max(most, STANDARD_CAP))
        is_near = np.asarray(may_match(found, truth).any(axis=1))
        near.append((truth, found.only(is_near)))
        far.append(found.only(~is_near))
    owners = np.repeat(range(len(far)), [len(f.scores) for f in far])
    misses = Detections.joined(far)
    matched = rankings(evaluated(coco_evaluation(near, ids, most)))
    return {
        id: with_misses(matched[number], owners[own], misses.scores[own])
        for number, id in enumerate(ids, 1)
        for own in [misses.classes == id]
    }


def _capped(found: Detections, most: int) -> Detections:
    """The best `most` of each class."""
    if len(found.scores) <= most:
        return found
    order = np.lexsort([-found.scores, found.classes])
    ranks = np.arange(len(order)) - np.searchsorted(found.classes[order], found.classes[order])
    return found.only(np.sort(order[ranks < most]))
