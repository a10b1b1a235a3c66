"""Scores a classifier: accuracy, precision and recall by class, and confusions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.errors import plural
from coldframe.evaluation.advice import weakest_class
from coldframe.evaluation.base import Resampling, Scores, example_key, not_finite_notes
from coldframe.evaluation.confusion import confusion_table
from coldframe.evaluation.intervals import mean_of_defined
from coldframe.records.classes import ClassTable

PRESENT = 0.5
"""The probability from which an image has one of several labels."""
NO_GUESS = -1


class ClassEvaluator:
    def __init__(self, classes: ClassTable, top_k: int, *, is_multilabel: bool) -> None:
        self._names = {entry.output: entry.name for entry in classes}
        self._size, self._top_k, self._is_multilabel = classes.size, top_k, is_multilabel
        self._truths: list[np.ndarray] = []
        self._guesses: list[np.ndarray] = []
        """With one label the best few outputs, and with several every probability."""
        self._keys: list[str] = []
        self._is_finite: list[bool] = []

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float:
        """A wrong image's error is how much probability it put in the wrong place."""
        scores, truth = prediction["probabilities"], np.asarray(example["groundtruth_outputs"])
        self._truths.append(truth)
        self._keys.append(example_key(example))
        self._is_finite.append(bool(np.isfinite(scores).all()))
        if not self._is_finite[-1]:
            nothing = np.full(self._size, -np.inf if self._is_multilabel else NO_GUESS)
            self._guesses.append(nothing if self._is_multilabel else nothing[: self._top_k])
            return 1.0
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
        scores.notes += not_finite_notes(self._is_finite.count(False), "image", are_wrong=True)
        return scores

    def _of_one(self) -> Scores:
        truth, guesses = np.concatenate(self._truths), np.array(self._guesses)
        matrix = np.zeros((self._size, self._size), np.int64)
        np.add.at(matrix, (truth[self._is_finite], guesses[self._is_finite, 0]), 1)
        figures = {
            "accuracy": (np.mean(truth == guesses[:, 0]), "the best guess is right"),
            f"top_{self._top_k}_accuracy": (
                np.mean((guesses == truth[:, None]).any(axis=1)),
                f"one of the best {self._top_k} is right" if self._top_k < len(self._names) else "",
            ),
        }
        true = np.bincount(truth, minlength=self._size)
        scores = self._scores(figures, matrix.diagonal(), matrix.sum(axis=0), true)
        names = [self._names.get(output, "") for output in range(self._size)]
        scores.details.append(confusion_table("Confusion, in images", matrix, names))
        scores.advice += _most_confused(matrix, names)
        is_right = truth == guesses[:, 0]
        members = {self._names[n]: np.flatnonzero(truth == n) for n in np.unique(truth).tolist()}

        def resampled(weights: np.ndarray) -> dict[str, np.ndarray]:
            return {"accuracy": weights @ is_right / len(truth)} | {
                f"recall/{name}": weights[:, own] @ is_right[own] / weights[:, own].sum(axis=1)
                for name, own in members.items()
            }

        scores.resampling = Resampling(
            self._keys, resampled, [("Score", ""), ("Recall", "recall/")]
        )
        return scores

    def _of_several(self) -> Scores:
        truth = np.array([np.isin(range(self._size), own) for own in self._truths])
        scores = np.array(self._guesses)
        found, used = scores >= PRESENT, np.flatnonzero(truth.any(axis=0))
        each = [average_precision(truth[:, output], scores[:, output]) for output in used]
        is_right = (found == truth).all(axis=1) & self._is_finite
        figures = {
            "mAP": (np.mean(each) if each else None, "average precision, averaged over classes"),
            "accuracy": (np.mean(is_right), "all of an image's labels are right"),
        }

        def resampled(weights: np.ndarray) -> dict[str, np.ndarray]:
            each = [weighted_average_precision(truth[:, n], scores[:, n], weights) for n in used]
            return {
                "accuracy": weights @ is_right / len(truth),
                "mAP": mean_of_defined(np.reshape(each, (-1, len(weights))).T),
            }

        result = self._scores(figures, *(n.sum(axis=0) for n in (found & truth, found, truth)))
        result.resampling = Resampling(self._keys, resampled, [("Score", "")])
        return result

    def _scores(
        self, figures: dict[str, Any], right: np.ndarray, found: np.ndarray, true: np.ndarray
    ) -> Scores:
        """`figures` holds values and meanings. One without a meaning gets no row."""
        used = [output for output in self._names if true[output] or found[output]]
        f1 = np.mean(2 * right[used] / (found + true)[used]) if used else None
        figures["macro_f1"] = f1, "F1, averaged over classes"
        metrics = {name: None if v is None else float(v) for name, (v, _) in figures.items()}
        summary = [
            (name, metrics[name], meaning) for name, (_, meaning) in figures.items() if meaning
        ]
        rows: list[Any] = [
            (self._names[n], int(true[n]), _share(right[n], found[n]), _share(right[n], true[n]))
            for n in used
        ]
        for n, name in self._names.items():
            metrics[f"precision/{name}"] = _share(right[n], found[n])
            metrics[f"recall/{name}"] = _share(right[n], true[n])
        title = f"Scores over {plural(len(self._truths), 'image')}"
        tables = [
            Table(title, ["Figure", "Score", "Meaning"], summary),
            Table(
                "Precision and recall per class", ["Class", "Images", "Precision", "Recall"], rows
            ),
        ]
        recalls, sizes = ({row[0]: row[at] for row in rows} for at in (3, 1))
        return Scores(metrics, tables, advice=weakest_class(recalls, sizes, "recall", "images"))


def average_precision(is_true: np.ndarray, scores: np.ndarray) -> float:
    """The mean precision at each true image's score, with ties taken together."""
    return float(weighted_average_precision(is_true, scores, np.ones((1, len(scores))))[0])


def weighted_average_precision(
    is_true: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`average_precision` for each row of [draws, images] counts. -inf is never found."""
    order = np.argsort(-scores)
    hits = order[is_true[order]]
    above, right = (
        weights[:, own].cumsum(axis=1)[:, np.searchsorted(-scores[own], -scores[hits], "right") - 1]
        for own in (order, hits)
    )
    own = weights[:, hits]
    precisions = right / np.maximum(above, 1) * np.isfinite(scores[hits])
    return np.asarray((own * precisions).sum(axis=1) / own.sum(axis=1))


def _most_confused(matrix: np.ndarray, names: list[str]) -> list[str]:
    wrong = matrix - np.diag(matrix.diagonal())
    a, b = np.unravel_index((wrong + wrong.T).argmax(), wrong.shape)
    if (count := wrong[a, b] + wrong[b, a]) < 3:
        return []
    return [
        f'"{names[a]}" and "{names[b]}" are taken for each other in {count:,} of the '
        f"{wrong.sum():,} wrong images. Check their labels with `coldframe review`."
    ]


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
