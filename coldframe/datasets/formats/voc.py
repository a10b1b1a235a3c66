"""Pascal VOC: one XML file for each image. Coordinates are taken as written, with no shift by 1."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from coldframe.datasets import values
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.image_search import folded
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.datasets.xml_files import line_of, read_xml, root_tag
from coldframe.errors import DataError

_LISTS = ("train", "val", "valid", "validation", "test", "trainval")


def find(source: Source) -> list[Path]:
    return [path for path in source.files(".xml") if root_tag(source, path) == "annotation"]


def read(source: Source, paths: list[Path]) -> Dataset:
    for path in sorted(set(source.files(".xml")).difference(paths)):
        source.notes.count("XML files not read, having no <annotation>", source.relative(path))
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parent].append(_image(source, path))
    images = []
    for folder, members in by_folder.items():
        listed = {} if source.is_file else _listed_splits(source, folder.parent)
        default = None if listed else split_named(os.path.relpath(folder, source.folder))
        for image in members:
            splits = listed.pop(_stem(image.file.stem), None) or [default]
            images += [replace(image, split=split) for split in splits]
        for name in listed:
            source.notes.count("Images in ImageSets left out for having no XML file", name)
    return box_dataset(source, images)


def _image(source: Source, path: Path) -> LabelledImage:
    root = read_xml(source, path)
    written = (root.findtext("filename") or "").strip()
    # Renaming a pair of files leaves the old name inside, so the file's own name comes first.
    names = [written] if _stem(written) == _stem(path.stem) else [path.stem, written]
    if written and len(names) > 1:
        source.notes.count(
            "XML files whose <filename> differs from their own name, which is tried first",
            source.relative(path),
        )
    size = values.declared_size(root.findtext("size/width"), root.findtext("size/height"))
    boxes = [_box(element, path) for element in root.iter("object")]
    return LabelledImage([name for name in names if name], path, boxes, size=size)


def _box(element: Element, path: Path) -> Box:
    """Looks at children only: a <part> has a name and a box of its own."""
    place = f":{line_of(element)}"
    where = f"{path}{place}"

    def only(tag: str) -> str | None:
        found = element.findall(tag)
        if len(found) > 1:
            raise DataError(f"{where}: has two of <{tag}>. Give each box its own <object>.")
        return found[0].text if found else None

    return Box(
        values.text(only("name"), where, "<name>"),
        tuple(
            values.number(only(f"bndbox/{tag}"), where, f"<{tag}> in <bndbox>")
            for tag in ("xmin", "ymin", "xmax", "ymax")
        ),
        place,
        difficult=values.flag(only("difficult"), where, "<difficult>"),
    )


def _listed_splits(source: Source, root: Path) -> dict[str, list[str | None]]:
    """The splits of each image in ImageSets. One that is only in trainval.txt trains."""
    splits: dict[str, list[str | None]] = defaultdict(list)
    for name in _LISTS:
        for folder in ("ImageSets/Main", "ImageSets"):
            if source.has(path := root / folder / f"{name}.txt"):
                for stem in map(_stem, source.read_text(path).split("\n")):
                    is_placed = name == "trainval" and stem in splits
                    if stem and not is_placed and split_named(name) not in splits[stem]:
                        splits[stem].append(split_named(name))
                break
    return splits


def _stem(name: str) -> str:
    name = folded(re.split(r"[\\/]", name.strip())[-1])
    return os.path.splitext(name)[0] if name.endswith((*IMAGE_SUFFIXES, ".xml")) else name


register_dataset_format("voc", find, read, priority=-10)
