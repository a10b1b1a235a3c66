"""COCO Camera Traps JSON: COCO whose images have a location, a sequence and a time."""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.clips.dataset import LabelledFrame, clip_dataset
from coldframe.datasets.formats import coco
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.json_files import Json
from coldframe.datasets.shapes import Shape
from coldframe.datasets.source import MAX_ANNOTATION_BYTES
from coldframe.errors import DataError
from coldframe.records.label_entries import whole_number
from coldframe.records.times import capture_time

EMPTY = ("empty", "blank")
"""Names of the category that says a frame holds no animal."""

_Order = tuple[float, datetime]


def find(source: Source) -> list[Path]:
    return [path for path in coco.find(source) if _has_sequences(source, path)]


def _has_sequences(source: Source, path: Path) -> bool:
    head = source.head(path)
    if '"seq_id"' in head or ('"location"' in head and '"datetime"' in head):
        return True
    if not head or path.stat().st_size > MAX_ANNOTATION_BYTES:
        return False
    # The images may be listed after all the annotations.
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"seq_id"') >= 0


def read(source: Source, paths: list[Path]) -> Dataset:
    frames: list[LabelledFrame] = []
    categories: list[tuple[int | None, str]] = []
    for path in paths:
        file = coco.CocoFile(source, path)
        ordered = sorted(_frames(file, _add_boxes(file)), key=lambda f: f[0])
        frames += [frame for _, frame in ordered]
        categories += [(whole_number(id), name) for id, name in file.names.items()]
    return clip_dataset(source, frames, [c for c in categories if c[1].lower() not in EMPTY])


def _add_boxes(file: coco.CocoFile) -> set[str]:
    """Gives the ids of the images that are annotated: with boxes, or as empty."""
    source, empty, unboxed = file.source, set(), defaultdict(set)
    for entry, where, image, category in file.annotations():
        name, shape = file.names[category], _shape(entry, image, where)
        if name.lower() in EMPTY:
            empty.add(image.source_id)
            if shape:
                source.note(f'Boxes left out for being labelled "{name}"', where)
        elif shape:
            image.boxes.append(file.box(entry, where, shape, name)._replace(area=None))
        else:
            unboxed[image.source_id].add(name)

    annotated = set()
    for id, image in file.images.items():
        if unboxed.get(id, set()) - {box.name for box in image.boxes}:
            # Taken as annotated, such a frame would teach that the animal is background.
            kind = "Images kept as unannotated frames, since a class in them has no box"
            source.notes.count(kind, image.names[0])
        elif image.boxes or id in empty:
            annotated.add(id)
        else:
            source.notes.count("Images without annotations, kept as unannotated", image.names[0])
    return annotated


def _shape(entry: Json, image: LabelledImage, where: str) -> Shape | None:
    if entry.get("bbox") or not entry.get("bbox_relative"):
        return coco.shape_of(entry, where)
    if image.size is None:
        raise DataError(f"{where}: has bbox_relative, but its image has no size. Write it.")
    fractions = coco.shape_of({"bbox": entry["bbox_relative"]}, where)
    return fractions.scaled(*image.size) if fractions else None


def _frames(file: coco.CocoFile, annotated: set[str]) -> Iterator[tuple[_Order, LabelledFrame]]:
    """Each image once, with what orders it within its sequence."""
    waiting, note = dict(file.images), file.source.notes.count
    for entry, where in file.entries("images"):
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


def _optional_id(entry: Json, key: str, where: str) -> str | None:
    return None if entry.get(key) in (None, "") else coco.id_of(entry, key, where)


register_dataset_format("camera_traps", find, read, priority=10)
