"""A progress bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Generator, Iterable
from typing import TypeVar

from rich.progress import MofNCompleteColumn, Progress

from coldframe.console import log, terminal

SECONDS_BETWEEN_LINES = 10.0
_Step = TypeVar("_Step")


def tracked(steps: Iterable[_Step], title: str, total: int) -> Generator[_Step, None, None]:
    """The steps, each counted once the next is asked for."""
    console = terminal(stderr=True)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(steps, total, description=title)
        return
    last_line = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info(f"{title}: {done:,} of {total:,}")
