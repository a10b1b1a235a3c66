"""A detector's results file, as the boxes to crop in each record's image."""

import math
import posixpath
from collections import defaultdict
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.skeleton import Skeleton
from coldframe.errors import DataError
from coldframe.evaluation.coco_json import MAX_BYTES, parse_id
from coldframe.ops.lookup import lookup_names
from coldframe.records.documents import parse_json, read_text, shown
from coldframe.tasks.keypoints.config import Detections


class DetectedBoxes:
    """Images are known by their file's name where every entry has one, and otherwise by id."""

    def __init__(self, config: Detections, skeleton: Skeleton) -> None:
        path = str(config.file)
        entries = _chosen(_entries(path), config, skeleton)
        self._by_name = all(entry.get("file_name") for entry in entries)
        rows = defaultdict(list)
        for entry in entries:
            x, y, width, height = entry["bbox"]
            if entry["score"] >= config.min_score:
                rows[self._key(entry)].append([y, x, y + height, x + width, entry["score"]])
        self._images = {key: index for index, key in enumerate(rows)}
        self._rows = np.array([row for each in rows.values() for row in each], np.float32)
        self._starts = np.cumsum([0, 0, *map(len, rows.values())])

    def of(self, source_id: tf.Tensor, file_name: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The pixel yxyx boxes [k, 4] and the scores [k] of one image."""
        if self._by_name:
            # The record's path, or else its last part, may be the end of the path in the file.
            keys = tf.stack([file_name, tf.strings.regex_replace(file_name, ".*/", "")])
            index = lookup_names(self._images | self._tails(), keys)
            index = tf.where(index[0] >= 0, index[0], index[1])
        else:
            key = tf.strings.regex_replace(source_id, "^0+([0-9]+)$", r"\1")
            index = lookup_names(self._images, key[None])[0]
        start, end = tf.unstack(tf.gather(self._starts, [index + 1, index + 2]))
        rows = tf.constant(self._rows.reshape(-1, 5))[start:end]
        return rows[:, :4], rows[:, 4]

    def _key(self, entry: dict[str, Any]) -> str:
        if self._by_name:
            return str(entry["file_name"]).replace("\\", "/")
        return str(parse_id(entry.get("image_id")))

    def _tails(self) -> dict[str, int]:
        """Each image under the ends of its path that no other image shares."""
        owners = defaultdict(set)
        for name, index in self._images.items():
            parts = name.split("/")
            for first in range(len(parts)):
                owners[posixpath.join(*parts[first:])].add(index)
        return {tail: min(found) for tail, found in owners.items() if len(found) == 1}


def _entries(path: str) -> list[dict[str, Any]]:
    entries = parse_json(read_text(path, max_bytes=MAX_BYTES), path)
    form = (
        'A COCO results file is a list of objects with "image_id" or "file_name", "category_id", '
        '"bbox" as [x, y, width, height], and "score".'
    )
    if not isinstance(entries, list):
        raise DataError(f"{path}: is {shown(entries)}. {form}")
    for index, entry in enumerate(entries):
        if not _is_result(entry):
            raise DataError(f"{path}, results[{index}]: is not a detection. {form}")
    return entries


def _is_result(entry: Any) -> bool:
    if not (isinstance(entry, dict) and isinstance(entry.get("bbox"), list)):
        return False
    numbers: list[Any] = [*entry["bbox"], entry.get("score")]
    return (
        len(numbers) == 5
        and all(type(value) in (int, float) and abs(value) < math.inf for value in numbers)
        and ("image_id" in entry or bool(entry.get("file_name")))
        and isinstance(entry.get("category_id"), int | float | str)
    )


def _chosen(
    entries: list[dict[str, Any]], config: Detections, skeleton: Skeleton
) -> list[dict[str, Any]]:
    names = {parse_id(entry["category_id"]): entry.get("category_name") for entry in entries}
    named = [id for id, name in names.items() if name == skeleton.category_name]
    only = list(names) if len(names) == 1 else []
    wanted = config.category_ids or named or only or [skeleton.category_id]
    chosen = [entry for entry in entries if parse_id(entry["category_id"]) in wanted]
    if entries and not chosen:
        raise DataError(
            f"{config.file}: has no box of category {', '.join(map(str, wanted))}. Set "
            f"task.detections.category_ids to some of {', '.join(map(str, list(names)[:20]))}."
        )
    return chosen
