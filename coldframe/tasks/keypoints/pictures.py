"""The keypoint task's pictures."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.parser import Labels
from coldframe.dataloaders.reader import Reader
from coldframe.drawing.boxes import draw_boxes
from coldframe.drawing.sheet import contact_sheet
from coldframe.ops.boxes import mirror_boxes
from coldframe.tasks.keypoints.drawing import draw_heatmaps, draw_skeleton
from coldframe.tasks.keypoints.parser import KeypointParser

DRAWN_SCORE = 0.2
STAGE_EXAMPLES = 4


def prediction(example: Example, found: Mapping[str, Any], skeleton: Skeleton) -> np.ndarray:
    """The confident parts as dots, and the labels, if there are any, as rings."""
    image = example["image"]
    if "crop_box" in example:
        image = _boxed(image, example["crop_box"] * np.tile(image.shape[:2], 2))
    elif "box" in example:
        image = _boxed(image, example["box"])
    if (index := int(example.get("object_index", -1))) >= 0:
        truth = example["groundtruth_keypoints"][index] * image.shape[:2]
        image = draw_skeleton(
            image, truth, example["groundtruth_visibility"][index] > 0, hollow=True
        )
    shown = found["keypoint_scores"] >= DRAWN_SCORE
    return draw_skeleton(image, found["keypoints"], shown, skeleton.edge_indices)


def crop_and_heatmaps(crop: np.ndarray, labels: Labels, skeleton: Skeleton) -> np.ndarray:
    """Side by side: the crop with its skeleton, its heatmaps, and any background heatmaps."""
    names = [name for name in ("heatmaps", "background_heatmaps") if name in labels]
    panels = [draw_heatmaps(crop, np.asarray(labels[name])) for name in names]
    return np.concatenate([_with_parts(crop, labels, skeleton), *panels], axis=1)


def stages(reader: Reader, parser: KeypointParser, skeleton: Skeleton) -> dict[str, np.ndarray]:
    """Sheets of a few examples as stored, as mirrored and recoloured, and as cropped."""
    sheets = defaultdict(list)
    for number, encoded in enumerate(reader.examples().take(STAGE_EXAMPLES)):
        example = reader.decoder.load(encoded)
        if example[FAULT] != "":
            continue
        image, seed = example["image"], tf.constant([number, 0], tf.int64)
        size = np.tile(image.shape[:2], 2).astype(np.float32)
        sheets["original"].append(_boxed(image.numpy(), example["groundtruth_boxes"] * size))
        if parser.listed_transforms:
            example = parser.listed_transforms(example, seed)
            image = example["image"]
            size = np.tile(image.shape[:2], 2).astype(np.float32)
        crop, recolour = parser.crop(example["crop_box"] * size, size[:2], seed)
        augmented, window = recolour(image), crop.window
        if crop.is_mirrored:
            augmented, window = augmented[:, ::-1], mirror_boxes(window, size[1])
        sheets["augmented"].append(_boxed(augmented.numpy(), window))
        sheets["crops"].append(_with_parts(*parser.shown(*parser(example, seed)), skeleton))
    return {name: contact_sheet(pictures) for name, pictures in sheets.items()}


def _with_parts(crop: np.ndarray, labels: Labels, skeleton: Skeleton) -> np.ndarray:
    points = labels["parts"].reshape(-1, 2)[:, ::-1] * crop.shape[:2]
    return draw_skeleton(crop, points, labels["part_visibilities"] > 0, skeleton.edge_indices)


def _boxed(image: np.ndarray, boxes: Any) -> np.ndarray:
    boxes = np.reshape(boxes, (-1, 4))
    return draw_boxes(image, boxes, [""] * len(boxes), [1] * len(boxes), thin=True)
