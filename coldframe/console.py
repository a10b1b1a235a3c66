"""What the user sees: results on standard output, notes and progress on standard error."""

import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("coldframe")


@dataclass(frozen=True)
class Table:
    """Rows to show. A None cell reads "n/a", and floats get three decimals."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float | None]]
    is_matrix: bool = False
    """Counts that a page shades by size."""

    def is_text(self, column: int) -> bool:
        return all(isinstance(row[column], str) for row in self.rows)


@dataclass(frozen=True)
class Plot:
    """Lines to show: the x and y values of each, by name."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]


def terminal(*, stderr: bool = False) -> "Console":
    """A console that prints text as it is: a class named "[bold]" is not markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_tables(tables: Iterable[Table]) -> None:
    from rich import box
    from rich.table import Table as RichTable

    console = terminal()
    for table in tables:
        shown = RichTable(box=box.SIMPLE_HEAD)
        for index, column in enumerate(table.columns):
            justify: Any = "left" if table.is_text(index) else "right"
            shown.add_column(printable(column), justify=justify, overflow="fold")
        for row in table.rows:
            shown.add_row(*map(cell_text, row))
        console.print(table.title, style="bold", soft_wrap=True)
        console.print(shown)


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def cell_text(value: str | int | float | None) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, str):
        return printable(value)
    return f"{value:.3f}" if isinstance(value, float) else f"{value:,}"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "note: " if record.levelno >= logging.WARNING else ""
        # Looked up each time: a progress bar swaps the stream to keep lines above itself.
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_log() -> None:
    """Sends the `coldframe` logger to standard error, unless it already has a handler."""
    if not log.handlers:
        log.addHandler(_Handler())
        log.setLevel(logging.INFO)
        log.propagate = False
