"""Tight crops, heatmaps and background heatmaps in plain NumPy, one object and part at a time.

It shares no code with coldframe. The tests take it as the truth, and the benchmark as the baseline.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Resize = Callable[[np.ndarray, int, int, bool], np.ndarray]


@dataclass(frozen=True)
class Options:
    input_size: int
    heatmap_size: int
    sigmas: Sequence[float]
    pairs: Sequence[tuple[int, int]]
    scale_sigmas_by_area: bool = False
    round_centres: bool = True
    add_target_left_right_pairs: bool = True
    add_non_target_parts: bool = True
    non_target_include_occluded: bool = False
    add_non_target_left_right_pairs: bool = True


def flipped(
    boxes: np.ndarray, parts: np.ndarray, pairs: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes are [n, 4] xmin, ymin, xmax, ymax and parts [n, P, 3] x, y, v, as fractions."""
    boxes = np.column_stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]])
    parts = parts * [-1, 1, 1] + [1, 0, 0]
    for left, right in pairs:
        parts[:, [left, right]] = parts[:, [right, left]]
    return boxes, parts


def resize(image: np.ndarray, height: int, width: int, enlarges: bool) -> np.ndarray:
    """OpenCV's bilinear resampling if it `enlarges`, and otherwise its area resampling."""
    pixels = image.astype(np.float32)
    for new in (height, width):
        old = len(pixels)
        if enlarges:
            at = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
            weights = np.maximum(1 - np.abs(at[:, None] - np.arange(old)), 0)
        else:
            edges = np.arange(new + 1)[:, None] * old / new
            weights = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0) * new / old
        pixels = np.tensordot(weights.astype(np.float32), pixels, 1).swapaxes(0, 1)
    return pixels.round().astype(np.uint8)


def samples(
    image: np.ndarray,
    boxes: np.ndarray,
    parts: np.ndarray,
    areas: np.ndarray,
    options: Options,
    resize: Resize = resize,
) -> list[dict[str, np.ndarray]]:
    """One for each object of a uint8 image that has a labelled part."""
    wanted = [index for index in range(len(boxes)) if parts[index, :, 2].any()]
    return [_sample(index, image, boxes, parts, areas, options, resize) for index in wanted]


def _sample(
    index: int,
    image: np.ndarray,
    boxes: np.ndarray,
    parts: np.ndarray,
    areas: np.ndarray,
    options: Options,
    resize: Resize,
) -> dict[str, np.ndarray]:
    side, cells, (height, width) = options.input_size, options.heatmap_size, image.shape[:2]
    x1, y1, x2, y2 = np.round(boxes[index] * [width, height, width, height]).astype(int)
    f = side / max(y2 - y1, x2 - x1)
    crop = resize(image[y1:y2, x1:x2], round((y2 - y1) * f), round((x2 - x1) * f), f > 1)
    canvas = np.zeros((side, side, 3), np.float32)
    canvas[: crop.shape[0], : crop.shape[1]] = crop

    k = f * cells / side
    rows, columns = np.mgrid[:cells, :cells]
    target, others = np.zeros((2, cells, cells, parts.shape[1]), np.float32)
    places = np.zeros((parts.shape[1], 2), np.float32)
    least = 1 if options.non_target_include_occluded else 2
    for owner, owned in enumerate(parts.tolist()):
        for part, (x, y, v) in enumerate(owned):
            x, y = x * width, y * height
            in_box = x1 - 1e-3 <= x <= x2 + 1e-3 and y1 - 1e-3 <= y <= y2 + 1e-3
            counts = options.add_non_target_parts and v >= least and in_box
            if not (v > 0 if owner == index else counts):
                continue
            px, py = (x - x1) * k, (y - y1) * k
            if options.round_centres:
                px, py = round(px), round(py)
            sigma = options.sigmas[part]
            if options.scale_sigmas_by_area:
                sigma *= 2 * k * np.sqrt(areas[owner])
            gaussian = np.exp(-((columns - px) ** 2 + (rows - py) ** 2) / (2 * sigma**2))
            if owner == index:
                target[..., part], places[part] = gaussian, (px / cells, py / cells)
            else:
                others[..., part] += gaussian

    background = others.copy()
    for pair in options.pairs:
        for part, partner in (pair, pair[::-1]):
            if options.add_target_left_right_pairs:
                background[..., part] += target[..., partner]
            if options.add_non_target_left_right_pairs:
                background[..., part] += others[..., partner]
    return {
        "image": 2 * (canvas / 255 - 0.5),
        "heatmaps": target,
        "parts": places.ravel(),
        "part_visibilities": parts[index, :, 2].astype(np.int32),
        "background_heatmaps": background,
    }
