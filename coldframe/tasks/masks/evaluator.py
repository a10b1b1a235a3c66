"""Scores masks and boxes, at the size of the original image."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from coldframe.evaluation.box_scores import Detections, ImageTruth, mask_column
from coldframe.evaluation.boxes import BoxEvaluator
from coldframe.evaluation.coco_json import with_masks
from coldframe.records import masks
from coldframe.tasks.masks.decoder import PNGS, RLES
from coldframe.tasks.masks.pasting import Masks


class MaskEvaluator(BoxEvaluator):
    reads_masks = True

    def _detections(self, prediction: Mapping[str, Any]) -> Detections:
        found = super()._detections(prediction)
        return found._replace(masks=mask_column(Masks(prediction).run_lengths()))

    def _objects(self, example: Mapping[str, Any], size: tuple[int, ...]) -> ImageTruth:
        height, width = size
        stored = zip(example[RLES], example[PNGS], strict=True)
        own = [_mask(rle, png, (height, width)) for rle, png in stored]
        return with_masks(super()._objects(example, size), own, (height, width))


def _mask(rle: bytes, png: bytes, size: masks.Size) -> masks.Rle | None:
    if not png:
        return masks.of_coco({"size": size, "counts": rle.decode()}, size) if rle else None
    image = Image.open(io.BytesIO(png)).convert("L").resize(size[::-1], Image.Resampling.NEAREST)
    values = np.asarray(image)
    return masks.of_pixels(values > values.max() // 2)
