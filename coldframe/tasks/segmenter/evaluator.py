"""Mean IoU from one confusion matrix over all pixels, at their original size."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from coldframe.console import Table
from coldframe.dataloaders.decoder import LABEL_IMAGE
from coldframe.datasets.notes import some_of
from coldframe.errors import plural
from coldframe.evaluation.advice import weakest_class
from coldframe.evaluation.base import Resampling, Scores, example_key, not_finite_notes
from coldframe.evaluation.confusion import confusion_table
from coldframe.evaluation.intervals import mean_of_defined
from coldframe.records.classes import ClassTable
from coldframe.tasks.segmenter.decoder import ENCODED, TABLE

IF_RARE = "give it more weight in task.losses.class_weights"


class PixelEvaluator:
    def __init__(self, classes: ClassTable) -> None:
        self._classes = classes
        self._keys: list[str] = []
        self._sums: list[np.ndarray] = []
        """For each image, every output's intersection and union."""
        self._matrix = np.zeros((classes.size,) * 2, np.int64)
        self._true = np.zeros(classes.size, np.int64)
        """Also of the images whose logits are not finite, which the matrix lacks."""
        self._not_finite = 0
        self._outputs = np.zeros(256, np.int32)
        for entry in classes:
            self._outputs[entry.id] = entry.output

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float:
        """Gives the share of the labelled pixels that are wrong."""
        truth = example[TABLE][np.asarray(Image.open(io.BytesIO(example[ENCODED])))]
        size, is_labelled = self._classes.size, truth >= 0
        pairs = truth[is_labelled].astype(np.int32) * size
        pairs += self._outputs[prediction[LABEL_IMAGE][is_labelled]]
        matrix = np.bincount(pairs, minlength=size**2).reshape(size, size)
        true = matrix.sum(axis=1)
        if not np.isfinite(prediction.get("logits", 0)).all():
            self._not_finite += 1
            matrix[:] = 0
        self._matrix += matrix
        self._true += true
        self._keys.append(example_key(example))
        right = matrix.diagonal()
        self._sums.append(np.array([right, true + matrix.sum(axis=0) - right], float))
        return float((true.sum() - right.sum()) / max(true.sum(), 1))

    def result(self) -> Scores:
        matrix, true = self._matrix, self._true
        right, total = matrix.diagonal(), int(true.sum())
        union = true + matrix.sum(axis=0) - right
        ious = {
            c: float(right[c.output] / union[c.output]) for c in self._classes if union[c.output]
        }
        mean = sum(ious.values()) / len(ious) if ious else None
        accuracy = float(right.sum() / total) if total else None
        summary = [
            ("mean_iou", mean, "intersection over union, averaged over classes"),
            ("pixel_accuracy", accuracy, "the share of pixels that are right"),
        ]
        rows = [(c.name, float(true[c.output] / total), iou) for c, iou in ious.items()]
        tables = [
            Table(
                f"Scores over {plural(len(self._keys), 'image')}",
                ["Figure", "Score", "Meaning"],
                summary,
            ),
            Table("IoU per class", ["Class", "Share of pixels", "IoU"], rows),
        ]
        metrics = {name: value for name, value, _ in summary}
        scores = Scores(metrics | {f"iou/{c.name}": ious.get(c) for c in self._classes}, tables)
        names = [self._classes.names.get(id, "") for id in self._classes.ids_by_output]
        scores.details.append(confusion_table("Confusion, in pixels", matrix, names))
        if ious and (absent := [c.name for c in self._classes if c not in ious]):
            scores.notes.append(
                f"The mean leaves out classes that are neither there nor predicted: "
                f"{some_of(absent)}. With those as 0, as Model Garden has them, it is "
                f"{sum(ious.values()) / len(self._classes):.3f}."
            )
        scores.notes += not_finite_notes(self._not_finite, "image", are_wrong=True)
        by_name = {c.name: ious[c] for c in ious}
        sizes = {c.name: int(true[c.output]) for c in ious}
        scores.advice += weakest_class(by_name, sizes, "IoU", "pixels", if_rare=IF_RARE)
        scores.resampling = Resampling(
            self._keys, self._resampled, [("Score", ""), ("IoU", "iou/")]
        )
        return scores

    def _resampled(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        right, union = weights @ np.stack(self._sums, axis=1)
        ious = {f"iou/{c.name}": right[:, c.output] / union[:, c.output] for c in self._classes}
        return {"mean_iou": mean_of_defined(np.column_stack(list(ious.values())))} | ious
