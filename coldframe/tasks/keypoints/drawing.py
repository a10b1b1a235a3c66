"""Skeletons and heatmaps drawn on an image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from coldframe.drawing.colours import colour_of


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
    height, width = image.shape[:2]
    # A cell's value belongs to its top left corner, and Pillow takes it for its middle.
    mapping = (glow.width / width, 0, 0.5, 0, glow.height / height, 0.5)
    glow = glow.transform(
        (width, height), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
    )
    return (0.4 * image + np.asarray(glow)).clip(0, 255).astype(np.uint8)
