"""Reads COCO annotation and results files for scoring, naming the entry at fault."""

import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coldframe import files
from coldframe.errors import DataError
from coldframe.evaluation.box_scores import Detections, Objects, plural

MAX_BYTES = 4 * 2**30

Id = int | str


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
    by_file_name: dict[str, set[Id]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def find(self, id: Id | None, file_name: str) -> Id | None:
        """The image with this id, unless the file name singles out another: ids get renumbered."""
        for spelling in _spellings(file_name):
            matches = self.by_file_name.get(spelling, set())
            if id in matches:
                return id
            if len(matches) == 1:
                return next(iter(matches))
        return id if id in self.sizes else None


def read_categories(annotation_file: str) -> dict[int, str]:
    """Class names by id. The whole file is checked, so that faults show before training."""
    return read_truth(annotation_file).names


def read_truth(path: str) -> Truth:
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
    _add_annotations(truth, content["annotations"])
    return truth


def read_results(path: str, truth: Truth) -> tuple[dict[Id, Detections], list[str]]:
    """The detections of every image of `truth`, and notes on those that were left out."""
    content = _read_json(path)
    if not isinstance(content, list):
        raise DataError(
            f"{path}: is not a COCO results file, which is a list of objects with "
            '"image_id", "category_id", "bbox" and "score".'
        )
    rows: dict[Id, list[tuple[Any, ...]]] = {image: [] for image in truth.objects}
    unknown: list[Id] = []
    for entry in _entries(content, path, "results"):
        file_name = str(entry.values.get("file_name") or "")
        id = None if file_name and "image_id" not in entry.values else entry.id("image_id")
        image = truth.find(id, file_name)
        if image is None:
            raise entry.fault(
                f"the image {json.dumps(file_name or id)} is not in {truth.path}. "
                "Check that both files are of the same split."
            )
        category, box, score = entry.id("category_id"), entry.box(), entry.number("score")
        if category in truth.classes:
            rows[image].append((box, truth.classes[category], score))
        else:
            unknown.append(category)
    notes = []
    if unknown:
        notes.append(
            f"{path}: left out {plural(len(unknown), 'detection')} of categories that are not in "
            f"{truth.path}, such as {json.dumps(unknown[0])}. Check that both use the same ids."
        )
    found = {image: Detections(*_columns(each, int, float)) for image, each in rows.items()}
    return found, notes


def _add_images(truth: Truth, images: list[Any]) -> None:
    by_file_name = defaultdict(set)
    for entry in _entries(images, truth.path, "images"):
        id = entry.id("id")
        if id in truth.sizes:
            raise entry.fault(f"the id {json.dumps(id)} is taken. Give each image its own.")
        truth.sizes[id] = entry.values.get("height"), entry.values.get("width")
        for spelling in _spellings(str(entry.values.get("file_name") or "")):
            by_file_name[spelling].add(id)
    truth.by_file_name = dict(by_file_name)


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


def _add_annotations(truth: Truth, annotations: list[Any]) -> None:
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
            rows[image].append((box, truth.classes[category], area, is_crowd))
        else:
            orphans += 1
    if orphans:
        truth.notes.append(
            f"{truth.path}: left out {plural(orphans, 'annotation')} of images it does not list."
        )
    truth.objects = {id: Objects(*_columns(each, int, float, bool)) for id, each in rows.items()}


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


def _spellings(file_name: str) -> list[str]:
    """The path as written, then without its folders."""
    path = file_name.replace("\\", "/")
    return [path, posixpath.basename(path)] if path else []


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf
