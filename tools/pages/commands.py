"""The page of commands and flags, from the parsers that the commands use."""

import argparse
import importlib

from coldframe.cli.main import COMMANDS

INTRODUCTION = """# Commands

`python -m coldframe` is the same as `coldframe`, and `python train.py` as `coldframe train`. Every
command takes `--help`, and `--plugin=MODULE` to load a [plugin](plugins.md#loading-a-plugin).
Results go to standard output, and notes to standard error. A fault that you can mend ends a command
with a message and exit status 2.
"""


def page() -> str:
    return "\n".join([INTRODUCTION, *map(_section, COMMANDS)])


def _section(name: str) -> str:
    module = importlib.import_module(f"coldframe.cli.{name}")
    parser = argparse.ArgumentParser(add_help=False)
    module.add_arguments(parser)
    actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    lines = [f"## {name}", "", str(module.__doc__).splitlines()[0]]
    if actions:
        lines += ["", "| Argument | Given | Meaning |", "|---|---|---|", *map(_row, actions)]
    return "\n".join(lines) + "\n"


def _row(action: argparse.Action) -> str:
    form = str(action.metavar or action.dest.upper())
    if action.option_strings:
        form = action.option_strings[0] + f"={form}" * (action.nargs != 0)
    meaning = (action.help or "") % vars(action)
    if action.choices:
        meaning = f"{', '.join(f'`{choice}`' for choice in action.choices)} {meaning}"
    if action.default and "default" not in meaning:
        meaning += f" (default: {action.default})"
    repeats = action.nargs in ("+", "*") or isinstance(action, argparse._AppendAction)
    is_required = action.required and action.nargs != "*"
    given = [["optional", "any number"], ["once", "at least once"]][is_required][repeats]
    return f"| `{form}` | {given} | {' '.join(meaning.split())} |"
