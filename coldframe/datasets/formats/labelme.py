"""LabelMe's JSON: one file for each image. AnyLabeling and X-AnyLabeling write it too."""

import functools
import math
import os
from pathlib import Path

import numpy as np

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import Box, LabelledImage, enclosing
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.images import IMAGE_SUFFIXES, opened
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.json_files import Json, embedded_bytes, files_of, mapping, mappings
from coldframe.datasets.parsing.sidecars import image_names, with_splits
from coldframe.errors import DataError
from coldframe.records import masks

_OUTLINES = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
_NO_CLASS = ("__ignore__", "_background_")


def find(source: Source) -> list[Path]:
    return files_of(source, "labelme")


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("JSON files not read as LabelMe's", paths, ".json")
    return box_dataset(source, with_splits(source, [_image(source, path) for path in paths]))


def _document(source: Source, path: Path) -> Json:
    return mapping(source.read_json(path), str(path), "its content")


def _image(source: Source, path: Path) -> LabelledImage:
    document = _document(source, path)
    if "shapes" not in document:
        raise DataError(f'{path}: has no list of "shapes". Save it again in LabelMe.')
    written = document.get("imagePath")
    written = values.text(written, str(path), "imagePath").replace("\\", "/") if written else ""
    names = image_names(source, path, written, "imagePath")
    size = values.declared_size(document.get("imageWidth"), document.get("imageHeight"))
    image = LabelledImage(names, path, _boxes(source, path, document), size=size)
    suffix = os.path.splitext(written)[1]
    beside = path.with_suffix(suffix if suffix.lower() in IMAGE_SUFFIXES else ".png")
    has_file = source.images or source.has(beside) or source.has(path.parent / names[0])
    if document.get("imageData") and not has_file:
        source.note("Images taken from inside their annotation file", path)
        # It is read again when it is needed, so that memory does not grow with the images.
        image.embedded = lambda: embedded_bytes(_document(source, path)["imageData"], str(path))
        image.path = beside
    return image


def _boxes(source: Source, path: Path, document: Json) -> list[Box]:
    boxes: dict[object, Box] = {}
    for index, entry in enumerate(mappings(document["shapes"], str(path), "shapes")):
        place = f", shapes[{index}]"
        where = f"{path}{place}"
        kind = values.text(entry.get("shape_type") or "polygon", where, "shape_type")
        name, shape = values.text(entry.get("label"), where, "label"), _shape(entry, kind, where)
        if shape is None or name in _NO_CLASS:
            note = f'Labels named "{name}" left out' if shape else shapes.BOXLESS_NOTE.format(kind)
            source.note(note, path, place)
            continue
        flags = mapping(entry.get("flags"), where, "flags") | entry
        is_crowd = values.flag(flags.get("iscrowd"), where, "iscrowd")
        difficult = values.flag(flags.get("difficult"), where, "difficult")
        box = shape.box(name, place, is_crowd=is_crowd, difficult=difficult)
        # A group joins the pieces of an object that something in front of it divides.
        is_piece = kind == "polygon" and entry.get("group_id") is not None
        key = (name, str(entry["group_id"])) if is_piece else index
        if first := boxes.get(key):
            source.note("Polygons joined to another of their label and group", path, place)
            whole = shapes.polygon(*first.polygons, *box.polygons)
            box = first._replace(corners=whole.corners, polygons=whole.polygons)
        boxes[key] = box
    return list(boxes.values())


def _shape(entry: Json, kind: str, where: str) -> shapes.Shape | None:
    if kind not in ("rectangle", "circle", "mask", *_OUTLINES):
        return None
    points = shapes.outline(entry.get("points"), where)
    if kind == "circle":
        if len(points) != 4:
            raise DataError(f"{where}: a circle needs two points: its centre, and one on its edge.")
        radius = math.dist(points[:2], points[2:])
        return shapes.ellipse(points[0], points[1], radius, radius)
    if kind == "rectangle":  # From any corner to the opposite one, or all four.
        return shapes.Shape(enclosing(points))
    if kind != "mask":
        return shapes.polygon(points)
    corners, written = enclosing(points), str(entry.get("mask") or "")
    painter = functools.partial(_painted, written, corners, where)
    return shapes.mask(corners, painter if written else None)


def _painted(written: str, corners: tuple[float, ...], where: str, size: masks.Size) -> masks.Rle:
    """From a PNG of the shape's box."""
    try:
        with opened(where, embedded_bytes(written, where)) as image:
            pixels = np.asarray(image.convert("L")) > 0
    except DataError as error:
        raise ValueError("it is not an image in base64") from error
    return masks.of_pixels(pixels, size, (int(corners[1]), int(corners[0])))


register_dataset_format("labelme", find, read, priority=-50)
