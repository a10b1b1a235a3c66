"""Scores a detector over one pass of the validation data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coldframe.datasets.notes import some_of
from coldframe.errors import DataError, plural
from coldframe.evaluation.base import Scores, example_key, not_finite_notes
from coldframe.evaluation.box_analysis import add_analysis, errors
from coldframe.evaluation.box_certainty import add_certainty
from coldframe.evaluation.box_scores import (
    STANDARD_CAP,
    Detections,
    ImageTruth,
    difficult_notes,
    score_boxes,
)
from coldframe.evaluation.coco_json import Id, Truth, id_order, parse_id, read_truth
from coldframe.evaluation.mask_scores import for_masks, score_masks
from coldframe.evaluation.pairing import ImagePairing, are_matched_by_name, are_named, class_named


def read_categories(annotation_file: str) -> dict[int, str]:
    """Class names by id. The whole file is checked, so that faults show before training."""
    return read_truth(annotation_file).names


class BoxEvaluator:
    """COCO scores against the examples' own boxes, or against those of `annotation_file`.

    `names` are by source id. `max_detections` is the most that the model returns for an image.
    With `ignore_difficult`, an object that has VOC's mark is neither missed nor found.
    """

    reads_masks = False

    def __init__(
        self,
        names: Mapping[int, str],
        annotation_file: str | None = None,
        max_detections: int = STANDARD_CAP,
        ignore_difficult: bool = True,
    ) -> None:
        self._ignore_difficult = ignore_difficult
        truth = annotation_file and read_truth(annotation_file, ignore_difficult, self.reads_masks)
        self._file = _TruthFile(truth, names) if truth else None
        self._names = self._file.names if self._file else dict(names)
        self._max_detections = max_detections
        self._images: list[tuple[Any, ImageTruth, Detections]] = []
        self._not_finite = 0

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float | None:
        """Takes one image and counts its errors. True boxes are normalised, predicted in pixels."""
        id, file_name = parse_id(_text(example["source_id"])), _text(example["file_name"])
        size = tuple(map(int, prediction["image_size"]))
        found = self._detections(prediction)
        finite = np.isfinite(found.boxes).all(axis=1) & np.isfinite(found.scores)
        found, self._not_finite = found.only(finite), self._not_finite + int((~finite).sum())
        if self._file is None:
            truth = self._objects(example, size)
        else:
            image = self._file.claim(id, file_name, size)
            if image is None:
                return None
            if self.reads_masks:
                self._file.check_size(image, size)
            id, truth, found = image, self._file.truth.objects[image], self._file.relabel(found)
        self._images.append(((id_order(id), file_name, example_key(example)), truth, found))
        return errors(for_masks(truth), found)

    def result(self) -> Scores:
        # Order breaks ties between equal scores, so it must not depend on how images arrived.
        self._images.sort(key=lambda image: image[0])
        images, keys = [image[1:] for image in self._images], [i[0][-1] for i in self._images]
        score = score_masks if self.reads_masks else score_boxes
        scores = score(images, self._names, self._max_detections)
        add_analysis(scores, [(for_masks(truth), found) for truth, found in images], self._names)
        add_certainty(scores, images, keys, self._names, self._max_detections)
        scores.notes += difficult_notes(images, "Set task.ignore_difficult to false")
        scores.notes += not_finite_notes(self._not_finite, "detection")
        if self._file:
            scores.notes += self._file.notes()
        return scores

    def _detections(self, prediction: Mapping[str, Any]) -> Detections:
        return detections_of(prediction)

    def _objects(self, example: Mapping[str, Any], size: tuple[int, ...]) -> ImageTruth:
        return objects_of(example, size, self._ignore_difficult)


class _TruthFile:
    """Pairs the examples and classes of a run with those of an annotation file."""

    def __init__(self, truth: Truth, names: Mapping[int, str]) -> None:
        self.truth, self._pairing = truth, ImagePairing(truth)
        self._seen: dict[Id, str] = {}
        self._repeats = self._resized = 0
        self._strangers: list[str] = []
        self._classes: dict[int, int] | None = None
        self.names = dict(truth.names)
        if are_matched_by_name(truth, names.items()):
            found = {id: class_named(truth, name, id) for id, name in names.items()}
            self._classes = {id: theirs for id, theirs in found.items() if theirs is not None}
            self._strangers = [n for id, n in names.items() if found[id] is None and n != str(id)]
            if not self._classes:
                raise DataError(
                    f"{truth.path}: has none of the model's classes "
                    f"({some_of([*names.values()])}); it has {some_of([*self.names.values()])}. "
                    "Correct the label map or annotation_file."
                )
        elif are_named(names):
            self.names |= names

    def claim(self, id: Id, file_name: str, size: tuple[int, ...]) -> Id | None:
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

    def check_size(self, image: Id, size: tuple[int, ...]) -> None:
        if (stated := self.truth.mask_size(image)) != size:
            raise DataError(
                f'{self.truth.path}: the image "{image}" is {stated[1]}x{stated[0]} there, but '
                f"{size[1]}x{size[0]} in the records, so its masks do not fit. Set annotation_file "
                "to null to score against the records."
            )

    def relabel(self, found: Detections) -> Detections:
        """The detections under the file's class ids, without those of classes it lacks."""
        if self._classes is None:
            return found
        kept = found.only(np.isin(found.classes, list(self._classes)))
        classes = [self._classes[id] for id in kept.classes.tolist()]
        return kept._replace(classes=np.array(classes, int))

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


def detections_of(prediction: Mapping[str, Any]) -> Detections:
    """Also those that are not finite."""
    count = np.asarray(prediction["num_detections"], int).item()
    boxes = np.asarray(prediction["boxes"], float).reshape(-1, 4)[:count]
    scores = np.asarray(prediction["scores"], float)[:count]
    classes = np.asarray(prediction["classes"], int)[:count]
    with np.errstate(invalid="ignore"):
        return Detections(_xywh(boxes), classes, scores)


def objects_of(
    example: Mapping[str, Any], size: Sequence[int], ignore_difficult: bool
) -> ImageTruth:
    normalised = np.asarray(example["groundtruth_boxes"], float).reshape(-1, 4)
    boxes = _xywh(normalised * np.tile(size, 2))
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
