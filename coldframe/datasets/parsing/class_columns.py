"""What the columns of a table of whole images' classes mean."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.parsing.csv_columns import (
    CLASS_HEADERS,
    MAX_TITLE_ROWS,
    meanings,
    plain,
    rows,
)
from coldframe.datasets.parsing.values import optional_number

LISTS = ("labels", "tags", "classes", "categories")
_LABELS = (*CLASS_HEADERS, *LISTS, "target", "breed", "diagnosis")
_OF_BOXES = {"xmin", "ymin", "xmax", "ymax", "x", "y", "cx", "cy", "score"}
_OF_SHAPES = re.compile("box|points|polygon|mask|rle$|pixels|segmentation|geometry|annotator")
_ASIDE = {"width", "height", "imagewidth", "imageheight", "id", "index", "unnamed0", ""}


class ClassColumns(NamedTuple):
    delimiter: str
    header: list[str]
    header_line: int
    """0 where there is no header."""
    file: int
    labels: list[int]
    """Those that could hold the class, the likeliest first. None if `flags` do."""
    flags: list[int]
    """One for each class, holding 0 or 1."""
    split: int | None


def find_class_columns(head: str, path: Path, *, is_wanted: bool = False) -> ClassColumns | None:
    """From the start of a file. None unless it gives classes to images, and nothing finer.

    Four further columns of numbers may be a box under unknown names, unless classes are wanted.
    """
    for delimiter in ",;\t|":
        first_rows = list(itertools.islice(rows(head, delimiter, path), MAX_TITLE_ROWS + 3))
        for at, (line, cells) in enumerate(first_rows):
            if len(cells) == 2 and cells[0].lower().endswith(IMAGE_SUFFIXES) and not at:
                return ClassColumns(delimiter, ["file", "label"], 0, 0, [1], [], None)
            header, known = [*map(plain, cells)], meanings(cells)
            named = [header.index(word) for word in ("name", "id") if word in header]
            if len(cells) < 2 or (file := known.get("file", next(iter(named), None))) is None:
                continue
            if known.keys() & _OF_BOXES or any(map(_OF_SHAPES.search, header)):
                return None
            labels = [header.index(word) for word in _LABELS if word in header]
            labels = [column for column in labels if column != file]
            others = set(range(len(cells))) - {file, known.get("split")}
            flags = [] if labels else sorted(c for c in others if header[c] not in _ASIDE)
            body = [row for _, row in first_rows[at + 1 : at + 3] if len(row) == len(cells)]
            are_flags = body and all(re.fullmatch(r"[01](\.0)?", r[c]) for r in body for c in flags)
            rest = others - {*labels, *flags}
            numbers = [c for c in rest if any(optional_number(r[c]) is not None for r in body)]
            if len(numbers) >= 4 and not is_wanted:
                return None
            # A list of ids and names is a label map.
            if (
                (labels and "file" in known)
                or (labels and "name" not in header)
                or (flags and are_flags)
            ):
                return ClassColumns(delimiter, cells, line, file, labels, flags, known.get("split"))
    return None
