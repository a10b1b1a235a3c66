"""Describes the label images of a dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.dataloaders.decoder import LABEL_IMAGE
from coldframe.datasets.notes import some_of
from coldframe.errors import plural
from coldframe.evaluation.statistics import Description
from coldframe.records.classes import ClassTable


class PixelStatistics:
    """Its arrays have an entry for each output."""

    def __init__(self, classes: ClassTable) -> None:
        self._classes, self._ignored, self._blank = classes, 0, 0
        self.pixels, self.images, self._edges = np.zeros((3, classes.size), np.int64)
        self.sizes: list[tuple[int, int]] = []

    def update(self, example: Mapping[str, Any]) -> None:
        labels = example[LABEL_IMAGE]
        counts = self._counts(labels)
        self.pixels += counts
        self.images += counts > 0
        self._ignored += labels.size - int(counts.sum())
        self._blank += not counts.any()
        self.sizes.append(labels.shape)
        for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
            differs = first != second
            self._edges += self._counts(first[differs]) + self._counts(second[differs])

    @property
    def widths(self) -> np.ndarray:
        """In pixels, of a strip that has as much area for its outline as the class has."""
        return np.asarray(2 * self.pixels / np.maximum(self._edges, 1))

    def result(self) -> Description:
        total, widths = int(self.pixels.sum()) + self._ignored, self.widths.round().astype(int)
        used = [entry for entry in self._classes if self.pixels[entry.output]]
        rows = [
            (name, id, int(self.images[n]), float(self.pixels[n] / total), int(widths[n]))
            for id, name, n in used
        ]
        columns = ["class", "id", "images", "share of pixels", "usual width (px)"]
        notes = [f"{self._ignored / max(total, 1):.1%} of the pixels are ignored."]
        if self._blank:
            notes.append(f"In {plural(self._blank, 'image')} every pixel is ignored.")
        if absent := [entry.name for entry in self._classes if entry not in used]:
            notes.append(f"Classes without pixels: {some_of(absent)}.")
        description = Description([Table("Classes", columns, rows)], notes)
        description.examples = {c.name: int(self.images[c.output]) for c in self._classes}
        if used:
            description.bars["pixels per class"] = {
                c.name: int(self.pixels[c.output]) for c in used
            }
            heights, across = zip(*self.sizes, strict=True)
            description.histograms = {"height (px)": heights, "width (px)": across}
        return description

    def _counts(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels.ravel() + 1, minlength=self._classes.size + 1)[1:]
