"""COCO Camera Traps JSON: COCO whose images have a location, a sequence and a time."""

import mmap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.clips.dataset import LabelledFrame, clip_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.formats import coco
from coldframe.datasets.parsing import values
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.shapes import Shape
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError
from coldframe.records.documents import parse_json
from coldframe.records.label_entries import whole_number
from coldframe.records.times import capture_time

EMPTY = ("empty", "blank")
"""Names of the category that says a frame holds no animal."""


def find(source: Source) -> list[Path]:
    return [path for path in coco.find(source) if _has_sequences(source, path)]


def _has_sequences(source: Source, path: Path) -> bool:
    head = source.head(path)
    if '"seq_id"' in head or ('"location"' in head and '"datetime"' in head):
        return True
    if not head:
        return False
    # The images may be listed after all the annotations.
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"seq_id"') >= 0


def read(source: Source, paths: list[Path]) -> Dataset:
    frames: list[LabelledFrame] = []
    categories: list[tuple[int | None, str]] = []
    for path in paths:
        document = parse_json(source.read_text(path), path, coco.pack_masks)
        names = coco.category_names(document, path)
        images = coco.images_by_id(document, path, split_named(source.relative(path)))
        annotated = _add_boxes(document, path, images, names, source)
        ordered = sorted(_frames(document, path, images, annotated, source), key=lambda f: f[0])
        frames += [frame for _, frame in ordered]
        categories += [(whole_number(id), n) for id, n in names.items() if n.lower() not in EMPTY]
    return clip_dataset(source, frames, categories)


def _add_boxes(
    document: Any,
    path: Path,
    images: Mapping[str, LabelledImage],
    names: Mapping[str, str],
    source: Source,
) -> set[str]:
    """Gives the ids of the images that are annotated: with boxes, or as empty."""
    empty: set[str] = set()
    unboxed: defaultdict[str, set[str]] = defaultdict(set)
    for index, entry in coco.entries(document, "annotations", path):
        place = f", annotations[{index}]"
        where, short = f"{path}{place}", source.relative(path) + place
        id = coco.id_of(entry, "image_id", where)
        if id not in images:
            source.notes.count("Annotations left out for naming no listed image", short)
            continue
        name, shape = names[coco.category_of(entry, names, where)], _shape(entry, images[id], where)
        if name.lower() in EMPTY:
            empty.add(id)
            if shape:
                source.notes.count(f'Boxes left out for being labelled "{name}"', short)
        elif shape:
            box = coco.box_of(entry, shape, name, str(path), place)
            images[id].boxes.append(box._replace(area=None))
        else:
            unboxed[id].add(name)

    annotated = set()
    for id, image in images.items():
        if unboxed.get(id, set()) - {box.name for box in image.boxes}:
            # Taken as annotated, such a frame would teach that the animal is background.
            kind = "Images kept as unannotated frames, since a class in them has no box"
            source.notes.count(kind, image.names[0])
        elif image.boxes or id in empty:
            annotated.add(id)
        else:
            source.notes.count("Images without annotations, kept as unannotated", image.names[0])
    return annotated


def _shape(entry: dict[str, Any], image: LabelledImage, where: str) -> Shape | None:
    if entry.get("bbox") or not entry.get("bbox_relative"):
        return coco.shape_of(entry, where)
    if image.size is None:
        raise DataError(f"{where}: has bbox_relative, but its image has no size. Write it.")
    fractions = coco.shape_of({"bbox": entry["bbox_relative"]}, where)
    return fractions.scaled(*image.size) if fractions else None


def _frames(
    document: Any,
    path: Path,
    images: Mapping[str, LabelledImage],
    annotated: set[str],
    source: Source,
) -> Iterator[tuple[tuple[float, datetime], LabelledFrame]]:
    """Each image once, with what orders it within its sequence."""
    waiting, note = dict(images), source.notes.count
    for index, entry in coco.entries(document, "images", path):
        where = f"{path}, images[{index}]"
        id = coco.id_of(entry, "id", where)
        if (image := waiting.pop(id, None)) is None:
            continue
        name = image.names[0]
        if values.flag(entry.get("corrupt"), where, "corrupt"):
            note("Images marked as corrupt and left out, with their labels", name)
            continue
        sequence = _optional_id(entry, "seq_id", where)
        if sequence is None:
            note("Images without seq_id, each written as a sequence of its own", name)
        location = _optional_id(entry, "location", where)
        if location is None:
            note("Images without a location, whose sequence stands in for it", name)
        time = capture_time(str(entry.get("datetime") or entry.get("date_captured")))
        if time is None:
            note("Images without a time such as 2024-05-31 17:45:00, so in any time window", name)
        number = values.number(entry.get("frame_num") or 0, where, "frame_num")
        sequence = sequence or name
        frame = LabelledFrame(image, location or sequence, sequence, id in annotated, time)
        yield (number, time or datetime.min), frame


def _optional_id(entry: dict[str, Any], key: str, where: str) -> str | None:
    return None if entry.get(key) in (None, "") else coco.id_of(entry, key, where)


register_dataset_format("camera_traps", find, read, priority=10)
