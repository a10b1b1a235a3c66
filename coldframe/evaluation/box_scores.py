"""The twelve COCO figures and AP per class, for objects held in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from coldframe.console import Table
from coldframe.errors import plural
from coldframe.evaluation.base import Scores

STANDARD_CAP = 100
"""How many detections of one class in one image COCO's protocol considers."""
MATCH_IOU = 0.5
"""The least overlap at which any figure matches a detection with an object."""

FIGURES = {
    "AP": "precision over IoU 0.50 to 0.95",
    "AP50": "precision at IoU 0.50",
    "AP75": "precision at IoU 0.75",
    "APs": "AP of small objects, under 32x32 px",
    "APm": "AP of medium objects",
    "APl": "AP of large objects, over 96x96 px",
    "ARmax1": "recall with 1 per class and image",
    "ARmax10": "recall with 10",
    "ARmax100": "recall with 100",
    "ARs": "recall of small objects",
    "ARm": "recall of medium objects",
    "ARl": "recall of large objects",
}


class ImageTruth(NamedTuple):
    """The ground truth of one image."""

    boxes: np.ndarray
    """[n, 4] pixel x, y, width, height."""
    classes: np.ndarray
    areas: np.ndarray
    is_crowd: np.ndarray
    is_difficult: np.ndarray | np.bool_ = np.False_
    """VOC's mark. Such an object cannot be missed, and detections that match it are left out."""
    masks: np.ndarray | None = None
    """[n] of `records.masks.Rle`. That of an object which `lacks_mask` fills its box."""
    lacks_mask: np.ndarray | np.bool_ = np.False_

    @property
    def is_counted(self) -> np.ndarray:
        return ~(self.is_crowd | self.is_difficult)


class Detections(NamedTuple):
    """What was found in one image."""

    boxes: np.ndarray
    """[k, 4] pixel x, y, width, height."""
    classes: np.ndarray
    scores: np.ndarray
    masks: np.ndarray | None = None

    def only(self, chosen: np.ndarray) -> "Detections":
        return Detections(*(values[chosen] for values in self if values is not None))

    @classmethod
    def joined(cls, parts: Iterable["Detections"]) -> "Detections":
        columns = zip(*parts, strict=True)
        return cls(*(np.concatenate(column) for column in columns if column[0] is not None))


Images = Sequence[tuple[ImageTruth, Detections]]


def score_boxes(
    images: Images, names: Mapping[int, str], max_detections: int = STANDARD_CAP
) -> Scores:
    """Scores `images`, whose order breaks ties between equal scores. Class ids may be any."""
    return score_objects(without_masks(images), names, max_detections)


def without_masks(images: Images) -> Images:
    return [(truth._replace(masks=None), found._replace(masks=None)) for truth, found in images]


def score_objects(images: Images, names: Mapping[int, str], max_detections: int) -> Scores:
    """By their masks, if they have any."""
    counts, labels = classes_of(images, names)
    figures: dict[str, float | None] = dict.fromkeys(FIGURES)
    by_class: dict[int, float | None] = {}
    if counts:
        ids = sorted(counts)
        precision, recall = coco_curves(coco_evaluation(images, ids, max_detections))
        figures = _figures(precision, recall)
        by_class = {id: _mean(precision[:, :, index, 0, -1]) for index, id in enumerate(ids)}
    title = f"COCO box scores over {plural(len(images), 'image')}"
    summary = [(key, figures[key], meaning) for key, meaning in FIGURES.items()]
    tables = [Table(title, ["Figure", "Score", "Meaning"], summary)]
    if by_class:
        rows = [(labels[id], counts[id], value) for id, value in by_class.items()]
        tables.append(Table("AP per class", ["Class", "Objects", "AP"], rows))
    metrics = figures | {f"AP/{label}": by_class.get(id) for id, label in labels.items()}
    return Scores(metrics, tables, list(_notes(images, max_detections)))


def classes_of(images: Images, names: Mapping[int, str]) -> tuple[Counter[int], dict[int, str]]:
    """By class id: the objects that count, and a name that no other class has."""
    counts = Counter(c for truth, _ in images for c in truth.classes[truth.is_counted].tolist())
    labels = {id: names.get(id, str(id)) for id in sorted({*names, *counts})}
    uses = Counter(labels.values())
    return counts, labels | {id: f"{own} ({id})" for id, own in labels.items() if uses[own] > 1}


def difficult_notes(images: Images, switch: str) -> list[str]:
    """How many difficult objects were ignored. `switch` tells the user how to count them."""
    count = sum(int((truth.is_difficult & ~truth.is_crowd).sum()) for truth, _ in images)
    note = f"Ignored {plural(count, 'object')} marked difficult, as VOC does. {switch} to count"
    return [f"{note} every object."] if count else []


def overlaps(found: Detections, truth: ImageTruth) -> np.ndarray:
    """[k, n] IoU, of masks if there are any. For a crowd, the detection's share within it."""
    if found.masks is None or truth.masks is None or not len(found.masks) * len(truth.masks):
        return hotcoco.mask.bbox_iou(found.boxes, truth.boxes, truth.is_crowd)
    return np.asarray(hotcoco.mask.iou([*found.masks], [*truth.masks], truth.is_crowd.tolist()))


def may_match(found: Detections, truth: ImageTruth) -> np.ndarray:
    """[k, n]: of one class, and near enough for some figure to match them."""
    is_near = overlaps(found, truth) >= MATCH_IOU - 1e-6
    return np.asarray(is_near & (found.classes[:, None] == truth.classes))


def mask_column(masks: Iterable[Any]) -> np.ndarray:
    return np.fromiter(masks, object)


def coco_curves(evaluation: Any) -> tuple[np.ndarray, np.ndarray]:
    """Precision [IoU, recall, class, size, cap] and recall [IoU, class, size, cap]; -1 if empty."""
    evaluation.evaluate()
    evaluation.accumulate()
    curves = evaluation.eval
    return np.asarray(curves["precision"]), np.asarray(curves["recall"])


def _in_coco_terms(truth: ImageTruth, found: Detections) -> list[np.ndarray]:
    """Boxes, classes, areas, crowd flags and any masks, so that COCO ignores what VOC does.

    A crowd would also excuse any small box within it. So a difficult object gets an area beyond
    every range of sizes, and a copy for each detection that may match it.
    """
    masks = [] if truth.masks is None else [truth.masks]
    if not np.any(truth.is_difficult):
        return [truth.boxes, truth.classes, truth.areas, truth.is_crowd, *masks]
    near = may_match(found, truth).sum(axis=0)
    areas = np.where(truth.is_difficult, 1e12, truth.areas)
    columns = truth.boxes, truth.classes, areas, truth.is_crowd, *masks
    return [np.repeat(values, np.where(truth.is_difficult, near, 1), axis=0) for values in columns]


def coco_evaluation(images: Images, class_ids: list[int], max_detections: int) -> hotcoco.COCOeval:
    # Images and classes are renumbered from 1, since the library takes only some ids.
    numbers = np.arange(1, len(images) + 1)
    truths, founds = [_in_coco_terms(*image) for image in images], [found for _, found in images]
    boxes, classes, areas, is_crowd, *masks = map(np.concatenate, zip(*truths, strict=True))
    found, kept = Detections.joined(founds), np.isin(classes, class_ids)
    dataset = hotcoco.COCO.from_arrays(
        [{"id": number, "width": 1, "height": 1} for number in numbers.tolist()],
        [{"id": number, "name": str(number)} for number in range(1, len(class_ids) + 1)],
        np.repeat(numbers, [len(columns[0]) for columns in truths])[kept],
        np.searchsorted(class_ids, classes[kept]) + 1,
        boxes[kept],
        area=areas[kept],
        iscrowd=is_crowd[kept],
        segmentation=masks[0][kept].tolist() if masks else None,
    )
    image_numbers = np.repeat(numbers, [len(each.classes) for each in founds])
    class_numbers = np.searchsorted(class_ids, found.classes) + 1
    rows = np.column_stack([image_numbers, found.boxes, found.scores, class_numbers])
    kept = np.isin(found.classes, class_ids)
    own = found.masks[kept].tolist() if masks and found.masks is not None else None
    results = dataset.load_res(rows[kept], segmentation=own)
    if own:
        results.update_anns(ids=np.arange(1, len(own) + 1), area=hotcoco.mask.area(own))
    evaluation = hotcoco.COCOeval(dataset, results, "segm" if masks else "bbox")
    most = min(max(max_detections, STANDARD_CAP), 2**31)
    evaluation.params.max_dets = sorted({1, 10, STANDARD_CAP, most})
    return evaluation


def _figures(precision: np.ndarray, recall: np.ndarray) -> dict[str, float | None]:
    precision = precision[..., -1]
    parts = [
        precision[..., 0],
        precision[0, ..., 0],
        precision[5, ..., 0],
        *(precision[..., size] for size in (1, 2, 3)),
        *(recall[..., 0, cap] for cap in (0, 1, 2)),
        *(recall[..., size, -1] for size in (1, 2, 3)),
    ]
    return dict(zip(FIGURES, map(_mean, parts), strict=True))


def _mean(values: np.ndarray) -> float | None:
    defined = values[values >= 0]
    return float(defined.mean()) if defined.size else None


def _notes(images: Images, max_detections: int) -> Iterator[str]:
    sizes = [int(truth.is_counted.sum()) for truth, _ in images]
    if not any(sizes):
        yield ("The scored images have no labelled objects, so no figure is defined.")
    elif not any(len(found.scores) for _, found in images):
        yield (
            "There are no detections at all, so AP is 0. That is usual early in training; "
            "otherwise train for longer or lower the score threshold."
        )
    if crowded := sum(size > max_detections for size in sizes):
        yield (
            f"More than {max_detections} objects (up to {max(sizes)}) are in "
            f"{plural(crowded, 'image')}. All count, so the cap of {max_detections} detections "
            "per image bounds recall."
        )
    if max_detections > STANDARD_CAP:
        yield (
            f"Scores consider up to {max_detections} detections, where COCO's protocol takes "
            f"{STANDARD_CAP}, so they may exceed those of other tools."
        )
