"""CVAT's XML, for images and for video."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from coldframe.datasets import values
from coldframe.datasets.annotations import Box, LabelledImage, around, enclosing
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.datasets.xml_files import line_of, read_xml, root_tag
from coldframe.errors import DataError


def find(source: Source) -> list[Path]:
    return [path for path in source.files(".xml") if root_tag(source, path) == "annotations"]


def read(source: Source, paths: list[Path]) -> Dataset:
    images: list[LabelledImage] = []
    names: list[str] = []
    for path in paths:
        root = read_xml(source, path)
        split = split_named(source.relative(path))
        images += [_image(source, path, element, split) for element in root.iterfind("image")]
        images += _frames(source, path, root, split)
        names += [
            values.text(label.findtext("name"), f"{path}:{line_of(label)}", "<name>")
            for label in root.iterfind("meta//labels/label")
            if label.find("parent") is None  # The points of a skeleton are listed as labels too.
        ]
    return box_dataset(source, images, [(None, name) for name in names])


def _image(source: Source, path: Path, element: Element, split: str | None) -> LabelledImage:
    name = values.text(element.get("name"), f"{path}:{line_of(element)}", "name")
    boxes = [_box(source, path, shape, shape.get("label")) for shape in element]
    return LabelledImage(
        [name],
        path,
        [box for box in boxes if box],
        split=split_named(element.get("subset", "")) or split,
        size=values.declared_size(element.get("width"), element.get("height")),
    )


def _frames(
    source: Source, path: Path, root: Element, split: str | None
) -> Iterator[LabelledImage]:
    """A video export lists each object's track, with one shape for every frame that it is in."""
    frames: dict[int, list[Box]] = {}
    for track in root.iterfind("track"):
        for shape in track:
            where = f"{path}:{line_of(shape)}"
            if not values.flag(shape.get("outside"), where, "outside"):
                boxes = frames.setdefault(
                    int(values.number(shape.get("frame"), where, "frame")), []
                )
                if box := _box(source, path, shape, track.get("label")):
                    boxes.append(box)
    size = values.declared_size(
        root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height")
    )
    for frame in sorted(frames):
        yield LabelledImage([f"frame_{frame:06d}"], path, frames[frame], split, size)


def _box(source: Source, path: Path, shape: Element, label: str | None) -> Box | None:
    place = f":{line_of(shape)}"
    corners = _corners(shape, f"{path}{place}")
    example = source.relative(path) + place
    if corners is None:
        source.notes.count(f"Labels of the kind <{shape.tag}> left out, having no box", example)
        return None
    if shape.tag != "box" or values.number(shape.get("rotation", 0), "", "rotation"):
        source.notes.count(
            "Polygons, masks and rotated shapes read as their enclosing box", example
        )
    flags = {child.get("name"): child.text for child in shape.iterfind("attribute")}
    where = f"{path}{place}"
    difficult = values.flag(flags.get("difficult"), where, "difficult")
    is_crowd = values.flag(flags.get("is_crowd", flags.get("iscrowd")), where, "is_crowd")
    return Box(values.text(label, where, "label"), corners, place, is_crowd, difficult)


def _corners(shape: Element, where: str) -> tuple[float, ...] | None:
    def numbers(*names: str) -> list[float]:
        return [values.number(shape.get(name), where, name) for name in names]

    angle = math.radians(values.number(shape.get("rotation", 0), where, "rotation"))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        width, height = x1 - x0, y1 - y0
        size = (width * cos + height * sin, width * sin + height * cos)
        return around((x0 + x1) / 2, (y0 + y1) / 2, *size) if angle else (x0, y0, x1, y1)
    if shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        return around(x, y, 2 * math.hypot(a * cos, b * sin), 2 * math.hypot(a * sin, b * cos))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "polygon":
        points = [point.split(",") for point in shape.get("points", "").strip("; ").split(";")]
        if any(len(point) != 2 for point in points):
            raise DataError(f'{where}: the points are not pairs. Write points="x,y;x,y;x,y".')
        return enclosing([values.number(v, where, "a point") for point in points for v in point])
    return None


register_dataset_format("cvat", find, read, priority=-20)
