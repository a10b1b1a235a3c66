"""The form of a segmenter's predictions, and their way back to the image's own pixels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coldframe.dataloaders.decoder import LABEL_IMAGE
from coldframe.dataloaders.parser import Parser
from coldframe.records import masks
from coldframe.records.classes import ClassTable
from coldframe.tasks import fitting
from coldframe.tasks.interpolation import tent_weights
from coldframe.tasks.placement import Placement
from coldframe.tasks.segmenter.config import SegmenterTaskConfig, SourceMasks
from coldframe.tasks.serving import Prediction, Selection, Serving

VALUES_AT_ONCE = 2**22


class SegmenterServing(Serving):
    own_writers = ("masks",)

    def __init__(self, parser: Parser, config: SegmenterTaskConfig, classes: ClassTable) -> None:
        super().__init__(parser, config.model.size)
        self._config, self._classes = config, classes

    def contract(self) -> dict[str, Any]:
        data = self._config.validation_data
        place = "top_left" if data.preserve_aspect_ratio else "stretch"
        fit = {"place": place, "padding": [124, 116, 104], "interpolation": data.tf_resize_method}
        return super().contract() | {
            "mask": "the id of each pixel of the model's input, of which the image fills `extent`",
            "logits": "of the classes in `output_ids`, on a coarser grid over the same input",
            "extent": "the height and width of the image in the input, from its top left",
            "output_ids": self._classes.ids_by_output,
            "mask_files": (self._config.source_masks or SourceMasks()).as_dict(),
            "fit": fit | {"size": list(self.size or ()), "steps": fitting.pixel_steps(fit)},
        }

    def placed_back(self, prediction: Prediction, placement: Placement) -> Prediction:
        extent = prediction["extent"] * placement.original * placement.scale / placement.size
        return prediction | {"extent": extent, "image_size": placement.original}

    def completed(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """With LABEL_IMAGE: the uint8 id of each pixel of the original image."""
        if LABEL_IMAGE in prediction:
            return dict(prediction)
        logits, size = prediction["logits"], prediction["image_size"].astype(int).tolist()
        shares = prediction["extent"] / np.array(prediction["mask"].shape)
        ids = np.maximum(self._classes.ids_by_output, 0).astype(np.uint8)
        return {**prediction, LABEL_IMAGE: ids[best_outputs(logits, shares, size)]}

    def merged(self, windows: np.ndarray, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Each pixel takes its class from the tile whose middle is nearest."""
        if len(parts) == 1:
            return self.completed(parts[0])
        whole = np.zeros(windows[0, 2:], np.uint8)
        for window, part in zip(windows[1:], parts[1:], strict=True):
            # Tiles come row by row, so each takes over half of what it shares with those before.
            earlier = [windows[1:][windows[1:, axis] < window[axis], axis + 2] for axis in (0, 1)]
            y, x = (
                max(int(ends.max(initial=0) - start), 0) // 2
                for ends, start in zip(earlier, window[:2], strict=True)
            )
            top, left, bottom, right = window
            whole[top + y : bottom, left + x : right] = self.completed(part)[LABEL_IMAGE][y:, x:]
        return {**parts[0], LABEL_IMAGE: whole}

    def selection(self, threshold: float | None, classes: Sequence[str] | None) -> Selection:
        super().selection(threshold, classes)
        return self.completed

    def result(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """`mask` holds the id of each pixel of the image given."""
        mask = self.completed(prediction)[LABEL_IMAGE]
        return {"mask": mask, "image_size": prediction["image_size"]}

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """One for each class that shows."""
        mask, names = self.completed(prediction)[LABEL_IMAGE], self._classes.names
        counts = np.bincount(mask.ravel())
        return [
            {"category_id": id, "category_name": names[id], "area": int(counts[id])}
            | {"segmentation": masks.of_pixels(mask == id)}
            for id in np.flatnonzero(counts).tolist()
        ]

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        """The share of the pixels that change, or of the probability that moves if that is more."""
        first, second = (_softmax(one["logits"]) for one in (expected, actual))
        moved = np.abs(first - second).sum(axis=2).mean() / 2
        return float(max(moved, np.mean(expected["mask"] != actual["mask"])))


def best_outputs(logits: np.ndarray, shares: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """The argmax, once the top left `shares` of [h, w, C] logits are resized bilinearly to `size`.

    It takes a band of rows at a time, so memory does not grow as classes times pixels.
    """
    axes = zip(size, logits.shape[:2], shares, strict=True)
    down, across = (
        tent_weights((np.arange(count) + 0.5) / count * share * cells, cells)
        for count, cells, share in axes
    )
    planes, band = logits.transpose(2, 0, 1), max(VALUES_AT_ONCE // (size[1] * logits.shape[2]), 1)
    bands = (down[row : row + band] @ planes @ across.T for row in range(0, size[0], band))
    return np.concatenate([values.argmax(axis=0).astype(np.uint8) for values in bands])


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=2, keepdims=True))
    return np.asarray(powers / powers.sum(axis=2, keepdims=True))
