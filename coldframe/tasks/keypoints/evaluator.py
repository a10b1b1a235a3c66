"""Scores keypoints: COCO's AP, PCK and the error in pixels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.console import Table
from coldframe.errors import plural
from coldframe.evaluation.advice import weakest_class
from coldframe.evaluation.base import Resampling, Scores, example_key, not_finite_notes
from coldframe.evaluation.box_scores import coco_curves
from coldframe.evaluation.coco_json import id_order, parse_id
from coldframe.evaluation.weighted_ap import coco_figures, evaluated, rankings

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


class _Image:
    """The truth in pixels, y first, and what was found."""

    def __init__(self, example: Mapping[str, Any], size: np.ndarray) -> None:
        self.order = id_order(parse_id(example["source_id"].decode(errors="replace")))
        self.key = example_key(example)
        boxes = example["groundtruth_boxes"] * np.tile(size, 2)
        self.starts, self.sides = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
        self.points = example["groundtruth_keypoints"] * size
        self.visibility = np.array(example["groundtruth_visibility"])
        areas = np.array(example["groundtruth_area"], float)
        self.areas = np.where(areas > 0, areas, self.sides.prod(axis=1))
        self.is_crowd = np.array(example["groundtruth_is_crowd"], bool)
        self.poses: list[Pose] = []

    @property
    def scored(self) -> list[int]:
        return list(np.flatnonzero(self.visibility.any(axis=1) & ~self.is_crowd).tolist())

    def annotation(self, index: int) -> dict[str, Any]:
        """One object as COCO writes it, less its ids."""
        return {
            "bbox": [*self.starts[index, ::-1].tolist(), *self.sides[index, ::-1].tolist()],
            "area": float(self.areas[index]),
            "iscrowd": int(self.is_crowd[index]),
            "keypoints": _triples(self.points[index], self.visibility[index]),
            "num_keypoints": int(np.count_nonzero(self.visibility[index])),
        }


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

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float | None:
        """Gives the mean distance of the crop's labelled parts, in pixels."""
        key = example["file"], int(example["record"])
        if key not in self._images:
            self._images[key] = _Image(example, np.asarray(prediction["image_size"], float))
        if not example["has_box"]:
            return None
        self._latest = image, index = self._images[key], int(example["object_index"])
        points = np.array(prediction["keypoints"], float)
        score = float(prediction["score"]) * float(example["box_score"])
        if not (np.isfinite(points).all() and np.isfinite(score)):
            self._not_finite += 1
            return None
        image.poses.append(Pose(points, score, index))
        if index not in image.scored:
            return None
        distances = np.linalg.norm(points - image.points[index], axis=1)
        return float(distances[image.visibility[index] > 0].mean())

    def result(self) -> Scores:
        if self._has_true_boxes and self._latest:
            # A limit on steps can end within an image. The objects not reached were not missed.
            image, index = self._latest
            image.is_crowd[index + 1 :] = True
        # Order breaks ties between equal scores, as in pycocotools.
        images = sorted(self._images.values(), key=lambda image: image.order)
        errors, limits = self._errors(images)
        evaluation = _evaluation(images, self._skeleton.tolerances)
        figures = _error_figures(errors, limits) | _coco_figures(evaluation)
        by_part = {
            name: _error_figures(errors[:, index : index + 1], limits)
            for index, name in enumerate(self._skeleton.names)
        }
        labelled = np.count_nonzero(~np.isnan(errors), axis=0).tolist()
        title = f"Keypoint scores over {plural(len(errors), 'object')}"
        rows = [(k, figures[k], v.format(threshold=self._threshold)) for k, v in FIGURES.items()]
        part_rows = [
            (name, count, part["median_error_px"], part["PCK"])
            for (name, part), count in zip(by_part.items(), labelled, strict=True)
        ]
        tables = [
            Table(title, ["Figure", "Score", "Meaning"], rows),
            Table(
                "Error and PCK per part", ["Part", "Labels", "Median error (px)", "PCK"], part_rows
            ),
        ]
        for figure in ("median_error_px", "PCK"):
            figures |= {f"{figure}/{name}": part[figure] for name, part in by_part.items()}
        scores = Scores(figures, tables, list(self._notes(images, errors)))
        scores.resampling = evaluation and _resampling(images, errors, limits, evaluation, by_part)
        shares = {name: part["PCK"] for name, part in by_part.items()}
        sizes = dict(zip(by_part, labelled, strict=True))
        scores.advice += weakest_class(shares, sizes, "PCK", "labels", kind="part", if_rare="")
        return scores

    def _errors(self, images: Sequence[_Image]) -> tuple[np.ndarray, np.ndarray]:
        """[objects, P] distances, NaN if unlabelled and infinite if missed; and PCK's limits."""
        errors, limits = [], []
        for image in images:
            best = {p.object_index: p.points for p in sorted(image.poses, key=lambda p: p.score)}
            for index in image.scored:
                distances = np.linalg.norm(best.get(index, np.inf) - image.points[index], axis=1)
                errors.append(np.where(image.visibility[index] > 0, distances, np.nan))
                limits.append(self._threshold * max(image.sides[index]))
        return np.reshape(errors, (-1, len(self._skeleton.names))), np.reshape(limits, (-1, 1))

    def _notes(self, images: Sequence[_Image], errors: np.ndarray) -> Iterator[str]:
        if not any(image.poses for image in images):
            yield (
                "No box was scored at all. If task.detections.file is set, check that its image "
                "ids or file names are those of the validation records."
            )
        elif missed := int(np.isinf(errors).any(axis=1).sum()):
            yield (
                f"No box covers {plural(missed, 'object')}. They count against AP and PCK, and "
                "are left out of the errors in pixels."
            )
        yield from not_finite_notes(self._not_finite, "pose")
        if crowded := sum(len(image.poses) > CAP for image in images):
            yield (
                f"COCO's figures take the best {CAP} poses of an image, which leaves some out in "
                f"{plural(crowded, 'image')}."
            )


def _error_figures(errors: np.ndarray, limits: np.ndarray) -> dict[str, float | None]:
    found, is_labelled = errors[np.isfinite(errors)], ~np.isnan(errors)
    return {
        "median_error_px": float(np.median(found)) if found.size else None,
        "mean_error_px": float(found.mean()) if found.size else None,
        "PCK": float((errors <= limits)[is_labelled].mean()) if is_labelled.any() else None,
    }


def _resampling(
    images: Sequence[_Image],
    errors: np.ndarray,
    limits: np.ndarray,
    evaluation: Any,
    parts: Collection[str],
) -> Resampling:
    owners = np.repeat(range(len(images)), [len(image.scored) for image in images])
    rows, found = np.nonzero(np.isfinite(errors))[0], errors[np.isfinite(errors)]
    order, ranked = found.argsort(), {"": rankings(evaluated(evaluation))[1]}

    def median(weights: np.ndarray) -> float:
        so_far = weights[owners[rows[order]]].cumsum()
        if not so_far.any():
            return np.nan
        middle = [np.searchsorted(so_far, so_far[-1] / 2, side) for side in ("left", "right")]
        return float(found[order[middle]].mean())

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        own = {"median_error_px": np.array([median(row) for row in weights])}
        near, labelled = (weights[:, owners] @ is_ for is_ in (errors <= limits, ~np.isnan(errors)))
        own["PCK"] = near.sum(axis=1) / labelled.sum(axis=1)
        own |= {f"PCK/{name}": near[:, at] / labelled[:, at] for at, name in enumerate(parts)}
        return own | {"AP": coco_figures(ranked, weights)["AP"]}

    return Resampling([image.key for image in images], figures, [("Score", ""), ("PCK", "PCK/")])


def _evaluation(images: Sequence[_Image], sigmas: list[float]) -> Any:
    """A COCOeval, or None if there is nothing to find."""
    truth: list[dict[str, Any]] = []
    found = []
    for number, image in enumerate(images, 1):
        common = {"image_id": number, "category_id": 1}
        for index in range(len(image.areas)):
            truth.append(common | {"id": len(truth) + 1} | image.annotation(index))
        found += [
            common | {"keypoints": _triples(pose.points, np.ones(len(sigmas))), "score": pose.score}
            for pose in image.poses
        ]
    if not any(entry["num_keypoints"] and not entry["iscrowd"] for entry in truth):
        return None
    listed = [{"id": number, "width": 1, "height": 1} for number in range(1, len(images) + 1)]
    categories = [{"id": 1, "name": "object"}]
    dataset = hotcoco.COCO({"images": listed, "categories": categories, "annotations": truth})
    evaluation = hotcoco.COCOeval(dataset, dataset.load_res(found), "keypoints")
    evaluation.params.kpt_oks_sigmas = sigmas
    return evaluation


def _coco_figures(evaluation: Any) -> dict[str, float | None]:
    if evaluation is None:
        return dict.fromkeys(COCO_FIGURES)
    # Both have the thresholds first, and end in the sizes (all, medium, large) and the one cap.
    parts = [
        part
        for values in (curve[..., 0] for curve in coco_curves(evaluation))
        for part in (values[..., 0], values[0, ..., 0], values[5, ..., 0], *values.T[1:])
    ]
    means = [float(part.mean()) if (part >= 0).all() else None for part in parts]
    return dict(zip(COCO_FIGURES, means, strict=True))


def _triples(points: np.ndarray, flags: np.ndarray) -> list[float]:
    return np.column_stack([points[:, ::-1], flags]).ravel().tolist()
