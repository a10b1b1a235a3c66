"""Skeletons and heatmaps, drawn on images and crops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.parser import Labels
from coldframe.dataloaders.reader import Reader
from coldframe.drawing.boxes import draw_boxes
from coldframe.drawing.colours import colour_of
from coldframe.drawing.sheet import contact_sheet
from coldframe.ops.boxes import mirror_boxes
from coldframe.tasks.keypoints.parser import KeypointParser

DRAWN_SCORE = 0.2
STAGE_EXAMPLES = 4


def prediction(example: Example, found: Mapping[str, Any], skeleton: Skeleton) -> np.ndarray:
    """The confident parts as dots, and the labels, if there are any, as rings."""
    image = example["image"]
    if "crop_box" in example:
        image = _boxed(image, example["crop_box"] * np.tile(image.shape[:2], 2))
    elif id := found.get("track_id"):
        image = draw_boxes(image, [example["box"]], [f"#{id}"], [id], thin=True)
    elif "box" in example:
        image = _boxed(image, example["box"])
    if (index := int(example.get("object_index", -1))) >= 0:
        truth = example["groundtruth_keypoints"][index] * image.shape[:2]
        is_labelled = example["groundtruth_visibility"][index] > 0
        image = draw_skeleton(image, truth, is_labelled, hollow=True)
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


def draw_skeleton(
    image: np.ndarray,
    points: np.ndarray,
    shown: np.ndarray,
    edges: Sequence[Sequence[int]] = (),
    *,
    hollow: bool = False,
) -> np.ndarray:
    """A copy of the uint8 image with the [P, 2] pixel y, x `points` that are `shown` on it."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    side = max(picture.size)
    shown = shown & (np.abs(points) < 10 * side).all(axis=1)
    places = [(x - 0.5, y - 0.5) for y, x in points.tolist()]
    span = np.ptp(points[shown], axis=0).max() if shown.any() else 0
    radius = max(1.5, (span * side) ** 0.5 / 130) + (2 if hollow else 0)
    for first, second in edges:
        if shown[first] and shown[second]:
            pen.line([places[first], places[second]], (255, 255, 255), max(1, round(radius / 2)))
    for part in np.flatnonzero(shown).tolist():
        (x, y), colour = places[part], colour_of(part)
        bounds = (x - radius, y - radius, x + radius, y + radius)
        pen.ellipse(bounds, fill=None if hollow else colour, outline=colour)
    return np.array(picture)


def draw_heatmaps(image: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """The image dimmed, under [h, w, P] heatmaps in the colours of their parts."""
    colours = np.array([colour_of(part) for part in range(heatmaps.shape[-1])], np.float32)
    strongest = colours[heatmaps.argmax(-1)] * heatmaps.max(-1, keepdims=True).clip(0, 1)
    glow = Image.fromarray(strongest.astype(np.uint8))
    size = image.shape[1], image.shape[0]
    # A cell's value belongs to its top left corner, and Pillow takes it for its middle.
    mapping = (glow.width / size[0], 0, 0.5, 0, glow.height / size[1], 0.5)
    glow = glow.transform(size, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)
    return (0.4 * image + np.asarray(glow)).clip(0, 255).astype(np.uint8)


def _with_parts(crop: np.ndarray, labels: Labels, skeleton: Skeleton) -> np.ndarray:
    points = labels["parts"].reshape(-1, 2)[:, ::-1] * crop.shape[:2]
    return draw_skeleton(crop, points, labels["part_visibilities"] > 0, skeleton.edge_indices)


def _boxed(image: np.ndarray, boxes: Any) -> np.ndarray:
    boxes = np.reshape(boxes, (-1, 4))
    return draw_boxes(image, boxes, [""] * len(boxes), [1] * len(boxes), thin=True)
