"""The form of a classifier's predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coldframe.dataloaders.parser import Parser
from coldframe.records.classes import ClassTable
from coldframe.tasks import fitting
from coldframe.tasks.classifier.config import ClassifierTaskConfig
from coldframe.tasks.classifier.evaluator import PRESENT
from coldframe.tasks.serving import Selection, Serving, check_threshold

THRESHOLD = "threshold"


class ClassifierServing(Serving):
    def __init__(self, parser: Parser, config: ClassifierTaskConfig, classes: ClassTable) -> None:
        super().__init__(parser, config.model.size)
        self._config, self._classes = config, classes
        self._is_multilabel = config.train_data.is_multilabel

    def contract(self) -> dict[str, Any]:
        data = self._config.validation_data
        fit: dict[str, Any] = {"place": "stretch", "interpolation": data.tf_resize_method}
        if data.aug_crop:
            # An export takes `center_crop_fraction` of this square by itself.
            fit |= {"place": "middle", "share": 1.0}
        together = "each by itself" if self._is_multilabel else "which add up to 1"
        return super().contract() | {
            "label": "the id of the likeliest of `classes`",
            "probabilities": f"of the classes in `output_ids`, {together}",
            "output_ids": self._classes.ids_by_output,
            "fit": fit | {"size": list(self.size or ()), "steps": fitting.pixel_steps(fit)},
        }

    def selection(self, threshold: float | None, classes: Sequence[str] | None) -> Selection:
        if not self._is_multilabel or classes is not None or threshold is None:
            return super().selection(threshold, classes)
        check_threshold(threshold)
        return lambda prediction: {**prediction, THRESHOLD: threshold}

    def result(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """With the best class's `class_name` and `score`, and the `class_names` that it has."""
        [entry] = self.entries(prediction)
        names = [label["category_name"] for label in entry.get("labels", [entry])]
        own = {"class_name": entry["category_name"], "score": entry["score"], "class_names": names}
        return {**prediction, **own}

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """One: the best class, the `top` few, and with several labels those that it has."""
        scores = prediction["probabilities"]
        ids, names = self._classes.ids_by_output, self._classes.names
        order = [output for output in np.argsort(-scores, kind="stable") if ids[output] >= 0]

        def described(outputs: list[Any]) -> list[dict[str, Any]]:
            rows = ((ids[output], round(float(scores[output]), 6)) for output in outputs)
            return [{"category_id": id, "category_name": names[id], "score": p} for id, p in rows]

        top = described(order[: self._config.evaluation.top_k])
        entry = top[0] | {"top": top}
        if self._is_multilabel:
            least = prediction.get(THRESHOLD, PRESENT)
            entry["labels"] = described([output for output in order if scores[output] >= least])
        return [entry]

    def rows(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        [entry] = self.entries(prediction)
        return list(entry.get("labels", entry["top"]))

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        first, second = expected["probabilities"], actual["probabilities"]
        return float(np.abs(first - second).sum() / max((first + second).sum(), 1))
