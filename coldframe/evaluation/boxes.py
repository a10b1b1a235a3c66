"""Scores a detector over one pass of the validation data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.errors import DataError
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_analysis import add_analysis, errors
from coldframe.evaluation.box_scores import (
    STANDARD_CAP,
    Detections,
    ImageTruth,
    difficult_notes,
    plural,
    score_boxes,
)
from coldframe.evaluation.coco_json import Id, id_order, parse_id, read_categories, read_truth
from coldframe.evaluation.pairing import ImagePairing, are_matched_by_name, are_named, class_named

__all__ = ["BoxEvaluator", "read_categories"]


class BoxEvaluator:
    """COCO scores against the examples' own boxes, or against those of `annotation_file`.

    `names` are by source id. `max_detections` is the most that the model returns for an image.
    With `ignore_difficult`, an object that has VOC's mark is neither missed nor found.
    """

    def __init__(
        self,
        names: Mapping[int, str],
        annotation_file: str | None = None,
        max_detections: int = STANDARD_CAP,
        ignore_difficult: bool = True,
    ) -> None:
        self._file = (
            _TruthFile(annotation_file, names, ignore_difficult) if annotation_file else None
        )
        self._ignore_difficult = ignore_difficult
        self._names = self._file.names if self._file else dict(names)
        self._max_detections = max_detections
        self._images: list[tuple[Any, ImageTruth, Detections]] = []
        self._not_finite = 0

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float | None:
        """Takes one image and counts its errors. True boxes are normalised, predicted in pixels."""
        id, file_name = parse_id(_text(example["source_id"])), _text(example["file_name"])
        height, width = map(int, prediction["image_size"])
        found = self._detections(prediction)
        if self._file is None:
            truth = _objects(example, height, width, self._ignore_difficult)
        else:
            image = self._file.claim(id, file_name, (height, width))
            if image is None:
                return None
            id, truth, found = image, self._file.truth.objects[image], self._file.relabel(found)
        self._images.append(((id_order(id), file_name), truth, found))
        return errors(truth, found)

    def result(self) -> Scores:
        # Order breaks ties between equal scores, so it must not depend on how images arrived.
        ordered = sorted(self._images, key=lambda image: image[0])
        scores = score_boxes([image[1:] for image in ordered], self._names, self._max_detections)
        add_analysis(scores, [image[1:] for image in ordered], self._names)
        scores.notes += difficult_notes(
            [image[1] for image in ordered], "Set task.ignore_difficult to false"
        )
        if self._not_finite:
            scores.notes.append(
                f"Left out {plural(self._not_finite, 'detection')} with NaN or infinite values. "
                "Training may have diverged: try a lower learning rate."
            )
        if self._file:
            scores.notes += self._file.notes()
        return scores

    def _detections(self, prediction: Mapping[str, Any]) -> Detections:
        count = np.asarray(prediction["num_detections"], int).item()
        boxes = np.asarray(prediction["boxes"], float).reshape(-1, 4)[:count]
        scores = np.asarray(prediction["scores"], float)[:count]
        classes = np.asarray(prediction["classes"], int)[:count]
        finite = np.isfinite(boxes).all(axis=1) & np.isfinite(scores)
        self._not_finite += int((~finite).sum())
        return Detections(_xywh(boxes[finite]), classes[finite], scores[finite])


class _TruthFile:
    """Pairs the examples and classes of a run with those of an annotation file."""

    def __init__(self, path: str, names: Mapping[int, str], ignore_difficult: bool) -> None:
        self.truth = read_truth(path, ignore_difficult)
        self._pairing = ImagePairing(self.truth)
        self._seen: dict[Id, str] = {}
        self._repeats = 0
        self._resized = 0
        self._strangers: list[str] = []
        self._classes: dict[int, int] | None = None
        self.names = dict(self.truth.names)
        if are_matched_by_name(self.truth, names.items()):
            self._join_by_name(names)
        elif are_named(names):
            self.names |= names

    def _join_by_name(self, names: Mapping[int, str]) -> None:
        found = {id: class_named(self.truth, name, id) for id, name in names.items()}
        self._classes = {id: theirs for id, theirs in found.items() if theirs is not None}
        self._strangers = [n for id, n in names.items() if found[id] is None and n != str(id)]
        if not self._classes:
            raise DataError(
                f"{self.truth.path}: has none of the model's classes ({_some(names)}); it has "
                f"{_some(self.names)}. Correct the label map or annotation_file."
            )

    def claim(self, id: Id, file_name: str, size: tuple[int, int]) -> Id | None:
        """The file's id for this example, or None when the same picture was already scored."""
        image = self._pairing.find(id, file_name)
        example = f'the example with source id "{id}" and file name "{file_name}"'
        if image is None:
            raise DataError(
                f"{self.truth.path}: has no image for {example}. Set annotation_file to the file "
                "of this split, or to null to score against the records."
            )
        if image in self._seen:
            if not file_name or self._seen[image] != file_name:
                raise DataError(
                    f'{self.truth.path}: the image "{image}" matches both {example} and an earlier '
                    "one. Give each record its own id, or set annotation_file to null."
                )
            self._repeats += 1
            return None
        self._seen[image] = file_name
        stated = tuple(map(parse_id, self.truth.sizes[image]))
        self._resized += all(stated) and stated != size
        return image

    def relabel(self, found: Detections) -> Detections:
        """The detections under the file's class ids, without those of classes it lacks."""
        if self._classes is None:
            return found
        kept = np.isin(found.classes, list(self._classes))
        classes = np.array([self._classes[id] for id in found.classes[kept].tolist()], int)
        return Detections(found.boxes[kept], classes, found.scores[kept])

    def notes(self) -> list[str]:
        notes = self._pairing.renamed_notes()
        if len(self._seen) < len(self.truth.objects):
            notes.append(f"scored {len(self._seen):,} of its {len(self.truth.objects):,} images.")
        if self._repeats:
            notes.append(f"left out {plural(self._repeats, 'example')} repeating an earlier one.")
        if self._resized:
            notes.append(
                f"states another size than the records for {plural(self._resized, 'image')}, "
                "so the boxes there may not line up."
            )
        if self._strangers:
            notes.append(f"lacks these classes, which go unscored: {', '.join(self._strangers)}.")
        return self.truth.notes + [f"{self.truth.path}: {note}" for note in notes]


def _objects(
    example: Mapping[str, Any], height: int, width: int, ignore_difficult: bool
) -> ImageTruth:
    normalised = np.asarray(example["groundtruth_boxes"], float).reshape(-1, 4)
    boxes = _xywh(normalised * [height, width, height, width])
    areas = np.asarray(example["groundtruth_area"], float)
    # A box that weighs nothing in training is scored as a crowd is: neither hit nor missed.
    is_weightless = np.equal(example.get("groundtruth_weights", 1), 0)
    return ImageTruth(
        boxes,
        np.array(example["groundtruth_classes"], int),
        np.where(areas < 0, boxes[:, 2] * boxes[:, 3], areas),
        np.array(example["groundtruth_is_crowd"], bool) | is_weightless,
        np.logical_and(example.get("groundtruth_is_difficult", False), ignore_difficult),
    )


def _xywh(yxyx: np.ndarray) -> np.ndarray:
    top, left, bottom, right = yxyx.T
    return np.column_stack([left, top, right - left, bottom - top])


def _text(value: Any) -> str:
    return np.asarray(value).item().decode(errors="backslashreplace")


def _some(names: Mapping[int, str]) -> str:
    return ", ".join([*names.values()][:3]) + (", ..." if len(names) > 3 else "")
