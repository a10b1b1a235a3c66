"""Writes a ranking as `review.csv`, and its first rows with their pictures as `review.html`."""

import os
from collections.abc import Sequence
from typing import Any

from coldframe import files
from coldframe.drawing import html
from coldframe.engine import outputs
from coldframe.records.cells import csv_text

TABLE, PAGE = "review.csv", "review.html"
PICTURES = 120
_START = ("rank", "file_name")
_MARK = "<!-- coldframe review -->\n"


def check_out(out: str) -> None:
    """Refuses to replace files that no review wrote, or a table that was saved with notes in it."""
    outputs.check_folder(out)
    outputs.check(os.path.join(out, PAGE), _is_page)
    outputs.check(os.path.join(out, TABLE), _is_table)


def write_sheets(
    out: str,
    title: str,
    about: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    figures: Sequence[str],
) -> None:
    """Each row starts with a file name, which `columns` leave out. `figures` are of the first."""
    check_out(out)
    numbered = ([rank, *row] for rank, row in enumerate(rows, 1))
    shown = (
        f"The first {len(figures):,} of {len(rows):,}" if len(figures) < len(rows) else "In order"
    )
    page = html.page(title, about, {shown: html.row(figures)})
    files.write_atomically(os.path.join(out, TABLE), csv_text([[*_START, *columns], *numbered]))
    files.write_atomically(os.path.join(out, PAGE), page + _mark(os.path.join(out, TABLE)))


def _mark(table: str) -> str:
    return f"<!-- {files.sha256(table)} -->\n{_MARK}"


def _is_page(path: str) -> bool:
    return files.read_bytes(path).endswith(_MARK.encode())


def _is_table(path: str) -> bool:
    page = os.path.join(os.path.dirname(path), PAGE)
    return files.exists(page) and files.read_bytes(page).endswith(_mark(path).encode())
