"""YOLO text files, as Ultralytics and Darknet lay them out: one for each image, in fractions."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing import foreign
from coldframe.datasets.parsing.yolo_layout import NAMES_FILES, ROW, Layout, is_config, read_layout
from coldframe.datasets.parsing.yolo_rows import Row, check_box_rows, read_rows
from coldframe.datasets.renamed import RENAMED_NOTE, RenamedFiles, folded
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError

_FILES_SAMPLED = 200


def find(source: Source) -> list[Path]:
    """The config, or else some of the label files."""
    configs = [path for path in source.files(".yaml", ".yml", ".data") if is_config(source, path)]
    if configs or source.is_file:
        return configs
    texts = source.files(".txt")
    sample = texts[:: len(texts) // _FILES_SAMPLED + 1]
    return [path for path in sample if ROW.search(source.head(path, 1024))]


def read(source: Source, paths: list[Path]) -> Dataset:
    layout = read_layout(source, [path for path in paths if is_config(source, path)])
    labelled = list(labelled_images(source, layout))
    has_keypoints = "kpt_shape" in layout.settings
    if not has_keypoints:
        check_box_rows(source, [row for _, rows in labelled for row in rows], layout)
    for image, rows in labelled:
        for row in rows:
            is_polygon = len(row.numbers) > 5 and not has_keypoints
            box = shapes.Shape(around(*row.numbers[:4]))
            shape = shapes.polygon(row.numbers) if is_polygon else box
            image.boxes.append(shape.box(row.name, row.place))
            if len(row.numbers) > 4 and not is_polygon:
                kind = "Keypoints left out" if has_keypoints else "Track ids left out"
                source.note(kind, row.file, row.place)
    names = layout.names or {int(row.name): row.name for _, rows in labelled for row in rows}
    return box_dataset(source, [image for image, _ in labelled], names.items())


def labelled_images(source: Source, layout: Layout) -> Iterator[tuple[LabelledImage, list[Row]]]:
    """Each image, as yet without boxes, and the rows of its label file."""
    if not layout.names:
        source.notes.add(
            "No class names were found, so classes are named by their number. To name them, add "
            "a classes.txt with one name a line."
        )
    label_files = _pair(source, layout)
    for path, split in layout.images:
        file = label_files.get(path)
        if file is None:
            source.note("Images without a label file", path)
        image = LabelledImage([path.name], file or path, [], split, in_fractions=True, path=path)
        # Class names show that the files are meant for YOLO, whatever they look like.
        with contextlib.nullcontext() if layout.names else foreign.explained(source, image.file):
            rows = read_rows(source, file, layout) if file else []
        yield image, rows


def _pair(source: Source, layout: Layout) -> dict[Path, Path]:
    """The label file of each image that has one."""
    listed = (path for root in layout.roots for path in source.files_under(root))
    texts = {folded(str(path)[:-4]): path for path in listed if path.suffix.lower() == ".txt"}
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

    taken = set(pairs.values())
    renamed = RenamedFiles((file.stem, file) for file in texts.values() if file not in taken)
    for image, split in layout.images:
        if image not in pairs and (files := renamed.like(image.stem)):
            pairs[image] = _closest(image, split, files)
            source.notes.count(RENAMED_NOTE, f"{pairs[image].name} = {image.name}")

    owners: dict[Path, Path] = {}
    for image, file in pairs.items():
        if owners.setdefault(file, image) != image:
            raise DataError(f"{file}: could label {owners[file]} or {image}. Rename or remove one.")
    unpaired = (file for file in texts.values() if file not in owners)
    stray = [f for f in unpaired if f.name not in NAMES_FILES and ROW.search(source.head(f))]
    if stray and not pairs:
        raise DataError(
            f"{source.path}: the names of the label files ({some_of([f.name for f in stray])}) do "
            f"not match those of the images ({some_of([i.name for i, _ in layout.images])}). Name "
            "each as its image, or give the right images with --images."
        )
    for file in stray:
        source.note("Label files left out for having no image", file)
    return pairs


def _closest(image: Path, split: str | None, files: list[Path]) -> Path:
    same_folder = [file for file in files if file.parent.name == image.parent.name]
    same_split = [file for file in files if split and split_named(file.parent) == split]
    files = same_folder or same_split or files
    if len(files) > 1:
        raise DataError(f"{image}: its labels could be any of {some_of(files)}. Keep one.")
    return files[0]


register_dataset_format("yolo", find, read, priority=-30)
