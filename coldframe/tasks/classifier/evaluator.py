"""Scores a classifier: accuracy, precision and recall by class, and confusions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_scores import not_finite_notes, plural
from coldframe.evaluation.confusion import confusion_table
from coldframe.records.classes import ClassTable

PRESENT = 0.5
"""The probability from which an image has one of several labels."""


class ClassEvaluator:
    def __init__(self, classes: ClassTable, top_k: int, *, is_multilabel: bool) -> None:
        self._names = {entry.output: entry.name for entry in classes}
        self._size, self._top_k, self._is_multilabel = classes.size, top_k, is_multilabel
        self._truths: list[np.ndarray] = []
        self._guesses: list[np.ndarray] = []
        """With one label the best few outputs, and with several every probability."""
        self._not_finite = 0

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float:
        """A wrong image's error is how much probability it put in the wrong place."""
        scores, truth = prediction["probabilities"], np.asarray(example["groundtruth_outputs"])
        self._not_finite += not np.isfinite(scores).all()
        scores = np.nan_to_num(scores)
        self._truths.append(truth)
        if self._is_multilabel:
            self._guesses.append(scores)
            gaps = np.abs(scores - np.isin(range(self._size), truth))
            return float(gaps[gaps >= PRESENT].sum())
        self._guesses.append(best := np.argsort(-scores, kind="stable")[: self._top_k].copy())
        return float(scores[best[0]] - scores[truth[0]])

    def result(self) -> Scores:
        if not self._truths:
            return Scores(
                {"accuracy": None, "mAP": None} if self._is_multilabel else {"accuracy": None}
            )
        scores = self._of_several() if self._is_multilabel else self._of_one()
        scores.notes += not_finite_notes(self._not_finite, "image")
        return scores

    def _of_one(self) -> Scores:
        truth, guesses = np.concatenate(self._truths), np.array(self._guesses)
        matrix = np.zeros((self._size, self._size), np.int64)
        np.add.at(matrix, (truth, guesses[:, 0]), 1)
        figures = {
            "accuracy": (np.mean(truth == guesses[:, 0]), "the best guess is right"),
            f"top_{self._top_k}_accuracy": (
                np.mean((guesses == truth[:, None]).any(axis=1)),
                f"one of the best {self._top_k} is right",
            ),
        }
        scores = self._scores(figures, matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1))
        names = [self._names.get(output, "") for output in range(self._size)]
        scores.details.append(confusion_table("Confusion, in images", matrix, names))
        return scores

    def _of_several(self) -> Scores:
        truth = np.array([np.isin(range(self._size), own) for own in self._truths])
        scores = np.array(self._guesses)
        found, used = scores >= PRESENT, np.flatnonzero(truth.any(axis=0))
        each = [average_precision(truth[:, output], scores[:, output]) for output in used]
        figures = {
            "mAP": (np.mean(each) if each else None, "average precision, averaged over classes"),
            "accuracy": (
                np.mean((found == truth).all(axis=1)),
                "all of an image's labels are right",
            ),
        }
        return self._scores(figures, *(n.sum(axis=0) for n in (found & truth, found, truth)))

    def _scores(
        self, figures: dict[str, Any], right: np.ndarray, found: np.ndarray, true: np.ndarray
    ) -> Scores:
        used = [output for output in self._names if true[output] or found[output]]
        f1 = np.mean(2 * right[used] / (found + true)[used]) if used else None
        figures["macro_f1"] = f1, "F1, averaged over classes"
        metrics = {name: None if v is None else float(v) for name, (v, _) in figures.items()}
        summary = [(name, metrics[name], meaning) for name, (_, meaning) in figures.items()]
        rows = [
            (self._names[n], int(true[n]), _share(right[n], found[n]), _share(right[n], true[n]))
            for n in used
        ]
        for name, _, precision, recall in rows:
            metrics |= {f"precision/{name}": precision, f"recall/{name}": recall}
        title = f"Scores over {plural(len(self._truths), 'image')}"
        tables = [
            Table(title, ["Figure", "Score", "Meaning"], summary),
            Table("By class", ["Class", "Images", "Precision", "Recall"], rows),
        ]
        return Scores(metrics, tables)


def average_precision(is_true: np.ndarray, scores: np.ndarray) -> float:
    """The mean precision at each true image's score, with ties taken together."""
    above = len(scores) - np.searchsorted(np.sort(scores), scores[is_true])
    right = is_true.sum() - np.searchsorted(np.sort(scores[is_true]), scores[is_true])
    return float(np.mean(right / above))


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
