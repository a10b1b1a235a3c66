"""Finds the images whose class a classifier disputes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.evaluation.suspects import Suspect, discounted
from coldframe.records.classes import ClassTable
from coldframe.tasks.classifier.evaluator import PRESENT

DISCOUNT_POWER = 0.1
"""The nth complaint of one kind about one class counts n to this power times less."""


class ClassReviewer:
    def __init__(self, classes: ClassTable, *, is_multilabel: bool) -> None:
        self._names = {entry.output: entry.name for entry in classes}
        self._is_multilabel = is_multilabel
        self._found: list[Suspect] = []
        self._number = 0

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> None:
        scores, truth = np.nan_to_num(prediction["probabilities"]), example["groundtruth_outputs"]
        self._found += (self._of_several if self._is_multilabel else self._of_one)(scores, truth)
        self._number += 1

    def suspects(self, metrics: Mapping[str, float | None]) -> list[Suspect]:
        return discounted(self._found, DISCOUNT_POWER)

    def doubt(self, prediction: Mapping[str, Any]) -> tuple[float, str]:
        """How near the decision was: between the best two classes, or for any one of several."""
        probabilities = np.nan_to_num(prediction["probabilities"])
        scores = {name: float(probabilities[at]) for at, name in self._names.items()}
        if self._is_multilabel:
            name = min(scores, key=lambda name: abs(scores[name] - PRESENT))
            return 1 - 2 * abs(scores[name] - PRESENT), f'"{name}" at {scores[name]:.2f}'
        a, b = sorted(scores, key=lambda name: -scores[name])[:2]
        return 1 - scores[a] + scores[b], f'"{a}" at {scores[a]:.2f}, or "{b}" at {scores[b]:.2f}'

    def _of_one(self, scores: np.ndarray, truth: np.ndarray) -> list[Suspect]:
        own = int(truth[0])
        best = max((at for at in self._names if at != own), key=scores.__getitem__)
        label, other = self._names[own], self._names[best]
        reason = f'The model gives "{other}" {scores[best]:.2f}, and the label {scores[own]:.2f}.'
        score = float(scores[best] * (1 - scores[own]))
        return [Suspect(self._number, "wrong class", score, reason, label, other)]

    def _of_several(self, scores: np.ndarray, truth: np.ndarray) -> list[Suspect]:
        found = []
        for at, name in self._names.items():
            score, reason = float(scores[at]), f'The model gives "{name}" {scores[at]:.2f}.'
            if at in truth and score < PRESENT:
                found.append(Suspect(self._number, "label on nothing", 1 - score, reason, name))
            elif at not in truth and score >= PRESENT:
                found.append(Suspect(self._number, "missing label", score, reason, suggested=name))
        return found
