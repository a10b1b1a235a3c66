"""COCO JSON with keypoints, of people or of anything else."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import Dataset, Notes, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.formats import coco
from coldframe.datasets.keypoints.dataset import WHOLE_FRAME, checked_visibility, keypoint_dataset
from coldframe.datasets.keypoints.skeletons import check_alike, completed
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.json_files import Json
from coldframe.datasets.shapes import Shape
from coldframe.errors import DataError
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

_POINTS = re.compile(rb'"keypoints"\s*:\s*\[\s*-?\d')
_LISTS = re.compile(rb'"(images|annotations)"\s*:\s*\[')
_SNIFFED = 2**20


def find(source: Source) -> list[Path]:
    return [path for path in source.files(".json") if _has_keypoints(path)]


def priority(source: Source) -> int:
    """A keypoint file holds boxes too, but it is read as boxes only beside real box files."""
    return 5 if all(map(_has_keypoints, coco.find(source))) else -5


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("JSON files not read as COCO keypoints", paths, ".json")
    source.notes.add("For a detector of these objects, convert again with --format=coco.")
    images: list[LabelledImage] = []
    skeleton = None
    for path in paths:
        file = coco.CocoFile(source, path)
        skeletons = _skeletons(file)
        skeleton = skeleton or next(iter(skeletons.values()))
        check_alike(skeleton, list(skeletons.values()), path, source.notes)
        _add_objects(file, skeletons, skeleton.category_name)
        images += map(_framed, file.images.values())
    assert skeleton is not None
    return keypoint_dataset(source, images, completed(skeleton, paths[0], source.notes))


def _has_keypoints(path: Path) -> bool:
    """Annotations may come before the list of images or after it, so both ends are read."""
    with open(path, "rb") as stream:
        head = stream.read(_SNIFFED)
        stream.seek(max(len(head), os.path.getsize(path) - _SNIFFED))
        ends = (head + stream.read()).replace(b"\0", b"")  # UTF-16 is read as well.
    is_named = path.name.startswith("person_keypoints")
    return bool(_LISTS.search(ends) and (is_named or _POINTS.search(ends)))


def _skeletons(file: coco.CocoFile) -> dict[str, Skeleton]:
    """Of each category that has keypoints, by its id."""
    skeletons = {}
    for entry, where in file.entries("categories"):
        id = coco.id_of(entry, "id", where)
        names = [values.text(n, where, "a keypoint") for n in _list(entry, "keypoints", where)]
        sigmas = [values.number(s, where, "a sigma") for s in _list(entry, "sigmas", where)]
        if any(sigma <= 0 for sigma in sigmas):
            raise DataError(f"{where}: sigmas must be above 0. Correct or remove them.")
        if names:
            number = whole_number(id)
            skeletons[id] = Skeleton(
                names=names,
                edges=_edges(_list(entry, "skeleton", where), names, file.source.notes),
                sigmas=sigmas,
                category_id=1 if number is None or number < 0 else number,
                category_name=file.names[id],
            )
    if not skeletons:
        raise DataError(
            f'{file.name}: no category lists its "keypoints". Add their names there, or convert '
            "the boxes with --format=coco."
        )
    return skeletons


def _list(entry: Json, key: str, where: str) -> list[Any]:
    value = entry.get(key) or []
    if not isinstance(value, list):
        raise DataError(f"{where}: {key} is {shown(value)}. Write a list.")
    return value


def _edges(links: list[Any], names: list[str], notes: Notes) -> list[list[str]]:
    """COCO numbers the parts from 1 here. Some tools number them from 0, or name them."""
    first = 0 if any(isinstance(link, list) and 0 in link for link in links) else 1
    known = {str(n): name for n, name in enumerate(names, first)} | {name: name for name in names}
    edges = []
    for index, link in enumerate(links):
        if isinstance(link, list) and len(link) == 2 and {*map(str, link)} <= known.keys():
            edges.append([known[str(end)] for end in link])
        else:
            kind = f"Edges left out for not joining two parts, {first} to {len(names) + first - 1}"
            notes.count(kind, f"skeleton[{index}]")
    return edges


def _add_objects(file: coco.CocoFile, skeletons: dict[str, Skeleton], name: str) -> None:
    for entry, where, image, category in file.annotations(strict=True):
        if category not in skeletons:
            file.source.note("Annotations left out for naming a category without keypoints", where)
            continue
        points = _points(_list(entry, "keypoints", where), len(skeletons[category].names), where)
        written = coco.shape_of(entry, where)
        shape = written if written and any(written.corners) else Shape(WHOLE_FRAME)
        if shape.corners is WHOLE_FRAME and not points[:, 2].any():
            file.source.note("Annotations left out for having no box or keypoint", where)
        else:
            image.boxes.append(file.box(entry, where, shape, name)._replace(keypoints=points))


def _points(written: list[Any], count: int, where: str) -> np.ndarray:
    if written and len(written) != 3 * count:
        raise DataError(
            f"{where}: keypoints has {len(written)} values, but its category's {count} parts need "
            f"{3 * count}. Write x, y and visibility for each."
        )
    points = np.zeros((count, 3))
    for part, flag in enumerate(written[2::3]):
        if checked_visibility(flag, where):
            triple = written[3 * part : 3 * part + 3]
            points[part] = [values.number(value, where, "a keypoint value") for value in triple]
    return points


def _framed(image: LabelledImage) -> LabelledImage:
    """An object without a box takes the whole frame, which it cannot share."""
    for box in image.boxes:
        if box.corners is WHOLE_FRAME:
            if len(image.boxes) > 1:
                raise DataError(
                    f"{image.file}{box.place}: has no bbox, and is one of {len(image.boxes)} "
                    f"objects in {image.names[0]}. Give each a bbox, to tell them apart."
                )
            image.in_fractions = True
    return image


register_dataset_format(
    "coco_keypoints", find, read, priority=priority, boxes_as="coco", task="keypoints"
)
