"""Describes a dataset of whole images' classes."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from coldframe.console import Table
from coldframe.datasets.notes import some_of
from coldframe.evaluation.statistics import Description

UNEVEN = 10


class ClassStatistics:
    def __init__(self, names: Mapping[int, str]) -> None:
        self._names = names
        self._images: Counter[int] = Counter()
        self._heights: list[float] = []
        self._widths: list[float] = []

    def update(self, example: Mapping[str, Any]) -> None:
        self._images.update(set(example["groundtruth_classes"].tolist()))
        self._heights.append(float(example["height"]))
        self._widths.append(float(example["width"]))

    def result(self) -> Description:
        counts = {id: self._images[id] for id in self._names if self._images[id]}
        rows = [(self._names[id], id, count) for id, count in counts.items()]
        description = Description([Table("Classes", ["class", "id", "images"], rows)])
        description.examples = {name: self._images[id] for id, name in self._names.items()}
        if absent := [n for id, n in self._names.items() if id not in counts and n != str(id)]:
            description.notes.append(f"Classes without images: {some_of(absent)}.")
        if counts and (ratio := max(counts.values()) / min(counts.values())) >= UNEVEN:
            description.notes.append(
                f"The largest class has {ratio:.0f} times the images of the smallest. "
                "task.losses.class_weights=auto makes them count alike."
            )
        if counts:
            description.bars["images per class"] = {name: count for name, _, count in rows}
            description.histograms = {"height (px)": self._heights, "width (px)": self._widths}
        return description
