"""Reads a COCO annotation file for scoring, naming the entry at fault."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coldframe import files
from coldframe.datasets.formats import coco
from coldframe.datasets.images import MAX_PIXELS
from coldframe.errors import DataError, plural
from coldframe.evaluation.box_scores import ImageTruth, mask_column
from coldframe.records import masks

MAX_BYTES = 2 * 2**30

Id = int | str


def parse_id(value: Any) -> Id:
    """One spelling for an id: 7, 7.0, "7" and "007" are all 7."""
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"-?[0-9]{1,18}", value) else value
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return str(value) if isinstance(value, int) and abs(value) >= 10**18 else value


def id_order(id: Id) -> tuple[bool, Id]:
    """Sorts numbers by value, as pycocotools does, then text."""
    return isinstance(id, str), id


@dataclass
class Entry:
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

    def mask(self, size: masks.Size) -> masks.Rle | None:
        try:
            written = self.values.get("segmentation")
            return masks.of_coco(written, size) if written else None
        except ValueError as error:
            raise self.fault(f'"segmentation" cannot be read: {error}. Export it again.') from error

    def id_and_name(self, id_key: str, name_key: str) -> tuple[Id | None, str]:
        """Either may be left out."""
        name = str(self.values.get(name_key) or "")
        return None if name and self.values.get(id_key) is None else self.id(id_key), name

    def enclosing_box(self) -> list[float] | None:
        """Of an annotation that is rotated, inverted or only a polygon, as `convert` reads it."""
        if self.values.get("bbox"):
            x, y, width, height = self.box()
            if min(width, height) < 0:
                x, y = x + min(width, 0), y + min(height, 0)
                self.values["bbox"] = [x, y, abs(width), abs(height)]
                return self.enclosing_box() or self.box()
            if not coco.rotation_of(self.values):
                return None
        coco.pack_masks(self.values)
        shape = coco.shape_of(self.values, f"{self.path}, {self.section}[{self.index}]")
        if shape is None or not shape.is_enclosing:
            return None
        x0, y0, x1, y1 = shape.corners
        return [x0, y0, x1 - x0, y1 - y0]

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
    objects: dict[Id, ImageTruth] = field(default_factory=dict)
    sizes: dict[Id, tuple[Any, Any]] = field(default_factory=dict)
    """Height and width as the file states them, or None."""
    file_names: dict[Id, str] = field(default_factory=dict)
    used_classes: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def mask_size(self, image: Id) -> masks.Size:
        height, width = map(parse_id, self.sizes[image])
        if not (
            isinstance(height, int)
            and isinstance(width, int)
            and 0 < height * width <= MAX_PIXELS
            and height > 0
        ):
            raise DataError(
                f"{self.path}: the image {json.dumps(image)} needs its height and width, for masks "
                "to be scored. Write them."
            )
        return height, width


def with_masks(truth: ImageTruth, own: Sequence[masks.Rle | None], size: masks.Size) -> ImageTruth:
    filled = (
        mask or masks.of_outlines([[x, y, x + w, y, x + w, y + h, x, y + h]], size)
        for mask, (x, y, w, h) in zip(own, truth.boxes.clip(0, max(size)).tolist(), strict=True)
    )
    lacks = np.array([mask is None for mask in own], bool)
    return truth._replace(masks=mask_column(filled), lacks_mask=lacks)


def read_truth(path: str, ignore_difficult: bool = True, reads_masks: bool = False) -> Truth:
    """Without `ignore_difficult`, objects lose that mark."""
    content = read_json(path)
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
    _add_annotations(truth, content["annotations"], ignore_difficult, reads_masks)
    return truth


def check_size(path: str) -> None:
    if files.exists(path) and (size := files.size(path)) > MAX_BYTES:
        raise DataError(
            f"{path}: has {size:,} bytes, over the limit of 2 GiB. Leave out masks, spaces and "
            "the weakest detections, or score a part of the images."
        )


def _add_images(truth: Truth, images: list[Any]) -> None:
    for entry in entries(images, truth.path, "images"):
        id = entry.id("id")
        if id in truth.sizes:
            raise entry.fault(f"the id {json.dumps(id)} is taken. Give each image its own.")
        truth.sizes[id] = entry.values.get("height"), entry.values.get("width")
        truth.file_names[id] = str(coco.file_name_of(entry.values) or "")


def _add_categories(truth: Truth, categories: list[Any]) -> None:
    names: dict[Id, str] = {}
    for entry in entries(categories, truth.path, "categories"):
        id = entry.id("id")
        name = str(entry.values.get("name") or id)
        if names.setdefault(id, name) != name:
            raise entry.fault(f'the id of "{name}" is that of "{names[id]}". Give each its own.')
    spare = max((id for id in names if isinstance(id, int)), default=0) + 1
    for index, (id, name) in enumerate(names.items()):
        truth.classes[id] = id if isinstance(id, int) else spare + index
        truth.names[truth.classes[id]] = name


def _add_annotations(
    truth: Truth, annotations: list[Any], ignore_difficult: bool, reads_masks: bool
) -> None:
    rows: dict[Id, list[tuple[Any, ...]]] = {id: [] for id in sorted(truth.sizes, key=id_order)}
    orphans = enclosed = 0
    for entry in entries(annotations, truth.path, "annotations"):
        image, category = entry.id("image_id"), entry.id("category_id")
        mask = entry.mask(truth.mask_size(image)) if reads_masks and image in rows else None
        box = (enclosing := entry.enclosing_box()) or entry.box()
        if category not in truth.classes:
            raise entry.fault(
                f'the category {json.dumps(category)} is not in "categories". Add it there.'
            )
        is_crowd = parse_id(entry.values.get("iscrowd") or 0)
        if is_crowd not in (0, 1):
            raise entry.fault(f'"iscrowd" is {json.dumps(is_crowd)[:60]}. It must be 0 or 1.')
        area = masks.area_of(mask) if mask else box[2] * box[3]
        area = area if enclosing and entry.values.get("bbox") else entry.number("area", area)
        if image in rows:
            enclosed += bool(enclosing)
            is_difficult = ignore_difficult and coco.is_difficult(entry.values)
            rows[image].append((box, truth.classes[category], area, is_crowd, is_difficult, mask))
            truth.used_classes.add(truth.classes[category])
        else:
            orphans += 1
    if orphans:
        truth.notes.append(
            f"{truth.path}: left out {plural(orphans, 'annotation')} of images it does not list."
        )
    if enclosed:
        truth.notes.append(
            f"{truth.path}: took the enclosing box of {plural(enclosed, 'object')} that a "
            "rotation, a negative size or only a polygon describes."
        )
    for id, each in rows.items():
        objects = truth.objects[id] = ImageTruth(*columns(each, int, float, bool, bool))
        if reads_masks:
            truth.objects[id] = with_masks(objects, [row[-1] for row in each], truth.mask_size(id))


def columns(rows: list[tuple[Any, ...]], *dtypes: type) -> Iterator[Any]:
    """The boxes that lead each row, then the other columns."""
    yield np.array([row[0] for row in rows], float).reshape(-1, 4)
    for index, dtype in enumerate(dtypes, start=1):
        yield np.array([row[index] for row in rows], dtype)


def entries(items: list[Any], path: str, section: str) -> Iterator[Entry]:
    for index, item in enumerate(items):
        entry = Entry(item, path, section, index)
        if not isinstance(item, dict):
            raise entry.fault(f"is {json.dumps(item)[:60]}. It must be a JSON object.")
        yield entry


def read_json(path: str) -> Any:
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
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
