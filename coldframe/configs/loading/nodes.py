"""Reads one layer of settings into a tree that remembers where each value was written.

Scalars stay text. Only the setting's type can say whether `no` is a word or false, and whether
`1e-3`, which YAML 1.1 calls a string, is a number.
"""

import importlib.resources
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from coldframe import files
from coldframe.configs.base import to_plain
from coldframe.errors import ConfigError, UserError

MAX_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""Counted after aliases are expanded."""

OVERRIDE = "--params_override"
_PACKAGE = str(importlib.resources.files("coldframe"))
_SHIPPED = (os.path.join(_PACKAGE, "shipped"), os.path.dirname(_PACKAGE))
"""The folder that holds `configs/` in a wheel, and in a checkout."""
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PASTED_SPACES = re.compile(r"(^|(?<=:))[ \xa0]+", re.M)
"""Text copied from a web page has non-breaking spaces in its indents and after its colons."""
_ASSIGNMENT = re.compile(r"\s*([\w.-]+)\s*=")


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    place: str
    """`file:line`, or the flag that gave the value."""
    quoted: bool = False
    folder: str = "."
    """What `${config_dir}` stands for."""

    def __str__(self) -> str:
        if isinstance(self.value, dict):
            return "a group of settings"
        if isinstance(self.value, list):
            return f"[{', '.join(map(str, self.value))}]"[:80]
        return "null" if self.value is None else f'"{self.value[:80]}"'


def from_file(path: files.PathLike) -> Node:
    """`configs/demo.yaml` and its siblings are found in the package when they are not on disk."""
    name = os.path.expanduser(path)
    if not files.is_remote(name) and not os.path.exists(name):
        shipped = (os.path.join(folder, name) for folder in _SHIPPED if name.startswith("configs/"))
        name = next(filter(os.path.isfile, shipped), name)
    try:
        text = files.read_text(name, max_bytes=MAX_BYTES)
    except UserError as error:
        raise ConfigError(str(error)) from error
    folder = os.path.dirname(name if files.is_remote(name) else os.path.abspath(name))
    return _Reader(name, folder, numbered=True).read(text)


def from_overrides(overrides: str | Mapping[str, Any]) -> list[Node]:
    """`a.b=1,c=[1,2]`, YAML or JSON text, the path of a YAML file, or a dict."""
    if not isinstance(overrides, str):
        return [from_python(overrides, "overrides")]
    if not _ASSIGNMENT.match(overrides):
        if overrides.endswith((".yaml", ".yml", ".json")) and ": " not in overrides:
            return [from_file(overrides)]
        return [_Reader(OVERRIDE).read(overrides)]
    entries: dict[str, Node] = {}
    for key, text in _assignments(overrides):
        if key in entries:
            raise ConfigError(f"{OVERRIDE}: {key} is set twice. Keep one.")
        is_yaml = text.startswith(("[", "{", "'", '"')) or text in ("null", "~")
        entries[key] = _Reader(OVERRIDE).read(text) if is_yaml else Node(text, OVERRIDE)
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


class _Reader:
    def __init__(self, name: str, folder: str = ".", *, numbered: bool = False) -> None:
        self._name, self._folder, self._numbered = name, folder, numbered
        self._values = 0

    def read(self, text: str) -> Node:
        text = _PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
        try:
            self._limit_depth(text)
            root = yaml.compose(text, _Loader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            line = "".join(text.split("\n")[mark.line :][:1]) if mark else ""
            fix = "Indent with spaces, not tabs." if "\t" in line else "Check indents and quotes."
            problem = " ".join(filter(None, [error.context, error.problem]))
            raise ConfigError(f"{self._place(mark)}: is not YAML: {problem}. {fix}") from error
        except (yaml.YAMLError, UnicodeError) as error:
            raise ConfigError(f"{self._name}: is not YAML text: {error}") from error
        return Node(None, self._name) if root is None else self._convert(root, root.start_mark, 0)

    def _limit_depth(self, text: str) -> None:
        """The parser needs no stack, but the composer would overflow its own."""
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event.start_mark, depth)

    def _check_limits(self, mark: Any, depth: int) -> None:
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise ConfigError(
                f"{self._place(mark)}: passes the limit of {MAX_DEPTH} levels or "
                f"{MAX_VALUES:,} values, with aliases expanded. Remove the nested aliases."
            )

    def _place(self, mark: Any) -> str:
        return f"{self._name}:{mark.line + 1}" if self._numbered and mark else self._name

    def _convert(self, node: yaml.Node, mark: Any, depth: int) -> Node:
        self._values += 1
        self._check_limits(mark, depth)
        place = self._place(mark)
        if isinstance(node, yaml.MappingNode):
            return Node(self._entries(node, depth), place)
        if isinstance(node, yaml.SequenceNode):
            return Node([self._convert(n, n.start_mark, depth + 1) for n in node.value], place)
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise ConfigError(f"{place}: the tag {node.tag} is not read. Write a plain value.")
        text = None if node.tag.endswith(":null") else node.value
        return Node(text, place, bool(getattr(node, "style", None)), self._folder)

    def _entries(self, node: yaml.MappingNode, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value:
            child = self._convert(value, key.start_mark, depth + 1)
            if key.tag.endswith(":merge"):
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise ConfigError(f"{child.place}: << must name a group of settings.")
                    merged = source.value | merged
            elif not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{child.place}: a key must be a plain name.")
            elif key.value in own:
                raise ConfigError(
                    f"{child.place}: {key.value} is set twice, first at "
                    f"{own[key.value].place}. Keep one."
                )
            else:
                own[key.value] = child
        return merged | own
