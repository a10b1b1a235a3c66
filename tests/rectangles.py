"""Records that a tiny detector can learn: red rectangles are class 1, and blue ones class 2."""

import io

import numpy as np
from PIL import Image

from tests.support import box_record, write_records

HEIGHT, WIDTH = 32, 48
COLOURS = {1: (230, 40, 40), 2: (40, 40, 230)}


def rectangle_records(path, seeds):
    """An image for each seed, with `seed % 4` rectangles, each in its own third of the width."""
    records = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        pixels = random.integers(80, 140, (HEIGHT, WIDTH, 3), np.uint8)
        boxes, labels = [], random.integers(1, 3, seed % 4).tolist()
        for label, third in zip(labels, random.permutation(3), strict=False):
            height, width = random.integers([10, 10], [21, 16])
            top, left = random.integers([0, 16 * third], [HEIGHT - height, 16 * third + 17 - width])
            pixels[top : top + height, left : left + width] = COLOURS[label]
            boxes.append(np.divide([top, left, top + height, left + width], [HEIGHT, WIDTH] * 2))
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=90)
        image = {"image/encoded": buffer.getvalue(), "image/height": HEIGHT, "image/width": WIDTH}
        records.append(box_record(boxes, labels, image, seed))
    return write_records(path, records)


def rectangle_data(folder):
    """Writes 21 records, and gives the overrides that name them as both splits."""
    path = rectangle_records(folder / "rectangles.tfrecord", range(21))
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"
