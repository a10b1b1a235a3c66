"""What a writer is given, and the family that it joins."""

import contextlib
import csv
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

from coldframe.errors import DataError
from coldframe.inference.frames import Frame
from coldframe.records.cells import as_text
from coldframe.registry import Code, Registry

writers: Registry[Code] = Registry("writer", built_in="coldframe.inference.writers")


class ModelFacts(NamedTuple):
    name: str
    classes: dict[int, str]
    skeleton: dict[str, Any] | None
    """As a keypoint run's `task.skeleton`."""
    has_several: bool
    """Whether an image may hold several objects."""
    contract: Mapping[str, Any] = {}
    """What the model's outputs mean, as in the description of an export."""


class Found(NamedTuple):
    """The confident results of one image."""

    file_name: str
    width: int
    height: int
    objects: list[dict[str, Any]]
    """As the entries of `predictions.json`. Each object has a `bbox`."""
    frame: Frame | None

    def shares(self, entry: dict[str, Any]) -> list[float]:
        """An object's left, top, width and height, as shares of the image."""
        sides = [self.width, self.height] * 2
        return [pixels / side for pixels, side in zip(entry["bbox"], sides, strict=True)]


class Writer:
    """Fills an empty folder. `close` is called whatever happens, and must leave valid files."""

    takes: ClassVar[tuple[str, ...]] = ("boxes",)
    """The model must give one of these."""
    needs_video: ClassVar[bool] = False
    """Whether every image must be a frame, so that a folder counts as a video."""
    needs_images: ClassVar[bool] = True
    """Whether the frames of a video file must be saved as images."""

    def __init__(self, folder: Path, model: ModelFacts) -> None:
        self.folder, self.model = folder, model
        self._streams = contextlib.ExitStack()
        self.start()

    def start(self) -> None:
        """Before the first image."""

    def add(self, found: Found) -> None:
        """A DataError is reported, and the other images are still written."""
        raise NotImplementedError

    def fail(self, file_name: str) -> None:
        """After the last image, for each input that could not be read."""

    def finish(self) -> None:
        """At the end, before the files are closed."""

    def close(self) -> None:
        with self._streams:
            self.finish()

    def open(self, name: str | None = None) -> IO[str]:
        """A text file in the folder, or a temporary one. It is closed at the end."""
        options: Any = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
        if name is None:
            return self._streams.enter_context(
                tempfile.TemporaryFile("w+", dir=self.folder, **options)
            )
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._streams.enter_context(open(self.folder / name, "w", **options))

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode(errors="backslashreplace"))

    def beside(self, file_name: str, folder: str, suffix: str) -> str:
        """The name of an image's own label file, which no earlier image may have taken."""
        parts = [part for part in os.path.splitext(file_name)[0].split("/") if part.strip(".")]
        if (self.folder / (name := "/".join([folder, *parts]) + suffix)).exists():
            raise DataError(f"{file_name}: would share {name} with another image. Rename one.")
        return name


def register_writer(name: str, writer: Code) -> None:
    """Adds `--write=name`. `writer` is a subclass of `Writer`."""
    writers.add(name, writer)


class JsonList:
    """Writes the items of a list, one a line. The brackets are the caller's."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream, self.count = stream, 0

    def add(self, item: Any) -> None:
        self.add_text(json.dumps(item))

    def add_text(self, text: str) -> None:
        self.stream.write(f"{',' * bool(self.count)}\n{text}")
        self.count += 1

    def copy_to(self, stream: IO[str]) -> None:
        self.stream.seek(0)
        shutil.copyfileobj(self.stream, stream)


def csv_rows(stream: IO[str]) -> Callable[[Iterable[Any]], None]:
    """A function that writes one row."""
    writer = csv.writer(stream, lineterminator="\n")
    return lambda row: writer.writerow(as_text(one_line(c) if type(c) is str else c) for c in row)


def one_line(text: str) -> str:
    """Without line ends, and without the other characters that XML cannot hold."""
    return re.sub("[\0-\x08\n-\x1f\x85\u2028\u2029\ufffe\uffff]", " ", text)


def corners(entry: dict[str, Any]) -> list[float]:
    """xmin, ymin, xmax, ymax."""
    x, y, width, height = entry["bbox"]
    return [round(value, 2) for value in (x, y, x + width, y + height)]
