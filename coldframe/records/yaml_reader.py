"""The one reader of YAML. It gives a tree that remembers where each value was written.

Scalars stay text. Only their use can say whether `no` is a word or false, and whether `1e-3`,
which YAML 1.1 calls a string, is a number.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from coldframe.errors import UserError

MAX_YAML_BYTES = 4_000_000
MAX_DEPTH = 100
MAX_VALUES = 200_000
"""Counted after aliases are expanded."""
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    place: str
    """`file:line`, or the flag that gave the value. In a mapping, the line is the key's."""
    quoted: bool = False
    folder: str = "."
    """What `${config_dir}` stands for."""
    source: Any = field(default=None, compare=False, repr=False)
    """PyYAML's node, which has the spelling and the span of the text."""

    def __str__(self) -> str:
        if isinstance(self.value, dict):
            return "a group of settings"
        if isinstance(self.value, list):
            return f"[{', '.join(map(str, self.value))}]"[:80]
        return "null" if self.value is None else f'"{self.value[:80]}"'

    def typed(self) -> Any:
        """With YAML's own guess at each type, which is right for a file that a program wrote."""
        try:
            return self.source and SafeConstructor().construct_document(self.source)
        except yaml.YAMLError as error:
            raise UserError(str(error)) from error


@dataclass
class YamlReader:
    """Reads one text, and raises `error` for its faults."""

    name: str
    error: type[UserError]
    folder: str = "."
    numbered: bool = True
    """Whether places have a line."""
    ignores_tags: bool = False
    """For other programs' files, which may hold tags such as `!!python/name` that we never use."""
    _values: int = 0

    def read(self, text: str) -> Node:
        if len(text) > MAX_YAML_BYTES:
            raise self.error(f"{self.name}: passes the limit of {MAX_YAML_BYTES:,} bytes for YAML.")
        try:
            self._limit_depth(text)
            root = yaml.compose(text, _Loader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            line = "".join(text.split("\n")[mark.line :][:1]) if mark else ""
            fix = "Indent with spaces, not tabs." if "\t" in line else "Check indents and quotes."
            problem = " ".join(filter(None, [error.context, error.problem]))
            raise self.error(f"{self._place(mark)}: is not YAML: {problem}. {fix}") from error
        except (yaml.YAMLError, UnicodeError) as error:
            message = f"{self.name}: holds characters that YAML forbids. Remove them: {error}"
            raise self.error(message) from error
        return Node(None, self.name) if root is None else self._convert(root, root.start_mark, 0)

    def _limit_depth(self, text: str) -> None:
        """The parser needs no stack, but the composer would overflow its own."""
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event.start_mark, depth)

    def _check_limits(self, mark: Any, depth: int) -> None:
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise self.error(
                f"{self._place(mark)}: passes the limit of {MAX_DEPTH} levels or "
                f"{MAX_VALUES:,} values, with aliases expanded. Remove the nested aliases."
            )

    def _place(self, mark: Any) -> str:
        return f"{self.name}:{mark.line + 1}" if self.numbered and mark else self.name

    def _convert(self, node: yaml.Node, mark: Any, depth: int) -> Node:
        self._values += 1
        self._check_limits(mark, depth)
        place, value = self._place(mark), node.value
        if isinstance(node, yaml.MappingNode):
            value = self._entries(node, depth)
        elif isinstance(node, yaml.SequenceNode):
            value = [self._convert(item, item.start_mark, depth + 1) for item in value]
        elif not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            if not self.ignores_tags:
                raise self.error(f"{place}: the tag {node.tag} is not read. Write a plain value.")
        elif node.tag.endswith(":null"):
            value = None
        return Node(value, place, bool(getattr(node, "style", None)), self.folder, node)

    def _entries(self, node: yaml.MappingNode, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value:
            child = self._convert(value, key.start_mark, depth + 1)
            if key.tag.endswith(":merge"):
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise self.error(f"{child.place}: << must name a group of settings.")
                    merged = source.value | merged
            elif not isinstance(key, yaml.ScalarNode):
                raise self.error(f"{child.place}: a key must be a plain name or a number.")
            elif key.value in own:
                raise self.error(
                    f"{child.place}: {key.value} is set twice, first at "
                    f"{own[key.value].place}. Keep one."
                )
            else:
                own[key.value] = child
        return merged | own
