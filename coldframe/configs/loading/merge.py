"""Lays settings over a config, checking each against its type and collecting every error.

This runs before dataclasses-json is given anything, since that coerces ("false" to True, 3.9 to 3),
passes over unknown keys and knows no line of a file.
"""

import functools
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from coldframe import registry
from coldframe.configs.auto import AUTO
from coldframe.configs.base import Config, Listed, OneOf, Rules, fields_of, rules_of, walk
from coldframe.configs.detection import DetectionTaskConfig
from coldframe.configs.loading import garden_keys
from coldframe.configs.loading.nodes import Node
from coldframe.configs.loading.scalars import Mismatch, describe, options, read_scalar
from coldframe.console import log
from coldframe.errors import ConfigError, did_you_mean

_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)
MAX_ERRORS_SHOWN = 30
C = TypeVar("C", bound=Config)


def merged(config: C, *layers: Node) -> C:
    """`config`, changed in place by each layer in turn. Raises ConfigError with every fault."""
    merger = Merger(config)
    for layer in layers:
        merger.apply(layer)
    merger.finish()
    return config


def for_boxes(entries: dict[str, Node]) -> dict[str, Node]:
    """A keypoint dataset's task settings as a detector takes them, whose examples are images."""

    def without(key: str, group: dict[str, Node]) -> dict[str, Node]:
        return {name: node for name, node in group.items() if name != key}

    if "skeleton" not in entries:
        return entries
    return {
        name: Node(without("num_examples", n.value), n.place) if isinstance(n.value, dict) else n
        for name, n in without("skeleton", entries).items()
    }


class Merger:
    """Changes `config` in place, one layer at a time. `finish` raises if anything was wrong."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._errors: list[str] = []
        self._ignored: dict[str, None] = {}
        self._layer = 0
        self._origins: dict[str, tuple[int, str]] = {}
        """The layer and place that last set each key."""
        self._branches: dict[str, tuple[int, str, OneOf]] = {}
        """The same for each one-of branch that a layer changed, with its owner."""

    def apply(self, layer: Node) -> None:
        self._layer += 1
        if isinstance(layer.value, dict):
            self._merge(self._config, layer.value, "")
        elif layer.value is not None:
            self._errors.append(
                f"{layer.place}: expected settings, as `a.b=1` on the command line or "
                f"`key: value` in YAML, not {layer}."
            )

    def finish(self) -> None:
        self._errors += self._unselected_branches()
        if not self._errors:
            self._errors += self._problems()
        if self._errors:
            hidden = len(self._errors) - MAX_ERRORS_SHOWN
            more = [f"... and {hidden} more."] if hidden > 0 else []
            raise ConfigError("\n".join(self._errors[:MAX_ERRORS_SHOWN] + more))
        if self._ignored:
            log.warning(f"These Model Garden keys have no effect here: {', '.join(self._ignored)}.")

    def _merge(self, target: Config | OneOf, entries: dict[str, Node], prefix: str) -> None:
        if isinstance(target, DetectionTaskConfig):
            entries = for_boxes(entries)
        for name, node in entries.items():
            if "." in name:
                name, _, rest = name.partition(".")
                node = Node({rest: node}, node.place)
            key = prefix + name
            try:
                if isinstance(target, OneOf):
                    self._set_choice(target, name, node, key)
                else:
                    self._set_field(target, name, node, key)
                self._origins[key] = (self._layer, node.place)
            except Mismatch as mismatch:
                self._errors.append(f"{node.place}: {key} {mismatch}")

    def _set_field(self, target: Config, name: str, node: Node, key: str) -> None:
        fields = fields_of(target)
        if name not in fields:
            return self._set_foreign(name, node, key, target)
        rules = rules_of(fields[name])
        value = self._read(getattr(target, name), node, _hints(type(target))[name], rules, key)
        setattr(target, name, value)
        if rules.replaces and value:
            sibling = key.removesuffix(name) + rules.replaces
            if self._origins.get(sibling, (0,))[0] < self._layer:
                old = getattr(target, rules.replaces)
                was_text = isinstance(old, str | list | dict) and old != AUTO
                setattr(target, rules.replaces, "" if was_text else None)

    def _set_foreign(self, name: str, node: Node, key: str, target: Config) -> None:
        row = garden_keys.find(key)
        if row is None:
            raise Mismatch(f"is not a setting.{self._suggest(name, target)}")
        if not row.accepts(node):
            raise Mismatch(
                f"is a Model Garden setting that cannot be {node} here. {row.reason} Remove it. "
                f"Or: {garden_keys.BRIDGE}"
            )
        if row.allowed is None:
            self._ignored[name] = None

    def _set_choice(self, target: OneOf, name: str, node: Node, key: str) -> None:
        family = registry.variants(target.family)
        wanted = node.value if name == "type" and isinstance(node.value, str) else name
        if wanted not in family.names() and (target.family, wanted) in garden_keys.VARIANTS:
            title = garden_keys.VARIANTS[target.family, wanted]
            raise Mismatch(f"cannot be used: {title} is not built in. {garden_keys.BRIDGE}")
        if isinstance(target, Listed):
            if (target.type or name) != name:
                raise Mismatch(
                    f"must be an entry of its own, or lie under its name: `- {target.type}: "
                    f"{{{name}: ...}}`."
                )
            target.type = _known(name, family)
            self._read(target.get(), node, type(target.get()), Rules(), key)
        elif name == "type":
            choice = read_scalar(node, str if target.default_type else str | None, Rules())
            target.type = None if choice is None else _known(choice, family)
        elif name not in family.names():
            hint_text = did_you_mean(name, ["type", *family.names()])
            raise Mismatch(f"is not a setting.{hint_text} Choices: {', '.join(family.names())}.")
        else:
            branch = getattr(target, name)
            harmless = (branch.as_dict(), type(branch)().as_dict())
            self._read(branch, node, type(branch), Rules(), key)
            if branch.as_dict() not in harmless:
                self._branches[key] = (self._layer, node.place, target)

    def _read(self, current: Any, node: Node, hint: Any, rules: Rules, key: str) -> Any:
        for option in options(hint):
            origin, arguments = typing.get_origin(option), typing.get_args(option)
            if origin is list and isinstance(node.value, list):
                return [
                    self._read(None, item, arguments[0], rules, f"{key}.{index}")
                    for index, item in enumerate(node.value)
                ]
            if origin is dict and isinstance(node.value, dict):
                # A later layer replaces a mapping, but `m.a=1,m.b=2` is one mapping.
                is_begun = self._origins.get(key, (0,))[0] == self._layer
                return (current if is_begun and isinstance(current, dict) else {}) | {
                    name: self._read(None, item, arguments[1], rules, f"{key}.{name}")
                    for name, item in node.value.items()
                }
            if origin is None and isinstance(option, type) and issubclass(option, Config | OneOf):
                group = current if isinstance(current, option) else option()
                if isinstance(group, Listed):
                    if not node.value or isinstance(node.value, list):
                        raise Mismatch(f"must name a {group.family}, not {node}.")
                    if isinstance(node.value, str):
                        node = Node({node.value: Node(None, node.place)}, node.place)
                if isinstance(node.value, dict):
                    self._merge(group, node.value, f"{key}.")
                    return group
                if node.value is None and option is hint:
                    # `model:` with its lines commented out changes nothing; `warmup: null` does.
                    is_optional = isinstance(group, OneOf) and group.default_type is None
                    return option() if is_optional else group
                if isinstance(group, OneOf):
                    raise Mismatch(f"must be {describe(hint)}, such as {{type: {node}}}.")
        return read_scalar(node, hint, rules)

    def _suggest(self, name: str, target: Config) -> str:
        elsewhere = [
            f"{prefix}{name}" for prefix, group in walk(self._config) if name in fields_of(group)
        ]
        if 0 < len(elsewhere) <= 2:
            return f" Did you mean {' or '.join(elsewhere)}?"
        return did_you_mean(name, fields_of(target)) or " `coldframe config` prints every setting."

    def _unselected_branches(self) -> Iterator[str]:
        for key, (layer, place, owner) in self._branches.items():
            group, _, name = key.rpartition(".")
            chosen_later = self._origins.get(f"{group}.type", (0,))[0] > layer
            if owner.type != name and not chosen_later:
                yield (
                    f"{place}: {key} is set, but {group}.type is {owner.type or 'null'}, so it "
                    f"would be ignored. Set type: {name}, or remove it."
                )

    def _problems(self) -> Iterator[str]:
        for prefix, group in walk(self._config):
            for name, message in group.problems():
                yield f"{self._place_of(prefix + name)}{prefix}{name} {message}"

    def _place_of(self, key: str) -> str:
        """Where `key` was set or, if the recipe set it, the nearest group that the user touched."""
        while key and key not in self._origins:
            key = key.rpartition(".")[0]
        return f"{self._origins[key][1]}: " if key else ""


def _known(name: str, family: registry.Registry[Any]) -> str:
    if name not in family.names():
        raise Mismatch(f"cannot be used: {family.unknown(name)}")
    return name
