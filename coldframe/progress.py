"""Progress: a live bar on a terminal, and a plain line now and then anywhere else."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from coldframe.console import log, terminal

SECONDS_BETWEEN_LINES = 15
Update = Callable[..., None]


@contextlib.contextmanager
def progress(title: str, total: int | None, *, shown: bool = True) -> Iterator[Update]:
    """Gives `update(done, details="")`."""
    console = terminal(stderr=True)
    if not (shown and console.is_terminal):
        last = time.monotonic()

        def print_line(done: int, details: str = "") -> None:
            nonlocal last
            if shown and time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                log.info(f"{title} {done}/{total or '?'}  {details}".rstrip())

        yield print_line
        return
    columns = [BarColumn(20), MofNCompleteColumn(), TextColumn("{task.fields[details]}")]
    with Progress(title, *columns, console=console, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task(title, total=total, details="")
        yield lambda done, details="": bar.update(task, completed=done, details=details)


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
