"""The page of settings: every group that a built-in recipe can reach."""

import json
import typing
from collections.abc import Iterator
from typing import Any

from coldframe import get_experiment, registry
from coldframe.configs.base import Config, OneOf, fields_of, rules_of, to_plain
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.scalars import describe, options


def recipes() -> list[str]:
    names = registry.experiments.names()
    return [n for n in names if registry.experiments.get(n).__module__.startswith("coldframe.")]


def page() -> str:
    tasks = dict.fromkeys(type(get_experiment(name).task) for name in recipes())
    pending: list[type] = [ExperimentConfig, *tasks]
    sections = []
    for group in pending:  # The list grows as groups name others.
        sections.append(f"## {group.__name__}\n\n" + "\n".join(_section(group, pending)))
    return (
        "# Settings\n\nEach group of settings, with the defaults that hold before a "
        "recipe changes them. `coldframe config` prints the values of one experiment. The `task` "
        f"group is one of: {', '.join(map(_link, tasks))}.\n\n" + "\n\n".join(sections) + "\n"
    )


def _section(group: type, pending: list[type]) -> Iterator[str]:
    def link(other: type) -> str:
        pending.extend([] if other in pending else [other])
        return _link(other)

    if issubclass(group, OneOf):
        family = registry.variants(group.family)
        yield "| `type` | Its settings, under the same name |\n|---|---|"
        yield from (f"| `{name}` | {link(family.get(name).config)} |" for name in family.names())
        return
    assert issubclass(group, Config)
    base = group.__mro__[1]
    inherited = fields_of(base) if base is not Config else {}
    if inherited:
        yield f"Everything in {link(base)}, and:\n"
    yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
    hints, defaults = typing.get_type_hints(group), group()
    for name, field in fields_of(group).items():
        if inherited.get(name) is not field:
            inner = next(_groups_in(hints[name]), None)
            value = getattr(defaults, name)
            default = "" if isinstance(value, Config | OneOf) else as_code(value)
            kind = link(inner) if inner else describe(hints[name])
            yield f"| `{name}` | {kind} | {default} | {rules_of(field).help} |"


def _groups_in(hint: Any) -> Iterator[type]:
    for option in options(hint):
        if typing.get_origin(option) in (list, dict):
            yield from _groups_in(typing.get_args(option)[-1])
        elif isinstance(option, type) and issubclass(option, Config | OneOf):
            yield option


def _link(group: type) -> str:
    return f"[{group.__name__}](#{group.__name__.lower()})"


def as_code(value: Any) -> str:
    return f"`{json.dumps(to_plain(value))}`"
