"""The user's files as formats see them. What is read through here tells the cache when to renew."""

import codecs
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from coldframe import files
from coldframe.datasets.notes import Notes
from coldframe.datasets.output import is_converted
from coldframe.errors import DataError
from coldframe.records import documents

MAX_ANNOTATION_BYTES = 2 * 2**30

_CLUTTER = ("__MACOSX", "__pycache__", "node_modules", "site-packages")


class Source:
    """An annotation file or dataset folder, with the options and the notes of one conversion."""

    def __init__(
        self,
        path: Path,
        *,
        images: Path | None = None,
        skip_bad_images: bool = False,
        individuals: str | None = None,
        task: str | None = None,
        ignore: Sequence[str] | None = None,
    ) -> None:
        self.path = Path(os.path.abspath(path))
        self.is_file = not self.path.is_dir()
        self.folder = self.path.parent if self.is_file else self.path
        self.images = Path(os.path.abspath(images)) if images else None
        self.skip_bad_images = skip_bad_images
        self.individuals = individuals
        self.task = task
        """The kind of label that is wanted, of `records.kinds`. None takes what there is."""
        self.ignore = ignore
        """The values of masks that are no class. None tells them from the masks."""
        self.notes = Notes()
        self.signatures: dict[str, str] = {}
        """The state of each file and folder that was consulted, from just before it was read."""
        self._listings: dict[Path, list[Path]] = {}
        self._listed: set[str] = set()

    def files(self, *suffixes: str) -> list[Path]:
        """The source itself, or the files under it, whose lower-case suffix is among these."""
        paths = [self.path] if self.is_file else self.files_under(self.path)
        return [path for path in paths if path.suffix.lower() in suffixes]

    def files_under(self, folder: Path) -> list[Path]:
        """Sorted, and without hidden files, converted data and run directories."""
        if folder not in self._listings:
            names = list(_walk(str(folder), set()))
            self.signatures[str(folder)] = _signature(names)
            self._listed.update(names)
            self._listings[folder] = [Path(name) for name in names]
        return self._listings[folder]

    def has(self, path: Path) -> bool:
        """Whether this file exists. If it appears, goes or changes, the source has changed."""
        name = str(path)
        if name in self._listed:
            return True
        if os.path.isdir(name):
            return False
        self.signatures.setdefault(name, _signature([name]))
        return os.path.isfile(name)

    def head(self, path: Path, size: int = 2**16) -> str:
        """The start of a file, decoded leniently: enough to tell its format."""
        content = files.read_bytes(path, size)
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")

    def read_text(self, path: Path, max_bytes: int = MAX_ANNOTATION_BYTES) -> str:
        self.has(path)
        return documents.read_text(path, max_bytes=max_bytes)

    def read_json(self, path: Path, trim: Callable[[dict[str, Any]], None] | None = None) -> Any:
        return documents.parse_json(self.read_text(path), path, trim)

    def read_bytes(self, path: Path, max_bytes: int = MAX_ANNOTATION_BYTES) -> bytes:
        self.has(path)
        if path.stat().st_size > max_bytes:
            raise DataError(f"{path}: is larger than the limit of {max_bytes:,} bytes.")
        return path.read_bytes()

    def relative(self, path: Path | str) -> str:
        """A path as notes show it: from the source's folder."""
        return str(path).removeprefix(f"{self.folder}{os.sep}")

    def note(self, kind: str, path: Path | str, place: str = "") -> None:
        """Counts one fault of this kind, at a place in a file such as ":12"."""
        self.notes.count(kind, self.relative(path) + place)

    def note_unread(self, kind: str, read: list[Path], *suffixes: str) -> None:
        for path in sorted(set(self.files(*suffixes)).difference(read)):
            self.note(kind, path)


def signature(path: str) -> str:
    """Changes whenever the file at `path`, or any file under it, does."""
    return _signature(list(_walk(path, set())) if os.path.isdir(path) else [path])


def _signature(paths: list[str]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        # The change time shows an edit whose author put the modification time back.
        state = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        digest.update(ascii(state).encode())
    return digest.hexdigest()


def _walk(folder: str, parents: set[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in parents:  # A link that leads back up.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _CLUTTER:
            continue
        if entry.is_file():
            yield entry.path
        elif entry.is_dir() and entry.name != "lost+found" and not _is_ours(Path(entry.path)):
            yield from _walk(entry.path, parents | {real})


def _is_ours(folder: Path) -> bool:
    is_run = os.path.exists(folder / "params.yaml")
    return is_run or is_converted(folder) or folder == files.cache_dir()
