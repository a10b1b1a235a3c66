"""Several animals that are labelled side by side in one row, as objects of one skeleton."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from coldframe.datasets import Source
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.notes import some_of

Part = tuple[str, str]
"""The individual, which may be "", and the body part."""
LANDMARKS = "single"
"""The individual that holds the points which belong to no animal."""
MARGIN = 0.1
"""Of a box's longer side, on each of its sides: an animal reaches beyond its points."""
LEAST_SIDE = 0.5
"""As a share of the usual animal's length, for one of which few points are labelled."""
LONE_POINTS_LENGTH = 64
"""In pixels, where no animal has two points."""


def animals_of(parts: Sequence[Part]) -> list[str]:
    return list(dict.fromkeys(who for who, _ in parts if who != LANDMARKS))


def are_separate(source: Source, parts: Sequence[Part]) -> bool:
    """Unless the user says otherwise, they are if they all have the same parts."""
    count = len(animals_of(parts))
    differ = len({frozenset(name for own, name in parts if own == who) for who, _ in parts}) > 1
    chosen = source.individuals or ("joined" if differ or count < 2 else "separate")
    if count and chosen == "separate":
        source.notes.add(
            "Each individual is an object of one skeleton, with a box around its points. If they "
            "look different, --individuals=joined makes one skeleton of them all."
        )
        return True
    if count > 1:
        source.notes.add(
            f"The {count} individuals make one skeleton{', as their parts differ' * differ}. That "
            "works only if they look different. Otherwise give --individuals=separate."
        )
    return False


def separated(
    source: Source, images: Sequence[LabelledImage], parts: Sequence[Part]
) -> tuple[list[LabelledImage], list[str]]:
    """From images whose one object has all `parts`. Also gives the names of an animal's parts."""
    names = list(dict.fromkeys(name for who, name in parts if who != LANDMARKS))
    if landmarks := [name for who, name in parts if who == LANDMARKS]:
        source.notes.add(f"Left out the parts that belong to no animal: {some_of(landmarks)}.")
    places = {part: at for at, part in enumerate(parts)}
    rows = [[places.get((who, name), -1) for name in names] for who in animals_of(parts)]

    def animals(image: LabelledImage) -> list[np.ndarray]:
        points = np.vstack([image.boxes[0].keypoints, np.zeros(3)])[rows]
        return [own for own in points if own[:, 2].any()]

    lengths = [np.ptp(_seen(own), axis=0).max() for image in images for own in animals(image)]
    least = LEAST_SIDE * np.median([n for n in lengths if n] or LONE_POINTS_LENGTH)
    kept = []
    for image in images:
        if boxes := [_boxed(image.boxes[0], own, least) for own in animals(image)]:
            kept.append(dataclasses.replace(image, boxes=boxes, in_fractions=False))
        else:  # A detector would learn that its animals are background.
            source.note("Frames without any label, left out", image.file, image.boxes[0].place)
    return kept, names


def _boxed(joined: Box, points: np.ndarray, least: float) -> Box:
    low, high = _seen(points).min(axis=0), _seen(points).max(axis=0)
    sides = np.maximum(high - low, least)
    corners = around(*((low + high) / 2).tolist(), *(sides + 2 * MARGIN * sides.max()).tolist())
    return joined._replace(corners=corners, keypoints=points)


def _seen(points: np.ndarray) -> np.ndarray:
    return np.asarray(points[points[:, 2] > 0, :2])
