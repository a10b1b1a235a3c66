"""Finds the boxes on which a detector and the labels disagree most, and says how."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from coldframe.errors import plural
from coldframe.evaluation.assignment import box_iou
from coldframe.evaluation.box_analysis import BEST_THRESHOLD, CONFIDENT
from coldframe.evaluation.box_scores import MATCH_IOU, Detections, ImageTruth, overlaps
from coldframe.evaluation.boxes import detections_of, objects_of
from coldframe.evaluation.suspects import LEAST, Corners, Suspect, discounted

NEAR, LOOSE, TIGHT = 0.2, 0.5, 0.7
"""The IoU from which two boxes may mean one object, begin to agree, and agree fully."""
DISCOUNT_POWER = 0.4
"""The nth complaint of one kind about one class counts n to this power times less."""


class BoxReviewer:
    """`threshold` is the run's own: the score at which a detection is as often right as wrong."""

    def __init__(self, names: Mapping[int, str], threshold: float | None = None) -> None:
        self._names, self._threshold = names, threshold or CONFIDENT
        self._images: list[tuple[ImageTruth, Detections]] = []

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> None:
        truth = objects_of(example, prediction["image_size"], ignore_difficult=False)
        found = detections_of(prediction)
        self._images.append(
            (truth, found.only(np.isfinite(found.boxes.sum(axis=1) + found.scores)))
        )

    def suspects(self, metrics: Mapping[str, float | None]) -> list[Suspect]:
        threshold = metrics.get(BEST_THRESHOLD) or self._threshold
        images = (_Image(n, *image, self._names, threshold) for n, image in enumerate(self._images))
        return discounted((one for image in images for one in image.suspects()), DISCOUNT_POWER)

    def doubt(self, prediction: Mapping[str, Any]) -> tuple[float, str]:
        """More doubtful detections teach more, but they also take longer to label: so the root."""
        belief = _belief(np.nan_to_num(detections_of(prediction).scores), self._threshold)
        doubts = (4 * belief * (1 - belief)) ** 2
        said = f"{plural(int((doubts > 0.5).sum()), 'detection')} near the threshold"
        return float(doubts.max(initial=0) * doubts.sum() ** 0.5), said


def _belief(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Scores on one scale for every detector: 0.5 at its threshold."""
    odds = (scores / threshold * (1 - threshold) / (1 - scores).clip(1e-6)) ** 2
    return np.asarray(odds / (1 + odds))


class _Image:
    def __init__(
        self,
        number: int,
        truth: ImageTruth,
        found: Detections,
        names: Mapping[int, str],
        threshold: float,
    ) -> None:
        self._number, self._truth, self._found, self._names = number, truth, found, names
        self._belief = _belief(found.scores, threshold)
        self._iou = overlaps(found, truth).reshape(len(found.scores), len(truth.classes))
        self._is_same = found.classes[:, None] == truth.classes
        self._own_iou = self._iou * self._is_same
        self._labels, self._boxes = _corners(truth.boxes), _corners(found.boxes)

    def suspects(self) -> Iterator[Suspect]:
        """At most one for each label, and one for each detection that no label accounts for."""
        used = set()
        for label in np.flatnonzero(self._truth.is_counted).tolist():
            checks = self._doubled, self._wrong_class, self._loose, self._on_nothing
            best = max((one for check in checks for one in check(label)), key=lambda one: one.score)
            if best.score >= LEAST:
                used.add(best.suggested_box)
                yield best._replace(others=self._labels)
        yield from (one for one in self._unlabelled() if one.suggested_box not in used)

    def _doubled(self, label: int) -> Iterator[Suspect]:
        iou = box_iou(self._labels[:label], self._labels[label]) * self._truth.is_counted[:label]
        for other in np.flatnonzero(iou >= MATCH_IOU).tolist():
            is_same = self._truth.classes[other] == self._truth.classes[label]
            score = np.interp(iou[other], [0.5, 0.85] if is_same else [0.7, 1.0], [0, 1])
            reason = f'It overlaps a label "{self._name(other)}" by {iou[other]:.0%}.'
            one = self._of(label, "doubled box", score, reason)
            yield one._replace(suggested_box=_as_tuple(self._labels[other]))

    def _wrong_class(self, label: int) -> Iterator[Suspect]:
        is_on = self._iou[:, label] >= MATCH_IOU
        own = self._belief[is_on & self._is_same[:, label]].max(initial=0)
        is_free = self._own_iou.max(axis=1) < np.maximum(self._iou[:, label], MATCH_IOU)
        for at in self._best(self._belief * (is_on & is_free & ~self._is_same[:, label])):
            yield self._of(label, "wrong class", self._belief[at] * (1 - own), "is here", at)

    def _loose(self, label: int) -> Iterator[Suspect]:
        iou = self._own_iou[:, label]
        is_nearest = (iou >= NEAR) & (iou >= self._own_iou.max(axis=1))
        agreed = (self._belief * np.interp(iou, [LOOSE, TIGHT], [0, 1])).max(initial=0)
        for at in self._best(self._belief * is_nearest):
            score = self._belief[at] * (1 - agreed)
            yield self._of(label, "loose box", score, f"overlaps it by only {iou[at]:.0%}", at)

    def _on_nothing(self, label: int) -> Iterator[Suspect]:
        near = np.interp(self._iou[:, label], [0.1, 0.4], [0, 1])
        seen = (self._belief**0.25 * near).max(initial=0)
        yield self._of(label, "label on nothing", 1 - seen, "The model sees no object here.")

    def _unlabelled(self) -> Iterator[Suspect]:
        taken = np.interp(self._iou.max(axis=1, initial=0), [NEAR, MATCH_IOU], [0, 1])
        scores = self._belief * (1 - taken)
        listed: list[int] = []
        for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= LEAST)].tolist():
            if box_iou(self._boxes[listed], self._boxes[at]).max(initial=0) < MATCH_IOU:
                listed.append(at)
                one = Suspect(self._number, "missing label", float(scores[at]), "has no label")
                yield self._suggesting(one, at)._replace(others=self._labels)

    def _best(self, weights: np.ndarray) -> list[int]:
        return [int(weights.argmax())] if weights.any() else []

    def _of(self, label: int, kind: str, score: Any, reason: str, at: int | None = None) -> Suspect:
        box = _as_tuple(self._labels[label])
        one = Suspect(self._number, kind, float(score), reason, self._name(label), box=box)
        return one if at is None else self._suggesting(one, at)

    def _suggesting(self, one: Suspect, at: int) -> Suspect:
        name = self._names[int(self._found.classes[at])]
        reason = f'A detection "{name}" of score {self._found.scores[at]:.2f} {one.reason}.'
        return one._replace(reason=reason, suggested=name, suggested_box=_as_tuple(self._boxes[at]))

    def _name(self, label: int) -> str:
        id = int(self._truth.classes[label])
        return self._names.get(id, str(id))


def _corners(xywh: np.ndarray) -> np.ndarray:
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def _as_tuple(box: np.ndarray) -> Corners:
    xmin, ymin, xmax, ymax = box.round(1).tolist()
    return xmin, ymin, xmax, ymax
