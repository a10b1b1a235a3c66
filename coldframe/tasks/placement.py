"""Fits an image to an export of a fixed size, as `fitting` tells its users to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.ops.augment.letterbox import resample


class Placement(NamedTuple):
    """Where an image lies in the pixels that an export is given. Each is a y and an x."""

    original: np.ndarray
    """The size of the image."""
    size: np.ndarray
    """The size of the pixels given."""
    scale: np.ndarray
    offset: np.ndarray

    def to_original(self, points: np.ndarray) -> np.ndarray:
        """[..., 2] points or [..., 4] boxes in the image's own pixels, clipped to it."""
        pairs = (points.reshape(-1, 2) - self.offset) / self.scale
        return np.asarray(pairs.clip(0, self.original).reshape(points.shape), points.dtype)


def fitted(
    image: np.ndarray, size: np.ndarray, fit: Mapping[str, Any]
) -> tuple[np.ndarray, Placement]:
    """uint8 pixels of `size`. An empty `fit` stretches the image bilinearly."""
    shape, place, colour = np.array(image.shape[:2]), fit.get("place"), fit.get("padding", 0)
    before, old, new = np.zeros(2, int), shape, size
    if place == "centre":
        lacking = (shape[::-1] * size // size[::-1] - shape).clip(0)
        before = lacking // 2
        old = shape + (lacking if fit.get("odd_pixel") else 2 * before)
        image = _on_canvas(image, old, before, colour)
    elif place == "middle":  # The export cuts its `share` out of this square.
        old = np.full(2, shape.min())
        before = -((shape - old) // 2)
        image = image[-before[0] :, -before[1] :][: old[0], : old[1]]
    elif place == "top_left":
        new = np.round(shape * min(size / shape)).clip(1).astype(int)
    pixels = _resized(image, (int(new[0]), int(new[1])), fit.get("interpolation"))
    placement = Placement(shape.astype(np.float32), size, new / old, before * new / old)
    return _on_canvas(pixels, size, np.zeros(2, int), colour), placement


def _on_canvas(image: np.ndarray, size: np.ndarray, start: np.ndarray, colour: Any) -> np.ndarray:
    canvas = np.full([*size, image.shape[2]], colour, np.uint8)
    canvas[start[0] :, start[1] :][: image.shape[0], : image.shape[1]] = image
    return canvas


def _resized(image: np.ndarray, size: tuple[int, int], interpolation: str | None) -> np.ndarray:
    floats = tf.cast(image, tf.float32)
    if interpolation == "area":
        pixels = resample(floats, size)
    else:
        pixels = tf.image.resize(floats, size, antialias=interpolation == "antialiased")
    return np.asarray((pixels.numpy() + 0.5).clip(0, 255), np.uint8)
