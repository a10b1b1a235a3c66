"""Reads one layer of settings: a file, overrides, or values from Python."""

import importlib.resources
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from coldframe import files
from coldframe.configs.base import to_plain
from coldframe.errors import ConfigError
from coldframe.records.yaml_reader import MAX_YAML_BYTES, Node, YamlReader

OVERRIDE = "--params_override"
_PACKAGE = str(importlib.resources.files("coldframe"))
_SHIPPED = (os.path.join(_PACKAGE, "shipped"), os.path.dirname(_PACKAGE))
"""The folder that holds `configs/` in a wheel, and in a checkout."""
_PASTED_SPACES = re.compile(r"(^|(?<=:))[ \xa0]+", re.M)
"""Text copied from a web page has non-breaking spaces in its indents and after its colons."""
_ASSIGNMENT = re.compile(r"\s*([\w.-]+)\s*=")


def from_file(path: files.PathLike) -> Node:
    """`configs/demo.yaml` and its siblings are found in the package when they are not on disk."""
    name = os.path.expanduser(path)
    if not files.is_remote(name) and not os.path.exists(name):
        shipped = (os.path.join(folder, name) for folder in _SHIPPED if name.startswith("configs/"))
        name = next(filter(os.path.isfile, shipped), name)
    text = files.read_text(name, max_bytes=MAX_YAML_BYTES, error=ConfigError)
    folder = os.path.dirname(name if files.is_remote(name) else os.path.abspath(name))
    return _read(text, name, folder)


def from_overrides(overrides: str | Mapping[str, Any]) -> list[Node]:
    """`a.b=1,c=[1,2]`, YAML or JSON text, the path of a YAML file, or a dict."""
    if not isinstance(overrides, str):
        return [from_python(overrides, "overrides")]
    if not _ASSIGNMENT.match(overrides):
        if overrides.endswith((".yaml", ".yml", ".json")) and ": " not in overrides:
            return [from_file(overrides)]
        return [_read(overrides)]
    entries: dict[str, Node] = {}
    for key, text in _assignments(overrides):
        if key in entries:
            raise ConfigError(f"{OVERRIDE}: {key} is set twice. Keep one.")
        is_yaml = text.startswith(("[", "{", "'", '"')) or text in ("null", "~")
        entries[key] = _read(text) if is_yaml else Node(text, OVERRIDE)
    return [Node(entries, OVERRIDE)]


def from_python(value: Any, place: str) -> Node:
    value = to_plain(value)
    if isinstance(value, Mapping):
        return Node({str(key): from_python(item, place) for key, item in value.items()}, place)
    if isinstance(value, list):
        return Node([from_python(item, place) for item in value], place)
    return Node(None if value is None else str(value), place, quoted=isinstance(value, str))


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """Splits at each comma that is outside brackets and quotes, and that a `key=` follows."""
    pieces, start, depth, quote = [], 0, 0, ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[:index].rstrip()[-1] in "=[{,:":
            quote = char
        elif char in "[{]}":
            depth += 1 if char in "[{" else -1
        elif char == "," and depth == 0 and _ASSIGNMENT.match(text, index + 1):
            pieces.append(text[start:index])
            start = index + 1
    for piece in [*pieces, text[start:].rstrip(", \n")]:
        key, _, value = piece.partition("=")
        yield key.strip(), value.strip()


def _read(text: str, name: str = OVERRIDE, folder: str = ".") -> Node:
    text = _PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
    return YamlReader(name, ConfigError, folder, numbered=name != OVERRIDE).read(text)
