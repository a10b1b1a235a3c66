"""Label maps as tables and lists: CSV, a file of names, and parsed JSON or YAML."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from coldframe.errors import DataError
from coldframe.records.documents import Scalar, shown
from coldframe.records.label_entries import Entry, entry, whole_number

MAX_LINES = 200_000

_ID_HEADERS = ("id", "classid", "labelid", "categoryid", "index", "idx", "label", "class")
_NAME_HEADERS = ("name", "classname", "labelname", "categoryname", "label", "class", "category")
_WRAPPERS = ("names", "classes", "labels", "categories", "id2label", "label_map", "item")

_Row = tuple[str, list[str]]
"""Where a row is, and its cells."""


def line_entries(text: str, path: str, *, is_table: bool) -> list[Entry]:
    """Rows of id and name, or else one name a line. `is_table` forbids names with separators."""
    if text.count("\n") > MAX_LINES:
        raise DataError(f"{path}: has more than the limit of {MAX_LINES:,} lines for a label map.")
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, line) for n, line in lines if line and not re.match(r"#(\s|$)", line)]
    tables = [_rows(text, path, delimiter) for delimiter in ",;\t|"]
    rows = max(tables, key=_paired)
    if not is_table and not _paired(rows):
        matches = [(n, re.fullmatch(r"(\d+)(?:\s*:\s*|\s+)(\S.*)", line)) for n, line in lines]
        if all(match for _, match in matches):
            return [entry(match[1], match[2], f"{path}:{n}") for n, match in matches if match]
    if _paired(rows) and (is_table or 2 * _paired(rows) >= len(rows)):
        return list(_table_entries(rows))
    if not is_table:
        return [entry(id, name, f"{path}:{n}") for id, (n, name) in enumerate(lines)]
    rows = max(tables, key=lambda rows: sum(len(cells) for _, cells in rows))
    for where, cells in rows:
        if len(cells) > 1:
            raise DataError(f"{where}: has no whole number for an id. Write rows such as 1,cat.")
    if rows and all(whole_number(cells[0]) is not None for _, cells in rows[1:] or rows):
        raise DataError(f"{path}: has ids but no names. Write rows such as 1,cat.")
    if rows and _header(rows[0][1][0]) in _NAME_HEADERS:
        del rows[0]
    return [entry(id, cells[0], where) for id, (where, cells) in enumerate(rows)]


def _rows(text: str, path: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not re.match(r"#\s|sep=", cells[0]):
                rows.append((f"{path}:{reader.line_num}", cells))
    except csv.Error as error:
        raise DataError(f"{path}:{reader.line_num}: {error}. Check the quotes.") from error
    return rows


def _is_paired(cells: list[str]) -> bool:
    return len(cells) > 1 and any(whole_number(cell) is not None for cell in cells)


def _paired(rows: list[_Row]) -> int:
    return sum(_is_paired(cells) for _, cells in rows)


def _header(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _table_entries(rows: list[_Row]) -> Iterator[Entry]:
    start = next(index for index, (_, cells) in enumerate(rows) if _is_paired(cells))
    top, body = rows[:start], rows[start:]
    header = [_header(cell) for cell in top[-1][1]] if top else []
    if top and not any(word in "".join(header) for word in _ID_HEADERS + _NAME_HEADERS):
        # Taking any first row for a header would lose a class whose id is mistyped.
        raise DataError(
            f"{top[-1][0]}: is neither a class nor a header. Write rows such as 1,cat, "
            "under an optional header id,name."
        )
    body = [row for row in body if not top or row[1] != top[-1][1]]
    first = body[0][1]
    numeric = [column for column, cell in enumerate(first) if whole_number(cell) is not None]
    named = [header.index(word) for word in _ID_HEADERS if word in header]
    id_column = next((column for column in named if column in numeric), None)
    if id_column is None:
        # A name may be a number too, so the id is the column that is a number most often.
        id_column = max(
            numeric[:8],
            key=lambda c: sum(whole_number(_cell(cells, c)) is not None for _, cells in body),
        )
    columns = [header.index(word) for word in _NAME_HEADERS if word in header]
    columns += [column for column, cell in enumerate(first) if cell] + [0, 1]
    name_column = next(column for column in columns if column != id_column)
    display_column = header.index("displayname") if "displayname" in header else None
    width = max(len(header), name_column + 1, id_column + 1)
    for where, cells in body:
        if len(cells) > width or any("\n" in cell for cell in cells):
            raise DataError(
                f"{where}: holds more than an id and a name. Quote a name that has a separator "
                "in it, or add a header that names the columns id and name."
            )
        display = None if display_column is None else _cell(cells, display_column)
        yield entry(_cell(cells, id_column), _cell(cells, name_column), where, display)


def _cell(cells: list[str], column: int) -> str | None:
    return cells[column] if column < len(cells) else None


def document_entries(document: Any, path: str) -> list[Entry]:
    """A list of names or of `{id, name}`, or a dict in either direction, perhaps under a key."""

    def where(value: object, number: int) -> str:
        return value.place if isinstance(value, Scalar) else f"{path}, entry {number}"

    def from_dict(id: object, value: dict[str, Any], place: str) -> Entry:
        return entry(value.get("id", id), value.get("name"), place, value.get("display_name"))

    if isinstance(document, dict):
        inner = [document[key] for key in _WRAPPERS if isinstance(document.get(key), dict | list)]
        document = inner[0] if inner else document
    if isinstance(document, list):
        return [
            from_dict(None, value, where(value.get("id"), index + 1))
            if isinstance(value, dict)
            else entry(index, value, where(value, index + 1))
            for index, value in enumerate(document)
        ]
    if not isinstance(document, dict):
        raise DataError(
            f"{path}: holds {shown(document)}. Write a list of names, or a mapping of ids to names."
        )
    numbered = sum(whole_number(key) is not None for key in document)
    name_first = sum(whole_number(value) is not None for value in document.values()) > numbered
    entries = []
    for number, (key, value) in enumerate(document.items(), 1):
        place = where(key, number)
        if isinstance(value, dict):
            entries.append(from_dict(key, {"name": key} | value, place))
        else:
            entries.append(entry(value, key, place) if name_first else entry(key, value, place))
    return entries
