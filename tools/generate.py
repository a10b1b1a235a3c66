"""Writes the files that follow from the code: golden configs, and the pages of settings.

With --check it writes nothing, and fails if any is out of date.
"""

import json
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coldframe import get_experiment, registry
from coldframe.configs.base import Config, OneOf, fields_of, rules_of, to_plain
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import garden_keys
from coldframe.configs.loading.loader import to_yaml
from coldframe.configs.loading.scalars import describe, options

ROOT = Path(__file__).parents[1]
GENERATED = "<!-- Written by `make docs`. -->\n"


def recipes() -> list[str]:
    names = registry.experiments.names()
    return [n for n in names if registry.experiments.get(n).__module__.startswith("coldframe.")]


def settings_page() -> str:
    tasks = dict.fromkeys(type(get_experiment(name).task) for name in recipes())
    pending: list[type] = [ExperimentConfig, *tasks]
    sections = []
    for group in pending:  # The list grows as groups name others.
        sections.append(f"## {group.__name__}\n\n" + "\n".join(_section(group, pending)))
    return (
        f"{GENERATED}# Settings\n\nEach group of settings, with the defaults that hold before a "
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
            default = "" if isinstance(value, Config | OneOf) else _code(value)
            kind = link(inner) if inner else describe(hints[name])
            yield f"| `{name}` | {kind} | {default} | {rules_of(field).help} |"


def _groups_in(hint: Any) -> Iterator[type]:
    for option in options(hint):
        if typing.get_origin(option) in (list, dict):
            yield from _groups_in(typing.get_args(option)[-1])
        elif isinstance(option, type) and issubclass(option, Config | OneOf):
            yield option


def garden_page() -> str:
    lines = [
        f"{GENERATED}# Model Garden's keys\n",
        "**Supported** keys are those in [Settings](settings.md): they have the same name and "
        "behaviour, but for the differences in [Coming from Model Garden](garden.md). "
        "`*` stands for any name.\n",
    ]
    kinds = {
        "Harmless: accepted, with one notice": [r for r in garden_keys.TABLE if r.allowed is None],
        "Unsupported: refused unless at the value shown": [
            r for r in garden_keys.TABLE if r.allowed
        ],
    }
    for title, rows in kinds.items():
        lines.append(f"## {title}\n\n| Key | Why |\n|---|---|")
        for row in rows:
            values = f": {' or '.join(map(_code, row.allowed))}" if row.allowed else ""
            lines.append(f"| `{row.pattern}`{values} | {row.reason} |")
        lines.append("")
    names = ", ".join(f"`{name}`" for _, name in garden_keys.VARIANTS)
    return "\n".join([*lines, f"## Refused by name\n\n{names}. {garden_keys.BRIDGE}\n"])


def _link(group: type) -> str:
    return f"[{group.__name__}](#{group.__name__.lower()})"


def _code(value: Any) -> str:
    return f"`{json.dumps(to_plain(value))}`"


def main() -> int:
    golden = ROOT / "tests/configs/golden"
    wanted = {golden / f"{name}.yaml": to_yaml(get_experiment(name)) for name in recipes()}
    wanted[ROOT / "docs/settings.md"] = settings_page()
    wanted[ROOT / "docs/garden_keys.md"] = garden_page()
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    if "--check" in sys.argv:
        for path in stale:
            print(
                f"{path.relative_to(ROOT)} is out of date. Run `make docs`, and review the change."
            )
        return int(bool(stale))
    for path in stale:
        path.write_text(wanted[path])
    return 0


if __name__ == "__main__":
    sys.exit(main())
