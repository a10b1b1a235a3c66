"""The rows of a MOTChallenge file: labels, detections or tracks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from coldframe import files
from coldframe.datasets.parsing import values
from coldframe.errors import DataError

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "flag", "class")


class MotRow(NamedTuple):
    line: int
    frame: int
    """From 1."""
    id: float
    box: tuple[float, float, float, float]
    """Left, top, width and height."""
    flag: float
    """0 in labels that do not count. Results have their score here."""
    class_id: float
    """-1 where the file has no classes."""


def mot_rows(text: str, path: files.PathLike) -> Iterator[MotRow]:
    for line, row in enumerate(text.split("\n"), 1):
        if not row.strip():
            continue
        where, cells = f"{path}:{line}", re.split(r"\s*,\s*|\s+", row.strip().rstrip(","))
        if len(cells) < 6:
            raise DataError(f"{where}: has {len(cells)} columns. Write {', '.join(_COLUMNS)}.")
        # Rows of ten columns are from MOT15, and end in world coordinates rather than a class.
        cells = cells[:7] if len(cells) == 10 else cells
        numbers = [values.number(c, where, name) for name, c in zip(_COLUMNS, cells, strict=False)]
        frame, id, x, y, width, height, flag, class_id = numbers + [1, -1][len(numbers) - 6 :]
        if frame % 1:
            raise DataError(f"{where}: the frame is {frame:g}. Write a whole number.")
        yield MotRow(line, int(frame), id, (x, y, width, height), flag, class_id)


def sequence_settings(text: str) -> dict[str, str]:
    """Those of a seqinfo.ini, by their names in lower case."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}
