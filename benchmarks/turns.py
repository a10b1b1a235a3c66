"""Times two sides by turns, so that a drift in the machine's speed touches both.

Each side runs in a fresh process, and a ratio is the median of the ratios of the rounds.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

QUIET = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
CPU, WALL, PEAK = "CPU ms", "wall ms", "peak MB"
Figures = dict[str, float]


class Row(NamedTuple):
    title: str
    unit: str
    """A key of the figures that a side answers with."""
    theirs: str
    ours: str
    other_side: str = "garden"
    """Who does `theirs`."""


class Side:
    """A module of `benchmarks.sides`, started when it is first asked."""

    def __init__(
        self,
        module: str,
        *arguments: str,
        python: str = sys.executable,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._command = [python, "-m", f"benchmarks.sides.{module}", *arguments]
        self._env = {**os.environ, **QUIET, **(env or {})}
        self._process: subprocess.Popen[str] | None = None

    def measure(self, work: str) -> Figures:
        self._process = process = self._process or subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=self._env
        )
        assert process.stdin and process.stdout
        print(work, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        return json.loads(answer or sys.exit(f"{self._command[2]}: {work} failed."))

    def close(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None


def time_until(sign: str, arguments: Sequence[str], folder: str | None = None) -> Figures:
    """From the launch of Python with these arguments until it prints `sign`."""
    start, output = time.perf_counter(), []
    with subprocess.Popen(
        [sys.executable, "-u", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=folder,
        env=os.environ | QUIET,
    ) as process:
        for line in process.stdout or ():
            output.append(line)
            if sign in line:
                process.kill()
                return {WALL: 1000 * (time.perf_counter() - start)}
    sys.exit("".join(output))


def print_heading(other: str) -> None:
    print(f"| Work | Unit | {other} | coldframe | Times less |\n|---|---|---|---|---|")


def run_group(rows: Sequence[Row], rounds: int, sides: Mapping[str, Side]) -> None:
    turns = [turn for row in rows for turn in ((row.other_side, row.theirs), ("ours", row.ours))]
    figures: dict[tuple[str, str], list[Figures]] = {turn: [] for turn in turns}
    try:
        for _ in range(rounds):
            for (side, work), measured in figures.items():
                measured.append(sides[side].measure(work))
    finally:
        for process in sides.values():
            process.close()
    for row in rows:
        print_row(
            row.title, row.unit, figures[row.other_side, row.theirs], figures["ours", row.ours]
        )


def print_row(title: str, unit: str, theirs: Sequence[Figures], ours: Sequence[Figures]) -> None:
    sides = [[measured[unit] for measured in side] for side in (theirs, ours)]
    ratios = [a / b for a, b in zip(*sides, strict=True)]
    print(f"| {' | '.join([title, unit, *map(_spread, [*sides, ratios])])} |", flush=True)


def _spread(values: list[float]) -> str:
    middle = statistics.median(values)
    digits = 0 if middle >= 100 else 1 if middle >= 3 else 2
    return f"{middle:,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
