"""Compare runs: their best scores, whether those really differ, and the settings that do."""

import argparse
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from coldframe import files
from coldframe.console import print_tables, printable
from coldframe.errors import ConfigError

if TYPE_CHECKING:
    from coldframe.engine.runs.comparison import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run directory")
    parser.add_argument("--csv", metavar="FILE", help="also write the table here")
    parser.add_argument("--curves", metavar="FILE", help="write overlaid curves to this PNG file")


def run(args: argparse.Namespace) -> int:
    from coldframe.engine.runs.comparison import read_run, verdicts

    runs = [read_run(os.path.expanduser(path)) for path in args.runs]
    show(runs, args.csv, args.curves)
    for sentence in verdicts(runs):
        print(printable(sentence))
    return 0


def check_outputs(csv: str | None, curves: str | None) -> None:
    from coldframe.engine import outputs

    if csv and curves and os.path.abspath(csv) == os.path.abspath(curves):
        raise ConfigError(f"--csv and --curves both name {csv}. Give each its own file.")
    if csv:
        outputs.check(os.path.expanduser(csv), outputs.is_comparison, "--csv")
    if curves:
        outputs.check(os.path.expanduser(curves), outputs.is_png, "--curves")


def show(runs: Sequence["Run"], csv: str | None, curves: str | None) -> None:
    from coldframe.engine import outputs
    from coldframe.engine.runs import comparison

    check_outputs(csv, curves)
    table = comparison.comparison(runs)
    print_tables([comparison.transposed(table) if len(runs) < len(table.columns) else table])
    if csv:
        files.write_atomically(os.path.expanduser(csv), comparison.as_csv(table))
        print(f"Wrote {csv}")
    if curves:
        from coldframe.drawing.plots import plot_lines

        outputs.write_png(os.path.expanduser(curves), plot_lines(comparison.overlaid(runs)))
        print(f"Wrote {curves}")
