"""Finds the images and classes of an annotation file that results speak of.

Names win over ids, because tools renumber. `score` and `task.annotation_file` share these rules.
"""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from coldframe.datasets.renamed import RenamedFiles, folded
from coldframe.errors import DataError, plural
from coldframe.evaluation.coco_json import Id, Truth


class ImagePairing:
    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._by_spelling: defaultdict[tuple[bool, str], set[Id]] = defaultdict(set)
        for id, file_name in truth.file_names.items():
            for spelling in _spellings(file_name):
                self._by_spelling[spelling].add(id)
        self._renumbered: dict[Id, str] = {}
        """Images that were found by name under another id, each with a description."""
        self._renamed: dict[Id, str] = {}
        """Those that were found by id under another name."""

    def find(self, id: Id | None, file_name: str) -> Id | None:
        """The image with this id, unless the file name singles out another."""
        is_listed = id in self._truth.sizes
        # Without a file name, an id that the file lacks is often the name, or its stem.
        name = file_name or ("" if is_listed or not isinstance(id, str) else id)
        for matches in self._matches(name):
            if id in matches:
                return id
            if len(matches) == 1:
                [image] = matches
                if id is not None:
                    self._renumbered[image] = f'"{name}" is {id} and {image}'
                return image
        if id is None or not is_listed:
            return None
        if file_name and (stated := self._truth.file_names[id]):
            self._renamed[id] = f'{id} is "{file_name}" and "{stated}"'
        return id

    def _matches(self, name: str) -> Iterator[set[Id]]:
        """The images that the name fits, ever more loosely."""
        yield from (self._by_spelling.get(spelling, set()) for spelling in _spellings(name))
        if name:
            yield set(self._changed.like(_stem(name)))

    @functools.cached_property
    def _changed(self) -> RenamedFiles[Id]:
        return RenamedFiles((_stem(n), id) for id, n in self._truth.file_names.items() if n)

    def numbered_files(self, ids: Collection[Id]) -> dict[Id, str]:
        """The file that each id stands for, if they are not the truth's ids but its files' numbers.

        Ultralytics writes 7 for 000007.jpg. Only all the ids together tell that from an id of 7.
        """
        by_number = defaultdict(list)
        for file_name in self._truth.file_names.values():
            by_number[_stem(file_name).lstrip("0") or "0"].append(file_name)
        found = {id: by_number[str(id)] for id in ids if isinstance(id, int)}
        if found.keys() <= self._truth.sizes.keys() or any(len(n) != 1 for n in found.values()):
            return {}
        return {id: name for id, [name] in found.items()}

    def renumbered_notes(self) -> list[str]:
        reason = f"by file name, because the ids differ from those of {self._truth.path}"
        return _matched(self._renumbered, reason)

    def renamed_notes(self) -> list[str]:
        notes = _matched(self._renamed, "by id, though the file names differ")
        return [f"{note} Check that both are of the same split." for note in notes]


def _matched(images: Mapping[Id, str], how: str) -> list[str]:
    first = next(iter(images.values()), None)
    return [f"matched {plural(len(images), 'image')} {how}: {first}."] if first else []


def are_matched_by_name(truth: Truth, classes: Collection[tuple[Id | None, str]]) -> bool:
    """Given the results' ids and names. A side without names has its ids in their place."""
    are_known = {name for _, name in classes} <= set(truth.names.values())
    if any(name != str(id) for id, name in classes):
        return are_known or are_named(truth.names)
    # The classes may be digits, which the file numbers from 1.
    theirs = {id: truth.names[key] for id, key in truth.classes.items()}
    are_digits = all(id is not None and theirs.get(id, "").isdigit() for id, _ in classes)
    return are_known and not are_digits


def are_named(names: Mapping[int, str]) -> bool:
    return any(name != str(id) for id, name in names.items())


def class_named(truth: Truth, name: str, own: int | None) -> int | None:
    """The file's class of this name, in any letter case, or None. `own` decides among several."""
    ids = [id for id, other in truth.names.items() if other == name]
    loose = folded(name.strip())
    ids = ids or [id for id, other in truth.names.items() if folded(other.strip()) == loose]
    if len(ids) > 1:  # Roboflow lists an unused parent, which may share a class's name.
        ids = [id for id in ids if id in truth.used_classes] or ids[:1]
    if len(ids) > 1 and own not in ids:
        raise DataError(
            f'{truth.path}: the categories {", ".join(map(str, ids))} are all named "{name}", and '
            "the detections' id is none of them. Give each category its own name."
        )
    return own if own in ids else next(iter(ids), None)


def _spellings(file_name: str) -> Iterator[tuple[bool, str]]:
    """The path with ever fewer of its folders; then again, without extension and letter case."""
    path = file_name.replace("\\", "/")
    for is_exact, text in [(True, path), (False, folded(_without_extension(path)))]:
        parts = text.split("/") if text else []
        yield from ((is_exact, "/".join(parts[first:])) for first in range(len(parts)))


def _without_extension(path: str) -> str:
    stem, extension = posixpath.splitext(path)
    return stem if extension[1:2].isalpha() and len(extension) <= len(".jpeg") else path


def _stem(file_name: str) -> str:
    return _without_extension(file_name.replace("\\", "/")).rpartition("/")[2]
