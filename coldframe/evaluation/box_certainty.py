"""Adds to COCO's figures how sure they are, and where the rest was lost."""

from collections.abc import Mapping, Sequence

import numpy as np

from coldframe.evaluation.advice import weakest_class
from coldframe.evaluation.base import Resampling, Scores
from coldframe.evaluation.box_scores import FIGURES, Images, classes_of, coco_evaluation
from coldframe.evaluation.lost_ap import add_lost_ap
from coldframe.evaluation.mask_scores import PREFIX, for_masks
from coldframe.evaluation.weighted_ap import Ranking, coco_figures, evaluated, rankings


def add_certainty(
    scores: Scores, images: Images, keys: Sequence[str], names: Mapping[int, str], most: int
) -> None:
    """`scores` are those of `images`, with up to `most` detections. Masks come before boxes."""
    forms = {
        "": [(truth._replace(masks=None), found._replace(masks=None)) for truth, found in images]
    }
    if PREFIX + "AP" in scores.metrics:
        forms = {PREFIX: [(for_masks(truth), found) for truth, found in images]} | forms
    ranked: dict[str, dict[str, Ranking]] = {}
    for prefix, own in forms.items():
        counts, labels = classes_of(own, names)
        if not counts:
            continue
        evaluation = evaluated(coco_evaluation(own, ids := sorted(counts), most))
        if not ranked:
            figures = {name: scores.metrics[prefix + name] for name in FIGURES}
            add_lost_ap(scores, evaluation, figures, "masks" if prefix else "boxes")
            by_class = {labels[id]: scores.metrics[f"{prefix}AP/{labels[id]}"] for id in ids}
            sizes = {labels[id]: count for id, count in counts.items()}
            scores.advice += weakest_class(by_class, sizes, "AP", "objects")
        ranked[prefix] = {labels[ids[n - 1]]: one for n, one in rankings(evaluation).items()}

    def resampled(weights: np.ndarray) -> dict[str, np.ndarray]:
        each = {prefix: coco_figures(own, weights) for prefix, own in ranked.items()}
        return {prefix + name: each[prefix][name] for prefix in each for name in each[prefix]}

    columns = (
        [("Masks", PREFIX), ("Masks", f"{PREFIX}AP/")]
        if len(forms) > 1
        else [("Score", ""), ("AP", "AP/")]
    )
    scores.resampling = Resampling(keys, resampled, columns) if ranked else None
