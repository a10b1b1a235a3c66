"""Label maps as a StringIntLabelMap, in protobuf's text or binary form.

The text form has a parser of its own because protobuf's keeps no line numbers, and when told to
skip unknown fields it would also skip a misspelt `item`, and with it a class.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf import message, text_encoding

from coldframe.errors import DataError
from coldframe.records.documents import MAX_DEPTH, shown, too_deep
from coldframe.records.label_entries import CURLY_QUOTES, Entry, curly_quotes, entry
from coldframe.records.protos import message_classes

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\#.*|[\w.+-]+|\S""")
_CLOSING = {"{": "}", "<": ">"}


class _Field(NamedTuple):
    key: str
    value: "str | list[_Field]"
    where: str


def text_entries(text: str, path: str) -> Iterator[Entry]:
    for key, fields, where in _Parser(text, path).fields():
        if isinstance(fields, str) or (key != "item" and any(f.key == "id" for f in fields)):
            raise DataError(
                f"{where}: {shown(key)} is outside any item. "
                'Write each class as item { id: 1 name: "cat" }.'
            )
        if key == "item":
            yield _item(fields, where)


def _item(fields: list[_Field], where: str) -> Entry:
    values: dict[str, object] = {}
    for field in fields:
        if field.key == "item" or field.key in values:
            raise DataError(
                f"{field.where}: a second {field.key} in one item. Give each class its own item."
            )
        if field.key in ("id", "name", "display_name"):
            values[field.key] = field.value
    return entry(values.get("id"), values.get("name"), where, values.get("display_name"))


def binary_entries(content: bytes, path: str) -> list[Entry] | None:
    """None if `content` is not a binary label map."""
    item = {"name": "bytes", "id": "int64", "display_name": "bytes"}
    label_map = message_classes({"Item": item, "LabelMap": {"item": "Item[]"}})["LabelMap"]
    try:
        items = label_map.FromString(content).item
        return [
            entry(
                item.id if item.HasField("id") else None,
                item.name.decode(),
                f"{path}, item {number}",
                item.display_name.decode(),
            )
            for number, item in enumerate(items, 1)
        ] or None
    except (message.DecodeError, UnicodeDecodeError):
        return None


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._path = path
        self._tokens = (
            (number, match[0])
            for number, line in enumerate(text.split("\n"), 1)
            for match in _TOKEN.finditer(line)
            if not match[0].startswith("#")
        )
        self._line, self._token = next(self._tokens, (1, ""))

    def fields(self, closing: str = "", depth: int = 0) -> list[_Field]:
        fields = []
        while not self._skip(closing):
            where = self._where()
            key = self._word(f'a field name or "{closing}"' if closing else "item")
            self._skip(":")
            if self._skip("["):
                while not self._skip("]"):
                    where = self._where()
                    fields.append(_Field(key, self._value(depth), where))
                    self._skip(",")
            else:
                fields.append(_Field(key, self._value(depth), where))
            if not self._skip(","):
                self._skip(";")
        return fields

    def _value(self, depth: int) -> str | list[_Field]:
        if self._token in _CLOSING:
            if depth >= MAX_DEPTH:
                raise too_deep(self._where())
            return self.fields(_CLOSING[self._take()], depth + 1)
        where, pieces = self._where(), []
        while len(self._token) > 1 and self._token[0] in "\"'":
            pieces.append(self._take()[1:-1])
        if not pieces:
            return self._word("a value")
        try:
            return str(text_encoding.CUnescape("".join(pieces)).decode())
        except ValueError as error:
            raise DataError(f"{where}: has a bad escape. Write a backslash as \\\\.") from error

    def _word(self, expected: str) -> str:
        if re.match(r"[\w.+-]", self._token):
            return self._take()
        if self._token and self._token in CURLY_QUOTES:
            raise curly_quotes(self._where())
        found = shown(self._token) if self._token else "the end of the file"
        raise DataError(
            f"{self._where()}: expected {expected}, found {found}. Check the quotes and braces."
        )

    def _skip(self, token: str) -> bool:
        found = self._token == token
        if found:
            self._take()
        return found

    def _take(self) -> str:
        token = self._token
        self._line, self._token = next(self._tokens, (self._line, ""))
        return token

    def _where(self) -> str:
        return f"{self._path}:{self._line}"
