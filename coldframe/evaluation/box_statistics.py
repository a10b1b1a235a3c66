"""Describes a detection dataset: its classes, box sizes, and fit to the model's anchors."""

from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.errors import plural
from coldframe.evaluation.statistics import Description

GOOD_FIT = 0.5
PERCENTILES = (0, 5, 50, 95, 100)
Zoom = Callable[[np.ndarray], np.ndarray]
TINY_SIDE = 8
AnchorFit = Callable[[np.ndarray, np.ndarray], np.ndarray]


def concentric_iou(sizes: np.ndarray, anchor_sizes: np.ndarray) -> np.ndarray:
    """[n, A] IoU of [n, 2] and [A, 2] sizes that share their centre."""
    overlap = np.minimum(sizes[:, None], anchor_sizes).prod(-1)
    return overlap / (sizes.prod(-1)[:, None] + anchor_sizes.prod(-1) - overlap)


class BoxStatistics:
    def __init__(
        self,
        names: Mapping[int, str],
        limit: int | None,
        anchor_fit: AnchorFit | None,
        zoom: Zoom | None = None,
    ) -> None:
        """`zoom` gives the factors by which an image of this height and width enters the model."""
        self._zoom, self._at_input = zoom, (array("f"), array("f"))
        self._names, self._limit, self._anchor_fit = names, limit, anchor_fit
        self._objects: Counter[int] = Counter()
        self._images: Counter[int] = Counter()
        self._per_image, self._heights, self._widths, self._fits = (array("f") for _ in range(4))

    def update(self, example: Mapping[str, Any]) -> None:
        ids, boxes = example["groundtruth_classes"].tolist(), example["groundtruth_boxes"]
        self._objects.update(ids)
        self._images.update(set(ids))
        self._per_image.append(len(ids))
        image_size = np.array([example["height"], example["width"]], float)
        sizes = (boxes[:, 2:] - boxes[:, :2]) * image_size
        self._heights.extend(sizes[:, 0])
        self._widths.extend(sizes[:, 1])
        if self._zoom:
            for own, sides in zip(self._at_input, (sizes * self._zoom(image_size)).T, strict=True):
                own.extend(sides)
        if self._anchor_fit:
            self._fits.extend(self._anchor_fit(sizes, image_size))

    def result(self) -> Description:
        used = [id for id in self._names if self._objects[id]]
        rows = [(self._names[id], id, self._images[id], self._objects[id]) for id in used]
        counts = np.array(self._per_image, int)
        notes = [
            f"{plural(counts.sum(), 'object')}; {plural((counts == 0).sum(), 'image')} with none."
        ]
        named = {id: name for id, name in self._names.items() if name != str(id)}
        if absent := [name for id, name in named.items() if id not in used]:
            more = f" and {len(absent) - 10} more" if absent[10:] else ""
            notes.append(f"Classes without objects: {', '.join(absent[:10])}{more}.")
        table = Table("Classes", ["class", "id", "images", "objects"], rows)
        description = Description([table], notes)
        description.examples = {name: self._objects[id] for id, name in self._names.items()}
        if counts.sum():
            self._describe_boxes(description, counts)
            description.bars["objects per class"] = {row[0]: row[3] for row in rows}
        return description

    def _describe_boxes(self, description: Description, counts: np.ndarray) -> None:
        series = {
            "box height (px)": self._heights,
            "box width (px)": self._widths,
        }
        if self._zoom:
            heights, widths = self._at_input
            series |= {"height at the model's input": heights, "width at the model's input": widths}
            if tiny := np.count_nonzero(np.multiply(heights, widths) < TINY_SIDE**2):
                description.notes.append(
                    f"At the model's input {tiny / len(heights):.1%} of the objects are under "
                    f"{TINY_SIDE} px, and most of those will be missed. Raise "
                    "task.model.input_size, or set task.tile."
                )
        series["objects per image"] = self._per_image
        rows = [[name, *map(round, np.percentile(v, PERCENTILES))] for name, v in series.items()]
        description.tables.append(Table("Sizes", ["", "min", "5%", "median", "95%", "max"], rows))
        description.histograms = dict(series)
        if self._limit is not None:
            cut = np.maximum(counts - self._limit, 0)
            fix = f" Raise it to {counts.max()}." if cut.any() else ""
            description.notes.append(
                f"max_num_instances ({self._limit}) would cut {plural(cut.sum(), 'object')} in "
                f"{plural((cut > 0).sum(), 'image')}.{fix}"
            )
        if self._fits:
            self._describe_anchors(description)

    def _describe_anchors(self, description: Description) -> None:
        description.histograms["IoU of the best anchor"] = self._fits
        poor = float(np.mean(np.array(self._fits) < GOOD_FIT))
        fix = " Try a larger input_size or other anchors." if poor > 0.1 else ""
        description.notes.append(
            f"{poor:.1%} of boxes fit no anchor well (IoU below {GOOD_FIT} at best).{fix}"
        )
