"""Finds the file that an annotation means, though its path was written on another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.notes import some_of
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError

_IMAGE_FOLDER = re.compile(
    r"images?|imgs?|jpegimages|photos|pictures|frames|(train|val|valid|validation|test)\d*", re.I
)
# VOC keeps masks under the names of their images.
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


class Wanted(NamedTuple):
    names: Sequence[str]
    """What the annotation calls the image, the most trusted name first."""
    file: Path
    """The annotation file."""
    split: str | None = None


def images_under(source: Source, folder: Path) -> list[Path]:
    return [
        path
        for path in source.files_under(folder)
        if path.suffix.lower() in IMAGE_SUFFIXES and path.parts[-2] not in _MASK_FOLDERS
    ]


def image_roots(source: Source) -> Iterator[list[Path]]:
    """Where to look, in turn: `--images`, or else the source's folder and image folders near it."""
    yield [source.images or source.folder]
    for parent in () if source.images else source.folder.parents[:2]:
        try:
            near = sorted(path for path in parent.iterdir() if _IMAGE_FOLDER.fullmatch(path.name))
        except OSError:
            return
        if near := [path for path in near if path.is_dir()]:
            yield near


def locate(source: Source, wanted: Sequence[Wanted]) -> list[Path | None]:
    """The file of each image. A missing one is refused, or None if bad images are skipped."""
    found = [_as_written(source, one, absolute=False) for one in wanted]
    searched = [source.images or source.folder]
    if not all(found):
        for roots in image_roots(source):
            index = _Index(source, roots)
            found = [path or index.find(one) for path, one in zip(found, wanted, strict=True)]
            if any(found):
                if roots != searched:
                    source.notes.add(f"The images were found outside the source: {some_of(roots)}.")
                searched = roots
                break
        found = [
            path or _as_written(source, one, absolute=True)
            for path, one in zip(found, wanted, strict=True)
        ]
    missing = [one for path, one in zip(found, wanted, strict=True) if path is None]
    if missing and not (source.skip_bad_images and any(found)):
        raise DataError(
            f"{missing[0].file}: {len(missing):,} of {len(wanted):,} images are not under "
            f"{some_of(searched)}: {some_of([one.names[0] for one in missing])}. "
            "Give their folder with --images"
            + (", or leave them out with --skip_bad_images." if any(found) else ".")
        )
    for one in missing:
        source.notes.count("Missing images left out, with their labels", one.names[0])
    return found


def _as_written(source: Source, wanted: Wanted, *, absolute: bool) -> Path | None:
    """The file at the very path written, from the annotation's folder or from `--images`."""
    name = wanted.names[0].replace("\\", "/")
    if os.path.isabs(name) != absolute or (absolute and source.images):
        return None
    path = os.path.normpath(os.path.join(source.images or wanted.file.parent, name))
    if os.path.isfile(path) and source.has(Path(path)):
        return Path(path)
    return None


class _Index:
    """Images by every tail of their path, without the extension and whatever the letter case."""

    def __init__(self, source: Source, roots: list[Path]) -> None:
        self._notes = source.notes
        self._by_tail: dict[str, list[Path]] = defaultdict(list)
        self._depth = 1
        for root in roots:
            start = max(len(root.parts) - 1, 1)
            for path in images_under(source, root):
                parts = [folded(part) for part in (*path.parts[start:-1], path.stem)]
                self._depth = max(self._depth, len(parts))
                for first in range(len(parts)):
                    self._by_tail["/".join(parts[first:])].append(path)

    def find(self, wanted: Wanted) -> Path | None:
        for name in wanted.names:
            for spelling in _spellings(name):
                if path := self._match(spelling, wanted):
                    return path
        return None

    def _match(self, name: str, wanted: Wanted) -> Path | None:
        *folders, last = re.split(r"[\\/]+", name)[-self._depth :]
        stem, suffix = os.path.splitext(last)
        if suffix.lower() not in IMAGE_SUFFIXES:
            stem, suffix = last, ""
        for first in range(len(folders) + 1):
            if paths := self._by_tail.get(folded("/".join((*folders[first:], stem)))):
                path = _best(paths, stem + suffix, wanted)
                if suffix and path.suffix.lower() != suffix.lower():
                    self._notes.count("Images found under another extension", path.name)
                return path
        return None


def folded(name: str) -> str:
    """One form for names that differ in case, or in how macOS and Linux store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _spellings(name: str) -> Iterator[str]:
    yield name
    # Label Studio writes URLs, and puts eight hex digits before the name of an upload.
    name = unquote(name.rpartition("?d=")[2].partition("?")[0])
    yield name
    yield re.sub(r"(^|/)[0-9a-f]{8}(-|__)(?=[^/]+$)", r"\1", name)


def _best(paths: list[Path], name: str, wanted: Wanted) -> Path:
    def fit(path: Path) -> tuple[bool, int, bool, bool]:
        return (
            wanted.split is not None and split_named(path.parent) == wanted.split,
            len(set(path.parents).intersection(wanted.file.parents)),
            folded(path.name) == folded(name),
            name in (path.name, path.stem),
        )

    if len(paths) > 1:
        best = max(map(fit, paths))
        paths = [path for path in paths if fit(path) == best]
    if len(paths) > 1:
        raise DataError(
            f'{wanted.file}: the image "{wanted.names[0]}" could be any of {some_of(paths)}. '
            "Give the right folder with --images, or write more of the path."
        )
    return paths[0]
