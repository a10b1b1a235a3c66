"""What formats with one annotation file for each image share: its name, and its split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.renamed import folded
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_lists, split_named

Listed = dict[str, list[str | None]]
"""The splits of each image, by its stem."""


def image_names(source: Source, path: Path, written: str, key: str) -> list[str]:
    """Renaming a pair of files leaves the old name inside, so the file's own name comes first."""
    if _stem(written) == _stem(path.stem):
        return [written]
    if not written:
        return [path.stem]
    kind = f"{path.suffix[1:].upper()} files whose {key} differs from their own name"
    source.note(f"{kind}, which is tried first", path)
    return [path.stem, written]


def with_splits(
    source: Source, images: Iterable[LabelledImage], *, lists_above: int = 1, lists_in: str = "Main"
) -> list[LabelledImage]:
    """Each image once for each of its splits, by the lists in ImageSets or else by its folder.

    ImageSets is looked for in the `lists_above` folders above that of the annotation file, and
    the lists in its folder `lists_in`.
    """
    by_folder = defaultdict(list)
    for image in images:
        by_folder[image.file.parent].append(image)
    placed = []
    for folder, members in by_folder.items():
        listed = {} if source.is_file else _listed(source, folder.parents[:lists_above], lists_in)
        default = None if listed else split_named(os.path.relpath(folder, source.folder))
        for image in members:
            splits = listed.pop(_stem(image.file.stem), None) or [default]
            placed += [replace(image, split=split) for split in splits]
        for name in listed:
            kind = members[0].file.suffix[1:].upper()
            source.notes.count(f"Images in ImageSets left out for having no {kind} file", name)
    return placed


def _listed(source: Source, roots: Sequence[Path], lists_in: str) -> Listed:
    """An image that is only in trainval.txt trains."""
    lists: dict[str, Path] = {}
    for root in roots:
        for sets in _children(source, root, "ImageSets"):
            for folder in (*_children(source, sets, lists_in), sets):
                for path in source.files_under(folder):
                    # In VOC itself, train_val.txt is about the class "train".
                    if path.parent == folder and re.fullmatch(r"(?i)[a-z]+\.txt", path.name):
                        lists.setdefault(path.stem.lower(), path)
    splits: Listed = defaultdict(list)
    parted = split_lists(lists.keys() - {"trainval"})
    for split, name in parted + split_lists(lists.keys() & {"trainval"}):
        for stem in map(_stem, source.read_text(lists[name]).split("\n")):
            is_placed = name == "trainval" and stem in splits
            if stem and not is_placed and split not in splits[stem]:
                splits[stem].append(split)
    return splits


def _children(source: Source, folder: Path, name: str) -> list[Path]:
    """The folders of this name, in any letter case."""
    source.has(folder / name)  # So that the cache sees it appear.
    try:
        return sorted(p for p in folder.iterdir() if p.name.lower() == name.lower() and p.is_dir())
    except OSError:
        return []


def _stem(name: str) -> str:
    name = folded(re.split(r"[\\/]", name.strip())[-1])
    return os.path.splitext(name)[0] if name.endswith((*IMAGE_SUFFIXES, ".xml")) else name
