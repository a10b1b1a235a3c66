"""Users' text in a CSV, where a spreadsheet would run what starts like a formula."""

from typing import TypeVar

T = TypeVar("T")


def as_text(cell: T) -> T | str:
    """Led by an apostrophe if it needs one."""
    return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell


def as_written(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell) else cell


def _is_formula(cell: str) -> bool:
    return cell.lstrip("'").lstrip().startswith(("=", "+", "-", "@"))
