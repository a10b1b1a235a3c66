"""A folder of images for each class, above or below folders of splits, or without any."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.class_records import class_dataset, label
from coldframe.datasets.image_search import images_under, is_image_folder
from coldframe.datasets.parsing.foreign import foreign_error
from coldframe.datasets.registry import LAST_RESORT
from coldframe.datasets.splits import split_called, split_worded

_Below = list[tuple[Path, tuple[str, ...]]]
"""Images, each with the folders that lead from here down to it."""
_Placed = tuple[Path, str | None, str | None]
"""An image, its split and its class."""
_SIDECARS = (".json", ".xml", ".txt")


def find(source: Source) -> list[Path]:
    """Unless classes are asked for, none where the folder seems to hold other labels."""
    if source.is_file:
        return []
    found = {path: name for path, _, name in _placed(source) if name}
    names = set(found.values())
    if len(names) < 2:
        return []
    if source.task != "classes":
        has_sidecars = len(source.files(*_SIDECARS)) >= max(len(found) / 2, 3)
        is_layout = any(is_image_folder(name) for name in names if not split_worded(name))
        if has_sidecars or is_layout or foreign_error(source):
            return []
    return list(found)


def read(source: Source, paths: list[Path]) -> Dataset:
    images = []
    for path, split, name in _placed(source):
        if name:
            # macOS spells an accent apart from its letter.
            labels = [label(unicodedata.normalize("NFC", name.strip()))]
            images.append(LabelledImage([path.name], path, labels, split, path=path))
        else:
            source.note("Images left out for being in no class's folder", path)
    filled = {folder for image in images for folder in image.file.parents}
    for home in {next(p for p in i.file.parents if _names(p, i)).parent for i in images}:
        for folder in sorted(set(home.iterdir()) - filled):
            if folder.is_dir() and not folder.name.startswith((".", "__")):
                source.note("Folders without images, which give no class", folder)
    return class_dataset(source, images)


def _names(folder: Path, image: LabelledImage) -> bool:
    return unicodedata.normalize("NFC", folder.name.strip()) == image.boxes[0].name


def _placed(source: Source) -> list[_Placed]:
    start = len(source.folder.parts)
    paths = images_under(source, source.folder)
    return list(_sorted_out([(path, path.parts[start:-1]) for path in paths], None))


def _sorted_out(images: _Below, split: str | None) -> Iterator[_Placed]:
    """Goes down through wrappers and splits, to the level whose folders are classes."""
    folders: dict[str, _Below] = {}
    for path, parts in images:
        if parts:
            folders.setdefault(parts[0], []).append((path, parts[1:]))
        else:
            yield path, split, None
    # "train" beside "bus" and "car" is a class, as it holds no folders.
    deep = {name for name, below in folders.items() if any(parts for _, parts in below)}
    are_splits = any(map(split_worded, deep)) or all(map(split_called, folders))
    for name, below in folders.items():
        if are_splits and not (split_worded(name) or split_called(name)):
            yield from ((path, None, None) for path, _ in below)
        elif are_splits:
            yield from _sorted_out(below, split_called(name) or split_worded(name))
        elif len(folders) == 1 and (deep or is_image_folder(name)):
            yield from _sorted_out(below, split)
        else:
            for path, parts in below:
                yield path, split or (split_called(parts[0]) if parts else None), name


register_dataset_format("class_folders", find, read, priority=LAST_RESORT, task="classes")
