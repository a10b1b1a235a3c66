"""Pascal VOC: one XML file for each image. Coordinates are taken as written, with no shift by 1."""

import contextlib
import itertools
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.sidecars import image_names, with_splits
from coldframe.datasets.parsing.xml_files import line_of, read_xml, root_tag
from coldframe.errors import DataError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_OUTLINES = ("polygon", "robndbox", "rotated_box", "points", "bndbox")


def find(source: Source) -> list[Path]:
    return [path for path in source.files(".xml") if root_tag(source, path) == "annotation"]


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("XML files not read, having no <annotation>", paths, ".xml")
    return box_dataset(source, with_splits(source, [_image(source, path) for path in paths]))


def _image(source: Source, path: Path) -> LabelledImage:
    root = read_xml(source, path)
    names = image_names(source, path, (root.findtext("filename") or "").strip(), "<filename>")
    size = values.declared_size(
        root.findtext("size/width") or root.findtext("imagesize/ncols"),
        root.findtext("size/height") or root.findtext("imagesize/nrows"),
    )
    boxes = []
    for element in root.iter("object"):
        place = f":{line_of(element)}"
        if values.is_set(element.findtext("deleted")):
            source.note("Objects marked as deleted, left out", path, place)
        else:
            boxes.append(_box(element, f"{path}{place}", place))
            angle = element.findtext("bndbox/angle") or element.findtext("angle")
            if values.optional_number(angle) and not boxes[-1].is_enclosing:
                source.note(shapes.ANGLE_NOTE, path, place)
    return LabelledImage(names, path, boxes, size=size)


def _box(element: Element, where: str, place: str) -> Box:
    """Looks at children only: a <part> has a name and a box of its own."""
    name = values.text(_only(element, "name", where), where, "<name>")
    difficult = values.flag(_only(element, "difficult", where), where, "<difficult>")
    score = values.optional_number(element.findtext("score") or element.findtext("confidence"))
    difficult = difficult or values.is_set(_attribute(element, "difficult"))
    is_crowd = any(values.is_set(_attribute(element, key)) for key in ("iscrowd", "is_crowd"))
    shape = _shape(element, where)
    return shape.box(name, place, difficult=difficult, is_crowd=is_crowd, score=score)


def _shape(element: Element, where: str) -> shapes.Shape:
    def numbers(parent: str, *tags: str) -> list[float]:
        texts = {tag: _only(element, f"{parent}/{tag}", where) for tag in tags}
        return [values.number(texts[tag], where, f"<{tag}> in <{parent}>") for tag in tags]

    def has(path: str) -> bool:
        return element.find(path) is not None

    rotation = shapes.stored_angle(_attribute(element, "rotation"))
    polygons = []
    # Beside a box, an outline is an extra that need not be understood.
    with contextlib.suppress(*[DataError] if has("bndbox/xmin") else []):
        outlines = [_outline(child, where) for child in element if child.tag in _OUTLINES]
        polygons = [outline for outline in outlines if len(outline) >= 4]
    if has("robndbox/cx"):  # roLabelImg, whose angle is in radians.
        *box, angle = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return shapes.rectangle(around(*box), angle)._replace(is_enclosing=True)
    if has("segm/box") and not polygons:  # A mask in LabelMe's XML.
        return shapes.mask(numbers("segm/box", *_CORNERS))
    if not polygons and not has("bndbox"):
        raise DataError(f"{where}: has no <bndbox>, <polygon> or <robndbox>. Give it a shape.")
    if has("bndbox/xmin") or not polygons:
        box = numbers("bndbox", *_CORNERS)
        return shapes.rectangle(box, rotation) if rotation else shapes.Shape(box, polygons)
    shape = shapes.polygon(*polygons)
    is_box = (element.findtext("type") or "").strip() == "bounding_box"  # In LabelMe's XML.
    return shapes.rectangle(shape.corners, rotation) if is_box else shape


def _attribute(element: Element, name: str) -> str | None:
    """CVAT writes attributes as tags for VOC, and as text for LabelMe's XML."""
    for attribute in element.iterfind("attributes/attribute"):
        if (attribute.findtext("name") or "").strip() == name:
            return attribute.findtext("value")
    found = re.search(rf"(?:^|,)\s*{name}=([^,]+)", element.findtext("attributes") or "")
    return found[1] if found else element.findtext(name)


def _outline(parent: Element, where: str) -> list[float]:
    """From <x1><y1><x2>..., <pt><x><y></pt>..., <x_left_top>... or <point>x,y</point>..."""
    points: list[Any] = [(p.text or "").split(",") for p in parent.findall("point") if not len(p)]
    if not points:
        tags = [tag for tag in parent.iter() if re.fullmatch(r"[xy](\d*|_\w+)", tag.tag)]
        # Numbered tags may come in any order.
        tags.sort(key=lambda tag: (len(tag.tag), tag.tag[1:]) if tag.tag[1:].isdigit() else (0, ""))
        xs, ys = ([tag.text for tag in tags if tag.tag[0] == axis] for axis in "xy")
        points = list(itertools.zip_longest(xs, ys))
    return shapes.outline(points, where) if points else []


def _only(element: Element, tag: str, where: str) -> str | None:
    found = element.findall(tag)
    if len(found) > 1:
        raise DataError(f"{where}: has two of <{tag}>. Give each box its own <object>.")
    return found[0].text if found else None


register_dataset_format("voc", find, read, priority=-10)
