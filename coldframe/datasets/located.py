"""Finds the file of each labelled image, and checks that no two were given the same one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.image_search import locate
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.renamed import folded
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError

_Located = list[tuple[LabelledImage, Path]]


class Located(NamedTuple):
    labels: LabelledImage
    path: Path
    name: str
    """Its path from the folder that holds all the images."""
    source_id: str


def located_images(source: Source, images: Sequence[LabelledImage]) -> list[Located]:
    """Where the annotations name no split, the folders of the images may."""
    locate(source, [image for image in images if image.path is None])
    located = [(image, image.path) for image in images if image.path]
    _check_repeats(source, located)
    _check_borrowing(source, located)
    _note_unlabelled_files(source, located)
    root = os.path.commonpath({os.path.dirname(path) for _, path in located})
    names = [str(path)[len(root) :].lstrip(os.sep).replace(os.sep, "/") for _, path in located]
    if not any(image.split for image in images):
        by_folder = {folder: split_named(folder) for folder in set(map(os.path.dirname, names))}
        # A folder named "train" beside "bus" and "car" is no split.
        if all(by_folder.values()):
            for (image, _), name in zip(located, names, strict=True):
                image.split = by_folder[os.path.dirname(name)]
    return [
        # Model Garden's evaluation needs source ids that are numbers.
        Located(image, path, name, image.source_id or str(number))
        for number, ((image, path), name) in enumerate(zip(located, names, strict=True), 1)
    ]


def _check_repeats(source: Source, located: _Located) -> None:
    """Two entries for one file often mean that one of them was matched with the wrong image."""
    seen: dict[tuple[str | None, Path], LabelledImage] = {}
    in_file: dict[tuple[Path, Path], LabelledImage] = {}
    for image, path in located:
        first = in_file.setdefault((image.file, path), image)
        if folded(first.names[0]) != folded(image.names[0]):
            raise DataError(
                f'{image.file}: "{first.names[0]}" and "{image.names[0]}" both lead to {path}. '
                "Restore the missing image, or spell its name one way."
            )
        first = seen.setdefault((image.split, path), image)
        if first is image:
            continue
        if first.file != image.file:
            raise DataError(
                f"{image.file}: labels {path}, and so does {first.file}. Convert one set of "
                "annotations at a time, or remove the copy."
            )
        source.notes.count("Images listed twice, and written twice", image.names[0])


def _check_borrowing(source: Source, located: _Located) -> None:
    """When valid/1.jpg is missing, a search finds train/1.jpg, which is another picture."""
    owners = {
        path: image.file
        for image, path in located
        if image.split and str(path).startswith(os.path.dirname(image.file) + os.sep)
    }
    folders = ((os.path.dirname(path), os.path.dirname(image.file)) for image, path in located)
    homes = {folder for folder, own in folders if folder == own}
    for image, path in located:
        if str(path).startswith(os.path.dirname(image.file) + os.sep):
            continue
        if (owner := owners.get(path, image.file)) != image.file:
            raise DataError(
                f'{image.file}: "{image.names[0]}" leads only to {path}, which belongs to {owner}. '
                "Restore the missing image, or remove it from the annotations."
            )
        if os.path.dirname(path) in homes:
            kind = "Images found only beside other annotations, where they may be other pictures"
            source.notes.count(kind, f"{source.relative(image.file)} = {source.relative(path)}")


def _note_unlabelled_files(source: Source, located: _Located) -> None:
    used = {str(path) for _, path in located}
    for folder in sorted(set(map(os.path.dirname, used))):
        for name in sorted(os.listdir(folder)):
            is_image = name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")
            if is_image and os.path.join(folder, name) not in used:
                source.notes.count("Images left out because no annotation lists them", name)
