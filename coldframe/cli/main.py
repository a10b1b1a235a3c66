"""Parses the command line and turns the user's faults into a message and exit status 2.

Each command is a module with `add_arguments(parser)` and `run(args) -> int`. A command imports
TensorFlow only inside `run`, so that help and configuration answer at once.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from absl.flags import argparse_flags

from coldframe.console import show_log
from coldframe.errors import UserError, did_you_mean
from coldframe.plugins import load_plugin

COMMANDS = (
    "train",
    "list",
    "config",
    "convert",
    "bank",
    "inspect",
    "evaluate",
    "review",
    "score",
    "predict",
    "export",
    "compare",
    "sweep",
    "doctor",
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    show_log()
    try:
        args = _parse(arguments)
        for name in args.plugin:
            load_plugin(name)
        return int(args.run(args))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Spare the flush at exit from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        if error.filename is None:
            raise
        print(f"error: {error.filename}: {error.strerror}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _parse(arguments: list[str]) -> argparse.Namespace:
    first = arguments[0] if arguments else "--help"
    if first not in COMMANDS and not first.startswith("-"):
        hint = did_you_mean(first, COMMANDS)
        raise UserError(f'"{first}" is not a command.{hint} Commands: {", ".join(COMMANDS)}.')
    parser = argparse_flags.ArgumentParser(
        prog="coldframe", description="Config-driven vision experiments.", allow_abbrev=False
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    flags: list[str] = []
    for name in [first] if first in COMMANDS else COMMANDS:
        module = importlib.import_module(f"coldframe.cli.{name}")
        summary = str(module.__doc__).splitlines()[0]
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.add_argument(
            "--plugin",
            action="append",
            default=[],
            metavar="MODULE",
            help="a module or .py file that registers experiments, tasks or other parts",
        )
        subparser.set_defaults(run=module.run)
        flags += subparser._option_string_actions
    args, unknown = parser.parse_known_args(arguments or [first])
    if unknown:
        flag = unknown[0].partition("=")[0]
        raise UserError(f"coldframe {first} does not take {flag}.{did_you_mean(flag, flags)}")
    return args
