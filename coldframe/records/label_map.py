"""Label maps: files that pair class ids with names.

    read_label_map("labels.pbtxt")  # {1: "cat", 2: "dog"}

Protobuf text and binary, CSV, JSON, YAML and files of names are read. Where a file gives no ids,
its names are numbered from 0, as YOLO numbers them.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping

from coldframe import files
from coldframe.errors import DataError
from coldframe.records import label_protos, label_tables
from coldframe.records.documents import parse_json, parse_yaml, read_text
from coldframe.records.label_entries import CURLY_QUOTES, Entry, curly_quotes, distinct

__all__ = ["format_label_map", "read_label_aliases", "read_label_map"]

MAX_BYTES = 16 * 2**20

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def read_label_map(path: files.PathLike, *, use_display_name: bool = False) -> dict[int, str]:
    """Names by source id, in order of id. No two classes get the same name."""
    entries = _read_entries(os.fspath(path))
    if not use_display_name:
        return {entry.id: entry.name for entry in entries}
    names = {entry.id: entry.display_name or entry.name for entry in entries}
    uses = Counter(names.values())
    return {
        id: names[id] if uses[names[id]] == 1 else f"{names[id]} ({name})"
        for id, name, _, _ in entries
    }


def read_label_aliases(path: files.PathLike) -> dict[str, int]:
    """Ids by name and by display name. A display name that classes share identifies none."""
    entries = _read_entries(os.fspath(path))
    uses = Counter(entry.display_name for entry in entries)
    displayed = {text: id for id, _, text, _ in entries if text and uses[text] == 1}
    return displayed | {entry.name: entry.id for entry in entries}


def format_label_map(names: Mapping[int, str]) -> str:
    """`names` as the text of a .pbtxt file."""
    return "\n".join(
        f'item {{\n  id: {id}\n  name: "{_escaped(names[id])}"\n}}\n' for id in sorted(names)
    )


def _escaped(name: str) -> str:
    name = re.sub(r'["\\]', r"\\\g<0>", name)
    return re.sub(r"[\x00-\x1f]", lambda match: f"\\{ord(match[0]):03o}", name)


def _read_entries(path: str) -> list[Entry]:
    entries = distinct(_binary_entries(path) or _text_entries(path))
    if not entries:
        raise DataError(f"{path}: lists no classes. Check that it is the label map.")
    return entries


def _binary_entries(path: str) -> list[Entry] | None:
    with files.reading(path, DataError):
        content = files.read_bytes(path, MAX_BYTES + 1)
    # The tag of `item` is a newline and that of `id` a control byte, which text never holds.
    if len(content) <= MAX_BYTES and content.startswith(b"\n") and _CONTROL_BYTE.search(content):
        return label_protos.binary_entries(content, path)
    return None


def _text_entries(path: str) -> list[Entry]:
    text = read_text(path, max_bytes=MAX_BYTES)
    suffix = os.path.splitext(path)[1].lower()
    if _CONTROL_BYTE.search(text.encode()):
        raise DataError(f"{path}: is neither text nor a whole binary label map. Check the path.")
    if suffix in (".yaml", ".yml"):
        return _not_curly(label_tables.document_entries(parse_yaml(text, path) or [], path))
    if suffix == ".json" or re.match(r'\s*[\[{]\s*["{]', text):
        return label_tables.document_entries(parse_json(text, path), path)
    if suffix in (".pbtxt", ".prototxt", ".textproto") or re.search(
        r"^[ \t]*item[\s:]*+[{<\[]", text, re.MULTILINE
    ):
        return list(label_protos.text_entries(text, path))
    return _not_curly(label_tables.line_entries(text, path, is_table=suffix in (".csv", ".tsv")))


def _not_curly(entries: list[Entry]) -> list[Entry]:
    """Where names need no quotes, curly ones would pass as part of the name."""
    for entry in entries:
        if entry.name[0] in CURLY_QUOTES and entry.name[-1] in CURLY_QUOTES:
            raise curly_quotes(entry.where)
    return entries
