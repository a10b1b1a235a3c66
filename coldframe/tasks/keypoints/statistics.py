"""Describes a keypoint dataset: how often each part is labelled, and how its crops fit."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.console import Table
from coldframe.evaluation.statistics import Description

Records = Callable[[], Iterable[tuple[int, Mapping[str, int]]]]
"""Gives each record's number of examples and its notes."""


class KeypointStatistics:
    def __init__(self, skeleton: Skeleton, records: Records) -> None:
        self._skeleton, self._records = skeleton, records
        self._counts = np.zeros((len(skeleton.names), 4), int)
        self._sides = {"box height (px)": array("f"), "box width (px)": array("f")}

    def update(self, example: Mapping[str, Any]) -> None:
        box, index = example["crop_box"], int(example["object_index"])
        if index < 0:
            return
        points = example["groundtruth_keypoints"][index]
        visibility = example["groundtruth_visibility"][index]
        is_outside = (visibility > 0) & ((points < box[:2]) | (points > box[2:])).any(axis=1)
        self._counts += np.column_stack([*(visibility == v for v in (2, 1, 0)), is_outside])
        self._sides["box height (px)"].append((box[2] - box[0]) * example["height"])
        self._sides["box width (px)"].append((box[3] - box[1]) * example["width"])

    def result(self) -> Description:
        names, order = self._skeleton.names, self._skeleton.mirror_order
        partners = [names[other] if other != part else "" for part, other in enumerate(order)]
        rows = list(zip(names, partners, *self._counts.T.tolist(), strict=True))
        columns = ["part", "partner", "visible", "occluded", "unlabelled", "outside the box"]
        description = Description([Table("Parts", columns, rows)], self._record_notes())
        labelled = dict(zip(names, self._counts[:, :2].sum(axis=1).tolist(), strict=True))
        if never := [name for name, count in labelled.items() if not count]:
            description.notes.append(f"Parts that are never labelled: {', '.join(never)}.")
        if not self._skeleton.flip_pairs:
            description.notes.append("task.skeleton has no flip_pairs, so nothing is mirrored.")
        if any(self._sides.values()):
            description.bars["labels per part"] = labelled
            description.histograms |= self._sides
        return description

    def _record_notes(self) -> list[str]:
        """Images that give no example are seen nowhere else, and nor is what they lost."""
        images = empty = 0
        lost: Counter[str] = Counter()
        for examples, notes in self._records():
            images += 1
            if not examples:
                empty += 1
                lost.update({name: int(count) for name, count in notes.items()})
        return [
            f"{images:,} images, of which {empty:,} give no example.",
            *(f"In those: {count:,} {name}." for name, count in (+lost).items()),
        ]
