"""Coloured circles, squares and triangles on textured backgrounds, labelled for four tasks."""

import colorsys
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from coldframe.datasets import Dataset, Encoded, register_demo_dataset
from coldframe.datasets.annotations import Box
from coldframe.datasets.box_records import OWN_CLASSES, box_features
from coldframe.datasets.class_records import class_record, class_task
from coldframe.datasets.demos.scenes import as_jpeg, grainy, scenes
from coldframe.datasets.images import StoredImage
from coldframe.datasets.mask_records import mask_record
from coldframe.datasets.pixels.records import BACKGROUND, pixel_record, pixel_task
from coldframe.datasets.tfrecord import example
from coldframe.records import masks

CLASS_IDS = {"circle": 1, "square": 2, "triangle": 3}
NAMES = {id: name for name, id in CLASS_IDS.items()}
TRAIN_IMAGES, VALIDATION_IMAGES = 512, 64
SIZES = ((128, 128), (128, 112), (112, 128), (144, 112))


class _Scene(NamedTuple):
    image: StoredImage
    boxes: list[Box]
    masks: list[masks.Rle]


def generate() -> Dataset:
    return _dataset("shapes", _boxes, NAMES, OWN_CLASSES)


def generate_masks() -> Dataset:
    return _dataset("masks", _masks, NAMES, OWN_CLASSES)


def generate_classes() -> Dataset:
    return _dataset("classes", _classes, NAMES, class_task(is_multilabel=False))


def generate_pixels() -> Dataset:
    return _dataset("pixels", _pixels, {0: BACKGROUND} | NAMES, pixel_task())


def _dataset(name: str, draw: Callable[..., Encoded], names: dict[int, str], task: Any) -> Dataset:
    return Dataset(
        scenes(name, draw, train=TRAIN_IMAGES, validation=VALIDATION_IMAGES), names, task
    )


def _boxes(number: int, file_name: str) -> Encoded:
    image, boxes, _ = _scene(number)
    record = example(box_features(image, file_name, str(number), boxes, CLASS_IDS))
    return Encoded([record], {"images": 1, "objects": len(boxes)}, {file_name: image.digest})


def _masks(number: int, file_name: str) -> Encoded:
    image, boxes, own = _scene(number)
    return mask_record(image, file_name, str(number), boxes, own, CLASS_IDS)


def _classes(number: int, file_name: str) -> Encoded:
    image, [box], _ = _scene(number, most=1)
    return class_record(image, file_name, str(number), [box.name], CLASS_IDS)


def _pixels(number: int, file_name: str) -> Encoded:
    image, boxes, own = _scene(number)
    ids = np.zeros((image.height, image.width), np.uint8)
    for box, mask in zip(boxes, own, strict=True):
        ids[masks.pixels_of(mask)] = CLASS_IDS[box.name]
    return pixel_record(image, file_name, str(number), ids, {0: BACKGROUND} | NAMES)


def _scene(number: int, most: int = 4) -> _Scene:
    random = np.random.default_rng(number)
    width, height = SIZES[random.integers(len(SIZES))]
    coarse = Image.fromarray(random.integers(30, 110, (6, 6, 3), dtype=np.uint8))
    picture = grainy(coarse.resize((width, height), Image.Resampling.BICUBIC), random, 8)
    boxes, own = [], []
    for x, y, side in _places(random, width, height)[:most]:
        name = list(CLASS_IDS)[random.integers(len(CLASS_IDS))]
        # Colour is drawn apart from the class, so a model has to learn the shape.
        colour = colorsys.hsv_to_rgb(random.random(), *random.uniform((0.5, 0.85), 1))
        picture.paste(tuple(int(255 * part) for part in colour), (x, y), _mask(name, side))
        corners = (x / width, y / height, (x + side) / width, (y + side) / height)
        boxes.append(Box(name, corners, ""))
        own.append(masks.of_pixels(np.asarray(_mask(name, side)) > 127, (height, width), (y, x)))
    return _Scene(as_jpeg(picture), boxes, own)


def _places(random: np.random.Generator, width: int, height: int) -> list[tuple[int, int, int]]:
    """The left, top and side of one to four squares that do not overlap."""
    count = random.integers(1, 5)
    places: list[tuple[int, int, int]] = []
    for _ in range(40):
        side = int(random.integers(20, 61))
        x, y = int(random.integers(width - side + 1)), int(random.integers(height - side + 1))
        if all(x + side <= a or a + s <= x or y + side <= b or b + s <= y for a, b, s in places):
            places.append((x, y, side))
        if len(places) == count:
            break
    return places


@functools.cache
def _mask(name: str, side: int) -> Image.Image:
    """Drawn at four times the size, for smooth edges."""
    mask = Image.new("L", (4 * side, 4 * side), 255 if name == "square" else 0)
    last = 4 * side - 1
    if name == "circle":
        ImageDraw.Draw(mask).ellipse((0, 0, last, last), fill=255)
    elif name == "triangle":
        ImageDraw.Draw(mask).polygon([(last / 2, 0), (last, last), (0, last)], fill=255)
    return mask.reduce(4)


register_demo_dataset("shapes", generate)
register_demo_dataset("masks", generate_masks)
register_demo_dataset("classes", generate_classes)
register_demo_dataset("pixels", generate_pixels)
