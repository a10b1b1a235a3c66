"""The entries of a label map, and the checks that they pass whatever their format."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from coldframe.errors import DataError
from coldframe.records.documents import shown

MAX_ID = 2**63 - 1
CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"


class Entry(NamedTuple):
    id: int
    name: str
    display_name: str
    where: str


def whole_number(value: object) -> int | None:
    """The integer that `7`, `"7"`, `"7.0"` and NumPy's `"7.00e+00"` all stand for, or None."""
    text = str(value).strip()
    if not re.fullmatch(r"[+-]?\d{1,30}(\.\d{0,30})?([eE]\+\d\d?)?", text):
        return None
    number = Decimal(text)
    return int(number) if number == int(number) else None


def entry(id: object, name: object, where: str, display_name: object = None) -> Entry:
    """A checked entry. The display name stands in where there is no name."""
    if id is None:
        raise DataError(f"{where}: the class {shown(name)} has no id. Give it one.")
    number = whole_number(id)
    if number is None or not 0 <= number <= MAX_ID:
        raise DataError(f"{where}: the id is {shown(id)}. Use a whole number from 0 to 2**63 - 1.")
    text, display = _name(name, where), _name(display_name, where)
    if not (text or display):
        raise DataError(f"{where}: the class with id {number} has no name. Give it one.")
    return Entry(number, text or display, display, where)


def _name(value: object, where: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise DataError(f"{where}: a class name is {shown(value)}. Write it as text.")
    name = str(value).strip()
    if re.search("[\0\ud800-\udfff]", name):
        raise DataError(f"{where}: a class name is not readable text. Save the file as UTF-8.")
    return name


def curly_quotes(where: str) -> DataError:
    return DataError(f"{where}: has curly quotes, as word processors write. Use straight ones.")


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """The entries in order of id. An exact repeat is harmless; any other is refused."""
    by_id: dict[int, Entry] = {}
    by_name: dict[str, Entry] = {}
    for new in entries:
        for old in (by_id.setdefault(new.id, new), by_name.setdefault(new.name, new)):
            if (old.id, old.name) != (new.id, new.name):
                raise DataError(
                    f"{new.where}: id {new.id} is {shown(new.name)}, but id {old.id} is "
                    f"{shown(old.name)} at {old.where}. Give each class one id and one name."
                )
    return sorted(by_id.values())
