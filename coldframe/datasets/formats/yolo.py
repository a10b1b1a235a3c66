"""YOLO text files, as Ultralytics and Darknet lay them out: one for each image, in fractions."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path

from coldframe.datasets import values
from coldframe.datasets.annotations import Box, LabelledImage, around, enclosing
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.image_search import folded
from coldframe.datasets.notes import some_of
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.datasets.yolo_layout import NAMES_FILES, SPLIT_KEYS, Layout, is_config, read_layout
from coldframe.errors import DataError
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

MAX_LABEL_BYTES = 64 * 2**20

_ROW = re.compile(r"^[ \t]*+\d[\d.eE+]*([ \t]+[\d.,eE+-]+){4}", re.MULTILINE)
_FILES_SAMPLED = 200
_NOT_LABELS = (*NAMES_FILES, *(f"{key}.txt" for key in SPLIT_KEYS))


def find(source: Source) -> list[Path]:
    """The config, or else some of the label files."""
    configs = [path for path in source.files(".yaml", ".yml", ".data") if is_config(source, path)]
    if configs or source.is_file:
        return configs
    texts = source.files(".txt")
    sample = texts[:: len(texts) // _FILES_SAMPLED + 1]
    return [path for path in sample if _ROW.search(source.head(path, 1024))]


def read(source: Source, paths: list[Path]) -> Dataset:
    layout = read_layout(source, [path for path in paths if is_config(source, path)])
    if not layout.names:
        source.notes.add(
            "No class names were found, so classes are named by their number. To name them, add "
            "a classes.txt with one name a line."
        )
    label_files = _pair(source, layout)
    images = []
    for path, split in layout.images:
        file = label_files.get(path)
        if file is None:
            source.notes.count("Images without a label file", source.relative(path))
        boxes = _boxes(source, file, layout) if file else []
        images.append(
            LabelledImage([path.name], file or path, boxes, split, in_fractions=True, path=path)
        )
    names = layout.names or {int(box.name): box.name for image in images for box in image.boxes}
    return box_dataset(source, images, names.items())


def _pair(source: Source, layout: Layout) -> dict[Path, Path]:
    """The label file of each image that has one."""
    listings = (source.files_under(root) for root in layout.roots)
    texts = {
        folded(str(path)[:-4]): path
        for path in itertools.chain(*listings)
        if path.suffix.lower() == ".txt"
    }
    pairs = {}
    for image, _ in layout.images:
        beside = folded(os.path.splitext(image)[0])
        mirrored = f"{os.sep}labels{os.sep}".join(beside.rsplit(f"{os.sep}images{os.sep}", 1))
        if file := texts.get(mirrored) or texts.get(beside):
            pairs[image] = file

    # Labels kept anywhere else go by name, between folders that the custom has not paired.
    paired = {path.parent for pair in pairs.items() for path in pair}
    by_name = defaultdict(list)
    for file in texts.values():
        if file.parent not in paired:
            by_name[folded(file.stem)].append(file)
    for image, split in layout.images:
        if image.parent not in paired and (files := by_name.get(folded(image.stem))):
            pairs[image] = _closest(image, split, files)

    owners: dict[Path, Path] = {}
    for image, file in pairs.items():
        if owners.setdefault(file, image) != image:
            raise DataError(f"{file}: could label {owners[file]} or {image}. Rename or remove one.")
    for file in texts.values():
        if file not in owners and file.name not in _NOT_LABELS and _ROW.search(source.head(file)):
            source.notes.count("Label files left out for having no image", source.relative(file))
    return pairs


def _closest(image: Path, split: str | None, files: list[Path]) -> Path:
    same_folder = [file for file in files if file.parent.name == image.parent.name]
    same_split = [file for file in files if split and split_named(file.parent) == split]
    files = same_folder or same_split or files
    if len(files) > 1:
        raise DataError(f"{image}: its labels could be any of {some_of(files)}. Keep one.")
    return files[0]


def _boxes(source: Source, path: Path, layout: Layout) -> list[Box]:
    boxes = []
    for line, row in enumerate(source.read_text(path, MAX_LABEL_BYTES).split("\n"), 1):
        cells = row.partition("#")[0].split()
        if not cells:
            continue
        where = f"{path}:{line}"
        name = _class_name(cells[0], layout, where)
        # Fractions have no thousands, so a comma can only be a decimal mark.
        numbers = [
            values.number(v, where, "a coordinate", decimal_commas="," in v) for v in cells[1:]
        ]
        if len(numbers) == 4 or (layout.has_keypoints and len(numbers) > 4):
            corners = around(*numbers[:4])
        elif len(numbers) >= 6 and len(numbers) % 2 == 0:
            corners = enclosing(numbers)
        else:
            raise DataError(
                f"{where}: has {len(cells)} values. Write class, x_center, y_center, width and "
                "height, or class and a polygon's points. Keypoints need kpt_shape in data.yaml."
            )
        if len(numbers) > 4:
            kind = (
                "Keypoints left out"
                if layout.has_keypoints
                else "Polygons read as their enclosing box"
            )
            source.notes.count(kind, f"{source.relative(path)}:{line}")
        boxes.append(Box(name, corners, f":{line}"))
    return boxes


def _class_name(cell: str, layout: Layout, where: str) -> str:
    id = whole_number(cell)
    if id is None or id < 0:
        raise DataError(f"{where}: the class is {shown(cell)}. Write its number, counting from 0.")
    if layout.names and id not in layout.names:
        raise DataError(
            f"{where}: class {id} has no name; the names run from {min(layout.names)} to "
            f"{max(layout.names)}. Add the name, or check that classes count from 0."
        )
    return layout.names.get(id, str(id))


register_dataset_format("yolo", find, read, priority=-30)
