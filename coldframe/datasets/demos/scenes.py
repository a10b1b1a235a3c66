"""What the generated datasets share."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from coldframe.datasets import Encoded, Notes
from coldframe.datasets.images import StoredImage

Draw = Callable[[int, str], Encoded]
"""Makes the record of a scene, from its number and its name."""


@dataclass(frozen=True)
class Scene:
    number: int
    split: str
    group: str
    draw: Draw
    is_labelled = True
    size = 6_000

    def encode(self, notes: Notes) -> Encoded:
        return self.draw(self.number, self.group)


def scenes(name: str, draw: Draw, *, train: int, validation: int) -> list[Scene]:
    return [
        Scene(number, "train" if number <= train else "val", f"{name}_{number:04d}.jpg", draw)
        for number in range(1, train + validation + 1)
    ]


def grainy(picture: Image.Image, random: np.random.Generator, deviation: float) -> Image.Image:
    grain = random.normal(0, deviation, (picture.height, picture.width, 1))
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))


def as_jpeg(picture: Image.Image) -> StoredImage:
    buffer = io.BytesIO()
    picture.save(buffer, "jpeg", quality=90)
    content = buffer.getvalue()
    return StoredImage(content, "jpeg", *picture.size, hashlib.sha256(content).digest())
