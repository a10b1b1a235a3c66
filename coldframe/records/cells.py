"""Users' text in a CSV, where a spreadsheet would run what starts like a formula."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")
_NEGATIVE = re.compile(r"-(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def as_text(cell: T) -> T | str:
    """Led by an apostrophe if it needs one."""
    return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell


def as_written(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell) else cell


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """A table for a spreadsheet. Text that is a number stays one."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [cell if _NEGATIVE.fullmatch(str(cell)) else as_text(cell) for cell in row] for row in rows
    )
    return buffer.getvalue()


def _is_formula(cell: str) -> bool:
    return cell.lstrip("'").lstrip().startswith(("=", "+", "-", "@"))
