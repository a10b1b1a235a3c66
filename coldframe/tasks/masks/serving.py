"""The form of the masks in predictions and exports."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.evaluation.assignment import box_iou
from coldframe.tasks.detection import DetectionServing
from coldframe.tasks.masks.pasting import Masks


class MaskServing(DetectionServing):
    per_object = *DetectionServing.per_object, "masks"

    @property
    def takes_tiles(self) -> bool:
        return False

    def contract(self) -> dict[str, Any]:
        said = "probabilities that fill each box: resize them to it bilinearly, and cut at 0.5"
        return super().contract() | {"masks": said}

    def result(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """`masks` are at the size of the image."""
        return super().result(prediction) | {"masks": Masks(prediction)}

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        both = zip(super().entries(prediction), Masks(prediction).run_lengths(), strict=True)
        return [entry | {"segmentation": mask} for entry, mask in both]

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        """That of the boxes; or if it is larger, that of the masks of the boxes which agree."""
        first, second = (super(MaskServing, self).result(one) for one in (expected, actual))
        overlap = box_iou(first["boxes"][:, None], second["boxes"][None])
        here, there = np.nonzero((overlap > 0.9) & (first["classes"][:, None] == second["classes"]))
        gaps = np.abs(first["masks"][here] - second["masks"][there]).mean(axis=(1, 2))
        of_masks = (gaps * first["scores"][here]).sum() / (first["scores"][here].sum() or 1)
        return max(super().difference(expected, actual), float(of_masks))
