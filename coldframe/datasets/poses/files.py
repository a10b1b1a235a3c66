"""2D poses that users bring to `predict`, in JSON or NumPy files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from coldframe.datasets.parsing.arrays import load_arrays
from coldframe.datasets.source import MAX_ANNOTATION_BYTES
from coldframe.errors import DataError
from coldframe.records import documents
from coldframe.records.pose_profiles import STD13, KeypointProfile

COCO_NAMES = ("nose", "left_eye", "right_eye", "left_ear", "right_ear", *STD13.names[1:])
"""Assumed for 17 points without names."""


def read_pose_entries(path: str) -> Iterator[Mapping[str, Any]]:
    """One mapping per pose, with `keypoints` and whatever else the file says of it."""
    if path.lower().endswith((".npy", ".npz")):
        return _from_arrays(load_arrays(path), path)
    text = documents.read_text(path, max_bytes=MAX_ANNOTATION_BYTES)
    document = documents.parse_json(text, path)
    if isinstance(document, dict) and isinstance(document.get("annotations"), list):
        return _from_coco(document)
    entries = document if isinstance(document, list) else [document]
    if entries and isinstance(entries[0], list) and not isinstance((entries[0] or [0])[0], list):
        entries = [entries] if len(entries[0]) <= 3 else entries  # One pose, as a list of points.
    return (entry if isinstance(entry, dict) else {"keypoints": entry} for entry in entries)


def pose_points(entry: Mapping[str, Any], profile: KeypointProfile) -> np.ndarray:
    """[K, 3] x, y and score of the profile's joints. A point that is NaN gets the score 0."""
    if "keypoints" not in entry:
        raise DataError("it has no `keypoints`. Give x, y and, if you have it, a score per point.")
    try:
        points = np.array(entry["keypoints"], np.float32)
    except (TypeError, ValueError, OverflowError):
        raise DataError("its `keypoints` are not a list of numbers, or of points.") from None
    if points.ndim == 1 and len(points) % 3 == 0:
        points = points.reshape(-1, 3)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise DataError(
            f"its `keypoints` have the shape {list(points.shape)}. Give [points, 2], [points, 3], "
            "or a flat list of x, y, score triples."
        )
    if points.shape[1] == 2:
        points = np.column_stack([points, np.ones(len(points), np.float32)])
    points = points[_order(entry.get("keypoint_names"), len(points), profile)]
    return np.where(np.isfinite(points).all(axis=1, keepdims=True), points, np.float32(0))


def _order(names: Sequence[str] | None, count: int, profile: KeypointProfile) -> list[int]:
    if names is None:
        if count == len(profile.names):
            return list(range(count))
        if count != len(COCO_NAMES):
            raise DataError(
                f"it has {count} points, but the model takes {len(profile.names)}: "
                f"{', '.join(profile.names)}. Give those, COCO's 17, or `keypoint_names`."
            )
        names = COCO_NAMES
    if not isinstance(names, list | tuple | np.ndarray) or len(names) != count:
        raise DataError(f"its `keypoint_names` must list {count} names, one for each point.")
    places = {_folded(name): index for index, name in enumerate(names)}
    order = []
    for name, role in zip(profile.names, profile.joint_roles, strict=True):
        spellings = [name, "nose", role] if role == "HEAD" else [name, role]
        found = [places[word] for word in map(_folded, spellings) if word in places]
        if not found:
            raise DataError(
                f"it has no point {name}, which the model needs. Its points are: "
                f"{', '.join(map(str, names))}."
            )
        order.append(found[0])
    return order


def _from_arrays(arrays: dict[str, np.ndarray], path: str) -> Iterator[Mapping[str, Any]]:
    names = arrays.pop("keypoint_names", None)
    poses = next(iter(arrays.values())) if len(arrays) == 1 else arrays.get("keypoints")
    if poses is None or poses.ndim not in (2, 3):
        raise DataError(
            f"{path}: must hold one array, or one named keypoints, of [poses, points, 2 or 3]."
        )
    named = {} if names is None else {"keypoint_names": names.astype(str).ravel().tolist()}
    return ({"keypoints": pose, **named} for pose in (poses if poses.ndim == 3 else [poses]))


def _from_coco(document: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    def by_id(key: str, field: str) -> dict[str, Any]:
        rows = document[key] if isinstance(document.get(key), list) else []
        return {str(row.get("id")): row.get(field) for row in rows if isinstance(row, dict)}

    names, file_names = by_id("categories", "keypoints"), by_id("images", "file_name")
    for entry in document["annotations"]:
        entry = entry if isinstance(entry, dict) else {}
        yield entry | {
            "keypoint_names": names.get(str(entry.get("category_id"))),
            "file_name": file_names.get(str(entry.get("image_id"))),
        }


def _folded(name: object) -> str:
    return "".join(filter(str.isalnum, str(name))).casefold()
