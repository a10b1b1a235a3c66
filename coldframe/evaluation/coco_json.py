"""Reads COCO annotation and results files for scoring, naming the entry at fault."""

import functools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coldframe import files
from coldframe.errors import DataError
from coldframe.evaluation.box_scores import Detections, Objects, plural
from coldframe.evaluation.pairing import ImagePairing, are_named, class_named

MAX_BYTES = 2 * 2**30

Id = int | str
Category = tuple[Id | None, str]
"""A result's category: its id, and its name or ""."""


def parse_id(value: Any) -> Id:
    """One spelling for an id: 7, 7.0, "7" and "007" are all 7."""
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"-?[0-9]{1,18}", value) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def id_order(id: Id) -> tuple[bool, Id]:
    """Sorts numbers by value, as pycocotools does, then text."""
    return isinstance(id, str), id


@dataclass
class _Entry:
    """One object in a list of a JSON file, which knows its place there."""

    values: dict[str, Any]
    path: str
    section: str
    index: int

    def fault(self, problem: str) -> DataError:
        return DataError(f"{self.path}, {self.section}[{self.index}]: {problem}")

    def id(self, key: str) -> Id:
        id = parse_id(self.values.get(key))
        if type(id) not in (int, str):
            raise self._wrong(key, "a whole number or text")
        return id

    def number(self, key: str, default: float | None = None) -> float:
        value = default if self.values.get(key) is None else self.values[key]
        if value is None or not _is_number(value):
            raise self._wrong(key, "a finite number")
        return value

    def box(self) -> list[float]:
        box = self.values.get("bbox")
        if not (isinstance(box, list) and len(box) == 4 and all(map(_is_number, box))):
            raise self._wrong("bbox", "four finite numbers: x, y, width and height in pixels")
        return box

    def category(self) -> Category:
        name = str(self.values.get("category_name") or "")
        id = None if name and "category_id" not in self.values else self.id("category_id")
        return id, "" if name == str(id) else name  # A model without names gives its ids as text.

    def is_difficult(self) -> bool:
        """VOC's mark, on the annotation or, as CVAT writes it, among its attributes."""
        attributes = self.values.get("attributes")
        marks = (attributes if isinstance(attributes, dict) else {}) | self.values
        return str(marks.get("difficult")).strip().lower() in ("1", "1.0", "true", "yes", "y")

    def _wrong(self, key: str, expected: str) -> DataError:
        found = json.dumps(self.values[key])[:60] if key in self.values else "missing"
        return self.fault(f'"{key}" is {found}. It must be {expected}.')


@dataclass
class Truth:
    """A COCO annotation file."""

    path: str
    names: dict[int, str] = field(default_factory=dict)
    classes: dict[Id, int] = field(default_factory=dict)
    """The key in `names` of each category id. It is the id itself, unless that is text."""
    objects: dict[Id, Objects] = field(default_factory=dict)
    sizes: dict[Id, tuple[Any, Any]] = field(default_factory=dict)
    """Height and width as the file states them, or None."""
    file_names: dict[Id, str] = field(default_factory=dict)
    used_classes: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def read_categories(annotation_file: str) -> dict[int, str]:
    """Class names by id. The whole file is checked, so that faults show before training."""
    return read_truth(annotation_file).names


def read_truth(path: str, ignore_difficult: bool = True) -> Truth:
    """Without `ignore_difficult`, objects lose that mark."""
    content = _read_json(path)
    for section in ("images", "categories", "annotations"):
        if not (isinstance(content, dict) and isinstance(content.get(section), list)):
            hint = " This looks like a results file." if isinstance(content, list) else ""
            raise DataError(
                f'{path}: has no "{section}" list.{hint} Ground truth is a COCO annotation file, '
                'with "images", "annotations" and "categories".'
            )
    truth = Truth(path)
    _add_images(truth, content["images"])
    _add_categories(truth, content["categories"])
    _add_annotations(truth, content["annotations"], ignore_difficult)
    return truth


def read_results(path: str, truth: Truth) -> tuple[dict[Id, Detections], list[str]]:
    """The detections of every image of `truth`, and notes on how they were paired with it."""
    content = _read_json(path)
    if not isinstance(content, list):
        raise DataError(
            f"{path}: is not a COCO results file, which is a list of objects with "
            '"image_id", "category_id", "bbox" and "score".'
        )
    images, notes = _result_images(content, path, truth)
    categories = Counter(entry.category() for entry in _entries(content, path, "results"))
    classes, class_notes = _result_classes(categories, truth)
    rows: dict[Id, list[tuple[Any, ...]]] = {image: [] for image in truth.objects}
    for entry, image in zip(_entries(content, path, "results"), images, strict=True):
        box, category, score = entry.box(), classes[entry.category()], entry.number("score")
        if category is not None:
            rows[image].append((box, category, score))
    found = {image: Detections(*_columns(each, int, float)) for image, each in rows.items()}
    return found, [f"{path}: {note}" for note in notes + class_notes]


def check_size(path: str) -> None:
    if files.exists(path) and (size := files.size(path)) > MAX_BYTES:
        raise DataError(
            f"{path}: has {size:,} bytes, over the limit of 2 GiB. Leave out masks, spaces and "
            "the weakest detections, or score a part of the images."
        )


def _result_images(content: list[Any], path: str, truth: Truth) -> tuple[list[Id], list[str]]:
    """The image of each entry, and notes."""
    pairing, images = ImagePairing(truth), []
    find = functools.cache(pairing.find)
    claimed: dict[Id, str] = {}
    for entry in _entries(content, path, "results"):
        file_name = str(entry.values.get("file_name") or "")
        id = None if file_name and "image_id" not in entry.values else entry.id("image_id")
        if (image := find(id, file_name)) is None:
            raise entry.fault(
                f"the image {json.dumps(file_name or id)} is not in {truth.path}. "
                "Check that both files are of the same split."
            )
        if file_name and claimed.setdefault(image, file_name) != file_name:
            raise entry.fault(
                f'"{file_name}" and "{claimed[image]}" both match the image {json.dumps(image)} '
                f"of {truth.path}. Keep the results of one, or spell the names as that file does."
            )
        images.append(image)
    notes = [
        f"matched {plural(len(pairing.renumbered), 'image')} by file name, because the ids differ "
        f"from those of {truth.path}: {example}."
        for example in list(pairing.renumbered.values())[:1]
    ]
    return images, notes + pairing.renamed_notes()


def _result_classes(
    categories: Counter[Category], truth: Truth
) -> tuple[dict[Category, int | None], list[str]]:
    """The class in `truth` of each category of the results, or None; and notes."""
    by_id = {
        (id, name): truth.classes.get(id) if id is not None else None for id, name in categories
    }
    named = [key for key in by_id if key[1] and are_named(truth.names)]
    by_name = {key: class_named(truth, key[1], by_id[key]) for key in named}
    classes, notes = by_id | by_name, []
    if named and set(by_name.values()) == {None}:
        classes = by_id
        notes.append(
            f'no category name, such as "{named[0][1]}", is in {truth.path}, so categories were '
            "matched by id. Check that both files number them alike."
        )
    elif moved := [k for k in named if k[0] is not None and by_name[k] not in (None, by_id[k])]:
        theirs = {key: id for id, key in truth.classes.items()}
        notes.append(
            f"matched categories by name, because the ids differ from those of {truth.path}: "
            + ", ".join(f'"{k[1]}" is {k[0]} and {theirs[by_name[k] or 0]}' for k in moved[:3])
            + (f", and {len(moved) - 3:,} more." if moved[3:] else ".")
        )
    if unknown := [key for key, found in classes.items() if found is None]:
        count, (id, name) = sum(categories[key] for key in unknown), unknown[0]
        notes.append(
            f"left out {plural(count, 'detection')} of categories that are not in {truth.path}, "
            f"such as {json.dumps(name or id, ensure_ascii=False)}. Check that both use the same "
            f"{'names' if name else 'ids'}."
        )
    return classes, notes


def _add_images(truth: Truth, images: list[Any]) -> None:
    for entry in _entries(images, truth.path, "images"):
        id = entry.id("id")
        if id in truth.sizes:
            raise entry.fault(f"the id {json.dumps(id)} is taken. Give each image its own.")
        truth.sizes[id] = entry.values.get("height"), entry.values.get("width")
        truth.file_names[id] = str(entry.values.get("file_name") or "")


def _add_categories(truth: Truth, categories: list[Any]) -> None:
    names: dict[Id, str] = {}
    for entry in _entries(categories, truth.path, "categories"):
        id = entry.id("id")
        name = str(entry.values.get("name") or id)
        if names.setdefault(id, name) != name:
            raise entry.fault(f'the id of "{name}" is that of "{names[id]}". Give each its own.')
    spare = max((id for id in names if isinstance(id, int)), default=0) + 1
    for index, (id, name) in enumerate(names.items()):
        truth.classes[id] = id if isinstance(id, int) else spare + index
        truth.names[truth.classes[id]] = name


def _add_annotations(truth: Truth, annotations: list[Any], ignore_difficult: bool) -> None:
    rows: dict[Id, list[tuple[Any, ...]]] = {id: [] for id in sorted(truth.sizes, key=id_order)}
    orphans = 0
    for entry in _entries(annotations, truth.path, "annotations"):
        image, category, box = entry.id("image_id"), entry.id("category_id"), entry.box()
        if category not in truth.classes:
            raise entry.fault(
                f'the category {json.dumps(category)} is not in "categories". Add it there.'
            )
        is_crowd = parse_id(entry.values.get("iscrowd") or 0)
        if is_crowd not in (0, 1):
            raise entry.fault(f'"iscrowd" is {json.dumps(is_crowd)[:60]}. It must be 0 or 1.')
        area = entry.number("area", default=box[2] * box[3])
        if image in rows:
            is_difficult = ignore_difficult and entry.is_difficult()
            rows[image].append((box, truth.classes[category], area, is_crowd, is_difficult))
            truth.used_classes.add(truth.classes[category])
        else:
            orphans += 1
    if orphans:
        truth.notes.append(
            f"{truth.path}: left out {plural(orphans, 'annotation')} of images it does not list."
        )
    for id, each in rows.items():
        truth.objects[id] = Objects(*_columns(each, int, float, bool, bool))


def _columns(rows: list[tuple[Any, ...]], *dtypes: type) -> Iterator[np.ndarray]:
    """The boxes that lead each row, then the other columns."""
    yield np.array([row[0] for row in rows], float).reshape(-1, 4)
    for index, dtype in enumerate(dtypes, start=1):
        yield np.array([row[index] for row in rows], dtype)


def _entries(items: list[Any], path: str, section: str) -> Iterator[_Entry]:
    for index, item in enumerate(items):
        entry = _Entry(item, path, section, index)
        if not isinstance(item, dict):
            raise entry.fault(f"is {json.dumps(item)[:60]}. It must be a JSON object.")
        yield entry


def _read_json(path: str) -> Any:
    check_size(path)
    text = files.read_text(path, max_bytes=MAX_BYTES)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{path}:{error.lineno}: is not valid JSON at column {error.colno}: {error.msg}. "
            "Check that the file is whole."
        ) from error
    except (RecursionError, ValueError) as error:
        raise DataError(f"{path}: is not a COCO file: {error}.") from error


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf
