"""`demo:figures`: stick figures with seven parts, which may overlap."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import Dataset, Encoded, register_demo_dataset
from coldframe.datasets.annotations import Box
from coldframe.datasets.demos.scenes import as_jpeg, scenes
from coldframe.datasets.keypoints.dataset import keypoint_record

TRAIN_IMAGES, VALIDATION_IMAGES = 400, 40
WIDTH, HEIGHT = 160, 120
SMOOTHING = 3
# Each part after the hip: where it hangs from, its length, and its angles in degrees from straight
# up. A figure faces the viewer, so its left is on the picture's right.
LIMBS = {
    "neck": ("hip", 1.0, -20, 20),
    "head": ("neck", 0.45, -30, 30),
    "left_hand": ("neck", 0.9, 45, 140),
    "right_hand": ("neck", 0.9, -140, -45),
    "left_foot": ("hip", 1.1, 115, 170),
    "right_foot": ("hip", 1.1, -170, -115),
}
SKELETON = Skeleton(
    names=["hip", *LIMBS],
    flip_pairs=[["left_hand", "right_hand"], ["left_foot", "right_foot"]],
    edges=[[parent, name] for name, (parent, *_) in LIMBS.items()],
    sigmas=[0.05] * (1 + len(LIMBS)),
    category_name="figure",
)


def generate() -> Dataset:
    items = scenes("figures", _draw, train=TRAIN_IMAGES, validation=VALIDATION_IMAGES)
    return Dataset(items, task={"skeleton": SKELETON.as_dict()})


def _draw(number: int, file_name: str) -> Encoded:
    random = np.random.default_rng(number)
    coarse = Image.fromarray(random.integers(20, 100, (5, 7, 3), dtype=np.uint8))
    picture = coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    boxes, size = [], np.array([WIDTH, HEIGHT])
    for _ in range(random.integers(1, 3)):
        unit = random.uniform(18, 36)
        points = _pose(random) * unit
        low, high = points.min(axis=0) - unit / 4, points.max(axis=0) + unit / 4
        offset = random.uniform(-low, size - high)
        colour = colorsys.hsv_to_rgb(random.random(), *random.uniform((0.3, 0.85), 1))
        picture.paste(tuple(int(255 * c) for c in colour), mask=_mask(points + offset, unit))
        corners = [*(low + offset) / size, *(high + offset) / size]
        keypoints = np.column_stack([(points + offset) / size, np.full(len(points), 2)])
        boxes.append(Box("figure", corners, "", keypoints=keypoints))
    return keypoint_record(as_jpeg(picture), file_name, str(number), boxes, SKELETON)


def _pose(random: np.random.Generator) -> np.ndarray:
    """[P, 2] x, y, with the hip at the origin and a trunk of length 1."""
    points = {"hip": np.zeros(2)}
    for name, (parent, length, *angles) in LIMBS.items():
        angle = np.radians(random.uniform(*angles))
        points[name] = points[parent] + length * np.array([np.sin(angle), -np.cos(angle)])
    return np.array(list(points.values()))


def _mask(points: np.ndarray, unit: float) -> Image.Image:
    mask = Image.new("L", (SMOOTHING * WIDTH, SMOOTHING * HEIGHT))
    pen, places = ImageDraw.Draw(mask), (SMOOTHING * points).tolist()
    for first, second in SKELETON.edge_indices:
        pen.line([*places[first], *places[second]], 255, round(SMOOTHING * unit / 10))
    for name, (x, y) in zip(SKELETON.names, places, strict=True):
        radius = SMOOTHING * unit * (0.22 if name == "head" else 0.1)
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    return mask.reduce(SMOOTHING)


register_demo_dataset("figures", generate)
