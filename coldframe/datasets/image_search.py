"""Finds the file that an annotation means, though its path was written on another machine."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.notes import some_of
from coldframe.datasets.renamed import RENAMED_NOTE, RenamedFiles, folded, without_prefix
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_called, split_named, split_worded
from coldframe.errors import DataError

_IMAGE_FOLDER = re.compile(r"images?|imgs?|jpegimages|photos|pictures|frames", re.I)
# VOC keeps masks under the names of their images.
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


def images_under(source: Source, folder: Path) -> list[Path]:
    images = (path for path in source.files_under(folder) if path.suffix.lower() in IMAGE_SUFFIXES)
    return [path for path in images if path.parts[-2] not in _MASK_FOLDERS]


def image_roots(source: Source) -> Iterator[list[Path]]:
    """Where to look, in turn: `--images`, or else the source's folder and image folders near it."""
    yield [source.images or source.folder]
    for parent in () if source.images else source.folder.parents[:2]:
        try:
            near = sorted(path for path in parent.iterdir() if is_image_folder(path.name))
        except OSError:
            return
        if near := [path for path in near if path.is_dir()]:
            yield near


def is_image_folder(name: str) -> bool:
    is_split = split_worded(name) and split_called(name.rstrip("0123456789"))
    return bool(is_split or _IMAGE_FOLDER.fullmatch(name))


def locate(source: Source, wanted: Sequence[LabelledImage]) -> None:
    """Sets each `path`. A missing image is refused, or keeps None if bad images are skipped."""
    searched = _search(source, [one for one in wanted if one.folder is None])
    index_of = functools.cache(lambda folder: _Index(source, [folder]))
    for one in wanted:
        one.path = index_of(one.folder).find(one) if one.folder else one.path
    missing = [one for one in wanted if one.path is None]
    has_some = len(missing) < len(wanted)
    if missing and not (source.skip_bad_images and has_some):
        raise DataError(
            f"{missing[0].file}: {len(missing):,} of {len(wanted):,} images are not under "
            f"{missing[0].folder or some_of(searched)}: "
            f"{some_of([one.names[0] for one in missing])}. "
            "Give their folder with --images"
            + (", or leave them out with --skip_bad_images." if has_some else ".")
        )
    for one in missing:
        source.notes.count("Missing images left out, with their labels", one.names[0])


def _search(source: Source, wanted: Sequence[LabelledImage]) -> list[Path]:
    """Sets the paths that it finds, and gives the folders that it looked in."""
    for one in wanted:
        one.path = _as_written(source, one, absolute=False)
    searched = [source.images or source.folder]
    for roots in () if all(one.path for one in wanted) else image_roots(source):
        index = _Index(source, roots)
        for one in wanted:
            one.path = one.path or index.find(one)
        if any(one.path for one in wanted):
            if roots != searched:
                source.notes.add(f"The images were found outside the source: {some_of(roots)}.")
            searched = roots
            break
    for one in wanted:
        one.path = one.path or _as_written(source, one, absolute=True)
    return searched


def _as_written(source: Source, wanted: LabelledImage, *, absolute: bool) -> Path | None:
    """The file at the very path written, from the annotation's folder or from `--images`."""
    name = wanted.names[0].replace("\\", "/")
    if os.path.isabs(name) != absolute or (absolute and source.images):
        return None
    path = os.path.normpath(os.path.join(source.images or wanted.file.parent, name))
    return Path(path) if os.path.isfile(path) and source.has(Path(path)) else None


class _Index:
    """Images by every tail of their path, without the extension and whatever the letter case."""

    def __init__(self, source: Source, roots: list[Path]) -> None:
        self._notes = source.notes
        self._by_tail: dict[str, list[Path]] = defaultdict(list)
        self._depth = 1
        self._paths: list[Path] = []
        for root in filter(Path.is_dir, roots):
            start = max(len(root.parts) - 1, 1)
            for path in images_under(source, root):
                self._paths.append(path)
                parts = [folded(part) for part in (*path.parts[start:-1], path.stem)]
                self._depth = max(self._depth, len(parts))
                for first in range(len(parts)):
                    self._by_tail["/".join(parts[first:])].append(path)

    def find(self, wanted: LabelledImage) -> Path | None:
        for name in wanted.names:
            bare = _without_query(name)
            for spelling in (name, bare, unquote(bare), without_prefix(unquote(bare))):
                if path := self._match(spelling, wanted):
                    return path if spelling in (name, bare) else self._noted(name, path)
        for name in wanted.names:
            _, stem, suffix = _parted(_without_query(name))
            if paths := self._renamed.like(stem):
                return self._noted(name, _best(paths, stem + suffix, wanted))
        return None

    @functools.cached_property
    def _renamed(self) -> RenamedFiles[Path]:
        return RenamedFiles((path.stem, path) for path in self._paths)

    def _noted(self, name: str, path: Path) -> Path:
        self._notes.count(RENAMED_NOTE, f"{name} = {path.name}")
        return path

    def _match(self, name: str, wanted: LabelledImage) -> Path | None:
        folders, stem, suffix = _parted(name)
        for first in range(max(len(folders) + 1 - self._depth, 0), len(folders) + 1):
            if paths := self._by_tail.get(folded("/".join((*folders[first:], stem)))):
                path = _best(paths, stem + suffix, wanted)
                if suffix and path.suffix.lower() != suffix.lower():
                    self._notes.count("Images found under another extension", path.name)
                return path
        return None


def _parted(name: str) -> tuple[list[str], str, str]:
    """The folders, the stem, and the suffix if it is an image's."""
    *folders, last = re.split(r"[\\/]+", name)
    stem, suffix = os.path.splitext(last)
    return (folders, stem, suffix) if suffix.lower() in IMAGE_SUFFIXES else (folders, last, "")


def _without_query(url: str) -> str:
    """Label Studio writes URLs, in which "?d=" leads the path of a local file."""
    return url.rpartition("?d=")[2].partition("?")[0]


def _best(paths: list[Path], name: str, wanted: LabelledImage) -> Path:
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
