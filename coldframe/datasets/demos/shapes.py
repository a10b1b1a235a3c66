"""`demo:shapes`: coloured circles, squares and triangles on textured backgrounds."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

from coldframe.datasets import Dataset, Encoded, register_demo_dataset
from coldframe.datasets.annotations import Box
from coldframe.datasets.box_dataset import BOX_TASK
from coldframe.datasets.box_records import box_features
from coldframe.datasets.demos.scenes import as_jpeg, grainy, scenes
from coldframe.datasets.tfrecord import example

CLASS_IDS = {"circle": 1, "square": 2, "triangle": 3}
TRAIN_IMAGES, VALIDATION_IMAGES = 512, 64
SIZES = ((128, 128), (128, 112), (112, 128), (144, 112))


def generate() -> Dataset:
    items = scenes("shapes", _draw, train=TRAIN_IMAGES, validation=VALIDATION_IMAGES)
    return Dataset(items, {id: name for name, id in CLASS_IDS.items()}, BOX_TASK)


def _draw(number: int, file_name: str) -> Encoded:
    random = np.random.default_rng(number)
    width, height = SIZES[random.integers(len(SIZES))]
    coarse = Image.fromarray(random.integers(30, 110, (6, 6, 3), dtype=np.uint8))
    picture = grainy(coarse.resize((width, height), Image.Resampling.BICUBIC), random, 8)
    boxes = []
    for x, y, side in _places(random, width, height):
        name = list(CLASS_IDS)[random.integers(len(CLASS_IDS))]
        # Colour is drawn apart from the class, so a model has to learn the shape.
        colour = colorsys.hsv_to_rgb(random.random(), *random.uniform((0.5, 0.85), 1))
        picture.paste(tuple(int(255 * part) for part in colour), (x, y), _mask(name, side))
        corners = (x / width, y / height, (x + side) / width, (y + side) / height)
        boxes.append(Box(name, corners, ""))
    image = as_jpeg(picture)
    record = example(box_features(image, file_name, str(number), boxes, CLASS_IDS))
    return Encoded([record], {"images": 1, "objects": len(boxes)}, {file_name: image.digest})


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
