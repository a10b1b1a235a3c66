"""Scores keypoints: COCO's AP, PCK and the error in pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.console import Table
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_scores import plural
from coldframe.evaluation.coco_json import id_order, parse_id

CAP = 20
"""How many poses in one image COCO's protocol considers."""

FIGURES = {
    "median_error_px": "distance from the label, in the original image's pixels",
    "mean_error_px": "the same on average, which gross misses raise",
    "PCK": "share of parts within {threshold:g} of their box's longer side",
    "AP": "COCO's precision, averaged over similarity (OKS) 0.50 to 0.95",
    "AP50": "precision at OKS 0.50",
    "AP75": "precision at OKS 0.75",
    "APm": "AP of objects from 32x32 to 96x96 pixels",
    "APl": "AP of larger objects",
    "AR": "recall, averaged in the same way",
    "AR50": "recall at OKS 0.50",
    "AR75": "recall at OKS 0.75",
    "ARm": "recall of medium objects",
    "ARl": "recall of large objects",
}
COCO_FIGURES = [name for name in FIGURES if name.startswith(("AP", "AR"))]


class Pose(NamedTuple):
    points: np.ndarray
    """[P, 2] pixel y, x."""
    score: float
    object_index: int
    """Of the true object whose box it was looked for in, or -1."""


@dataclass
class _Image:
    """The truth in pixels, y first, and what was found."""

    order: Any
    boxes: np.ndarray
    points: np.ndarray
    visibility: np.ndarray
    areas: np.ndarray
    is_crowd: np.ndarray
    poses: list[Pose] = field(default_factory=list)


class KeypointEvaluator:
    """Takes one crop at a time, and scores all the crops of an image together."""

    def __init__(
        self, skeleton: Skeleton, pck_threshold: float = 0.05, *, has_true_boxes: bool = False
    ) -> None:
        self._skeleton, self._threshold = skeleton, pck_threshold
        self._has_true_boxes = has_true_boxes
        self._latest: tuple[_Image, int] | None = None
        self._images: dict[tuple[bytes, int], _Image] = {}
        self._not_finite = 0

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> None:
        key = example["file"], int(example["record"])
        if key not in self._images:
            self._images[key] = _truth(example, np.asarray(prediction["image_size"], float))
        if not example["has_box"]:
            return
        self._latest = self._images[key], int(example["object_index"])
        points = np.array(prediction["keypoints"], float)
        score = float(prediction["score"]) * float(example["box_score"])
        if np.isfinite(points).all() and np.isfinite(score):
            self._images[key].poses.append(Pose(points, score, int(example["object_index"])))
        else:
            self._not_finite += 1

    def result(self) -> Scores:
        if self._has_true_boxes and self._latest:
            # A limit on steps can end within an image. The objects not reached were not missed.
            image, index = self._latest
            image.is_crowd[index + 1 :] = True
        # Order breaks ties between equal scores, as in pycocotools.
        images = sorted(self._images.values(), key=lambda image: image.order)
        errors, limits = self._errors(images)
        figures = _error_figures(errors, limits) | _coco_figures(images, self._skeleton.tolerances)
        by_part = {
            name: _error_figures(errors[:, index : index + 1], limits)
            for index, name in enumerate(self._skeleton.names)
        }
        labelled = np.count_nonzero(~np.isnan(errors), axis=0).tolist()
        tables = [
            Table(
                f"Keypoint scores over {plural(len(errors), 'object')}",
                ["Figure", "Score", "Meaning"],
                [(k, figures[k], v.format(threshold=self._threshold)) for k, v in FIGURES.items()],
            ),
            Table(
                "Per part",
                ["Part", "Labels", "Median error (px)", "PCK"],
                [
                    (name, count, part["median_error_px"], part["PCK"])
                    for (name, part), count in zip(by_part.items(), labelled, strict=True)
                ],
            ),
        ]
        for figure in ("median_error_px", "PCK"):
            figures |= {f"{figure}/{name}": part[figure] for name, part in by_part.items()}
        return Scores(figures, tables, self._notes(images, errors))

    def _errors(self, images: Sequence[_Image]) -> tuple[np.ndarray, np.ndarray]:
        """[objects, P] distances, NaN if unlabelled and infinite if missed; and PCK's limits."""
        errors, limits = [], []
        for image in images:
            best = {p.object_index: p.points for p in sorted(image.poses, key=lambda p: p.score)}
            for index in np.flatnonzero(image.visibility.any(axis=1) & ~image.is_crowd).tolist():
                distances = np.linalg.norm(best.get(index, np.inf) - image.points[index], axis=1)
                errors.append(np.where(image.visibility[index] > 0, distances, np.nan))
                limits.append(
                    self._threshold * max(image.boxes[index, 2:] - image.boxes[index, :2])
                )
        return np.reshape(errors, (-1, len(self._skeleton.names))), np.reshape(limits, (-1, 1))

    def _notes(self, images: Sequence[_Image], errors: np.ndarray) -> list[str]:
        notes = []
        if not any(image.poses for image in images):
            notes.append(
                "No box was scored at all. If task.detections.file is set, check that its image "
                "ids or file names are those of the validation records."
            )
        elif missed := int(np.isinf(errors).any(axis=1).sum()):
            notes.append(
                f"No box covers {plural(missed, 'object')}. They count against AP and PCK, and "
                "are left out of the errors in pixels."
            )
        if self._not_finite:
            notes.append(
                f"Left out {plural(self._not_finite, 'pose')} with NaN or infinite values. "
                "Training may have diverged: try a lower learning rate."
            )
        if crowded := sum(len(image.poses) > CAP for image in images):
            notes.append(
                f"COCO's figures take the best {CAP} poses of an image, which leaves some out in "
                f"{plural(crowded, 'image')}."
            )
        return notes


def _truth(example: Mapping[str, Any], size: np.ndarray) -> _Image:
    boxes = example["groundtruth_boxes"] * np.tile(size, 2)
    areas = np.array(example["groundtruth_area"], float)
    return _Image(
        id_order(parse_id(example["source_id"].decode(errors="replace"))),
        boxes,
        example["groundtruth_keypoints"] * size,
        np.array(example["groundtruth_visibility"]),
        np.where(areas > 0, areas, np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)),
        np.array(example["groundtruth_is_crowd"], bool),
    )


def _error_figures(errors: np.ndarray, limits: np.ndarray) -> dict[str, float | None]:
    found, is_labelled = errors[np.isfinite(errors)], ~np.isnan(errors)
    return {
        "median_error_px": float(np.median(found)) if found.size else None,
        "mean_error_px": float(found.mean()) if found.size else None,
        "PCK": float((errors <= limits)[is_labelled].mean()) if is_labelled.any() else None,
    }


def _coco_figures(images: Sequence[_Image], sigmas: list[float]) -> dict[str, float | None]:
    truth: list[dict[str, Any]] = []
    found = []
    for number, image in enumerate(images, 1):
        common = {"image_id": number, "category_id": 1}
        for index, (top, left, bottom, right) in enumerate(image.boxes.tolist()):
            truth.append(
                common
                | {
                    "id": len(truth) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": float(image.areas[index]),
                    "iscrowd": int(image.is_crowd[index]),
                    "keypoints": _triples(image.points[index], image.visibility[index]),
                    "num_keypoints": int(np.count_nonzero(image.visibility[index])),
                }
            )
        found += [
            common | {"keypoints": _triples(pose.points, np.ones(len(sigmas))), "score": pose.score}
            for pose in image.poses
        ]
    if not any(entry["num_keypoints"] and not entry["iscrowd"] for entry in truth):
        return dict.fromkeys(COCO_FIGURES)
    dataset = hotcoco.COCO(
        {
            "images": [{"id": n, "width": 1, "height": 1} for n in range(1, len(images) + 1)],
            "categories": [{"id": 1, "name": "object"}],
            "annotations": truth,
        }
    )
    evaluation = hotcoco.COCOeval(dataset, dataset.load_res(found), "keypoints")
    params = evaluation.params
    params.kpt_oks_sigmas = sigmas
    evaluation.params = params
    evaluation.evaluate()
    evaluation.accumulate()
    curves = evaluation.eval
    assert curves is not None
    # Both have the thresholds first, and end in the sizes (all, medium, large) and the one cap.
    parts = [
        part
        for values in (np.asarray(curves[name])[..., 0] for name in ("precision", "recall"))
        for part in (values[..., 0], values[0, ..., 0], values[5, ..., 0], *values.T[1:])
    ]
    means = [float(part.mean()) if (part >= 0).all() else None for part in parts]
    return dict(zip(COCO_FIGURES, means, strict=True))


def _triples(points: np.ndarray, flags: np.ndarray) -> list[float]:
    return np.column_stack([points[:, ::-1], flags]).ravel().tolist()
