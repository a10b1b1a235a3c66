"""The table of Model Garden's keys that are not settings here.

A key that is a setting is supported, with the same meaning. Any other is looked up here: a
harmless one is accepted with a notice, and an unsupported one only at Model Garden's default.
`configs.stock` and the tasks add rows, through `harmless`, `unsupported` and `not_built_in`.
"""

import fnmatch
from typing import Any, NamedTuple

from coldframe.configs.base import Rules
from coldframe.configs.loading.nodes import Node
from coldframe.configs.loading.scalars import Mismatch, read_scalar

BRIDGE = "Run it on Model Garden's own code, with --experiment=garden/NAME and the garden extra."


class Row(NamedTuple):
    pattern: str
    """A dotted key, in which `*` stands for anything."""
    reason: str
    allowed: tuple[Any, ...] | None
    """The values that change nothing, the default first; None if any value is harmless."""

    def accepts(self, node: Node) -> bool:
        return self.allowed is None or any(_equal(node, value) for value in self.allowed)


TABLE: list[Row] = []
VARIANTS: dict[tuple[str, str], str] = {}
"""Model Garden's variants that are not here, by family and type, with their proper names."""


def harmless(prefix: str, keys: str, reason: str) -> None:
    """`keys` are separated by spaces, and lie under `prefix`."""
    TABLE.extend(Row(f"{prefix}.{key}", reason, None) for key in keys.split())


def unsupported(prefix: str, defaults: dict[str, Any], reason: str) -> None:
    """A tuple in `defaults` lists several values that behave as coldframe does."""
    for key, value in defaults.items():
        TABLE.append(
            Row(f"{prefix}.{key}", reason, value if isinstance(value, tuple) else (value,))
        )


def not_built_in(family: str, names: dict[str, str]) -> None:
    VARIANTS.update({(family, name): title for name, title in names.items()})


def find(key: str) -> Row | None:
    return next((row for row in TABLE if fnmatch.fnmatchcase(key, row.pattern)), None)


def _equal(node: Node, value: Any) -> bool:
    """A group may leave out some of its default's keys."""
    given = node.value
    if isinstance(given, dict):
        defaults = value if isinstance(value, dict) else {}
        return all(key in defaults and _equal(item, defaults[key]) for key, item in given.items())
    if isinstance(given, list):
        same_length = isinstance(value, list) and len(value) == len(given)
        return same_length and all(map(_equal, given, value))
    if given in (None, "", "None"):
        return value in (None, "")
    kind = float if type(value) in (int, float) else bool if isinstance(value, bool) else str
    try:
        return bool(read_scalar(node, kind, Rules()) == value)
    except Mismatch:
        return False
