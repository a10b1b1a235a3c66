"""COCO JSON, as COCO, Roboflow, Label Studio and CVAT lay it out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coldframe.datasets import values
from coldframe.datasets.annotations import Box, LabelledImage, enclosing
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError
from coldframe.records.documents import parse_json, shown
from coldframe.records.label_entries import whole_number

_LISTS = re.compile(r'"(images|annotations)"\s*:\s*\[')
_OTHER_TASKS = ("person_keypoints", "captions", "panoptic", "stuff", "image_info")

_Json = dict[str, Any]


def find(source: Source) -> list[Path]:
    paths = source.files(".json")
    if source.is_file:
        return paths
    heads = ((path, source.head(path, 2**20).lstrip()) for path in paths)
    paths = [path for path, head in heads if head.startswith("{") and _LISTS.search(head)]
    return [path for path in paths if not path.name.startswith(_OTHER_TASKS)] or paths


def read(source: Source, paths: list[Path]) -> Dataset:
    for path in sorted(set(source.files(".json")).difference(paths)):
        source.notes.count("JSON files not read as COCO boxes", source.relative(path))
    images: list[LabelledImage] = []
    categories: list[tuple[int | None, str]] = []
    parents: dict[tuple[int | None, str], None] = {}
    for path in paths:
        document = parse_json(source.read_text(path), path, drop_masks)
        names = category_names(document, path)
        by_id = images_by_id(document, path, split_named(source.relative(path)))
        used = _add_boxes(document, path, by_id, names, source)
        images += by_id.values()
        if "0" in names and "0" not in used and _is_parent(names["0"], document):
            parents[0, names.pop("0")] = None
        categories += [(whole_number(id), name) for id, name in names.items()]
    for _, name in (parent for parent in parents if parent not in categories):
        source.notes.add(f'Left out category 0, "{name}": it is an unused parent of the others.')
    return box_dataset(source, images, categories)


def drop_masks(entry: _Json) -> None:
    """Masks are most of a large file, and matter only where an object has no box."""
    if entry.get("bbox"):
        entry.pop("segmentation", None)


def entries(document: Any, key: str, path: Path) -> Iterator[tuple[int, _Json]]:
    if not isinstance(document, dict) or not isinstance(document.get(key), list):
        raise DataError(
            f'{path}: has no list of "{key}". COCO annotations are an object with "images", '
            '"annotations" and "categories". Export the labels in that format.'
        )
    for index, entry in enumerate(document[key]):
        if not isinstance(entry, dict):
            raise DataError(f"{path}, {key}[{index}]: is {shown(entry)}. Write an object.")
        yield index, entry


def id_of(entry: _Json, key: str, where: str) -> str:
    """One spelling for 1, 1.0 and "1". Other text is kept: "01" is not "1"."""
    value = entry.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) is int else values.text(value, where, key)


def category_names(document: Any, path: Path) -> dict[str, str]:
    names: dict[str, str] = {}
    for index, entry in entries(document, "categories", path):
        where = f"{path}, categories[{index}]"
        id, name = id_of(entry, "id", where), values.text(entry.get("name"), where, "name")
        if names.setdefault(id, name) != name:
            raise DataError(
                f'{where}: id {id} is both "{names[id]}" and "{name}". Give each its own id.'
            )
    return names


def _is_parent(name: str, document: _Json) -> bool:
    """Roboflow lists the project as category 0, and names it as the others' supercategory."""
    return any(
        entry.get("supercategory") == name and whole_number(entry["id"]) != 0
        for entry in document["categories"]
    )


def images_by_id(document: Any, path: Path, split: str | None) -> dict[str, LabelledImage]:
    images: dict[str, LabelledImage] = {}
    for index, entry in entries(document, "images", path):
        where = f"{path}, images[{index}]"
        id = id_of(entry, "id", where)
        written = entry.get("file_name") or entry.get("filename") or entry.get("coco_url")
        name = values.text(written, where, "file_name")
        size = values.declared_size(entry.get("width"), entry.get("height"))
        image = LabelledImage([name], path, split=split, size=size, source_id=id)
        if (other := images.setdefault(id, image).names[0]) != name:
            raise DataError(
                f'{where}: id {id} is both "{other}" and "{name}". Give each its own id.'
            )
    return images


def _add_boxes(
    document: Any,
    path: Path,
    images: dict[str, LabelledImage],
    names: dict[str, str],
    source: Source,
) -> set[str]:
    """Gives the ids of the categories in use."""
    used = set()
    file, short = str(path), source.relative(path)
    for index, entry in entries(document, "annotations", path):
        place = f", annotations[{index}]"
        where = file + place
        image = images.get(id_of(entry, "image_id", where))
        if image is None:
            source.notes.count("Annotations left out for naming no listed image", short + place)
            continue
        category = id_of(entry, "category_id", where)
        if category not in names:
            raise DataError(f'{where}: category_id {category} is not in "categories". Add it.')
        used.add(category)
        corners = corners_of(entry, where)
        if corners is None:
            source.notes.count("Annotations left out for having no box or polygon", short + place)
            continue
        if not entry.get("bbox"):
            source.notes.count("Polygons read as their enclosing box", short + place)
        area = values.number(entry.get("area") or 0, where, "area")
        is_crowd = values.flag(entry.get("iscrowd"), where, "iscrowd")
        difficult = values.flag(entry.get("difficult"), where, "difficult")
        image.boxes.append(
            Box(names[category], corners, place, is_crowd, difficult, area if area > 0 else None)
        )
    return used


def corners_of(entry: _Json, where: str) -> tuple[float, ...] | None:
    if box := entry.get("bbox"):
        if not isinstance(box, list) or len(box) != 4:
            raise DataError(f"{where}: bbox is {shown(box)}. Write [x, y, width, height].")
        x, y, width, height = (values.number(value, where, "a bbox value") for value in box)
        return x, y, x + width, y + height
    polygons = entry.get("segmentation")
    if not isinstance(polygons, list) or not any(polygons):
        return None
    if not all(isinstance(polygon, list) and len(polygon) % 2 == 0 for polygon in polygons):
        raise DataError(f"{where}: has no bbox, and its polygons are not lists of x, y. Add one.")
    return enclosing([values.number(v, where, "a polygon value") for p in polygons for v in p])


register_dataset_format("coco", find, read)
