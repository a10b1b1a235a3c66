"""Shows the summary of a dataset that a command has written."""

from collections.abc import Mapping
from typing import Any

from coldframe.console import Table, log, print_tables


def show_summary(title: str, summary: Mapping[str, Any]) -> None:
    from coldframe.datasets.output import all_counts

    for note in summary["notes"]:
        log.warning(note)
    splits = all_counts(summary)
    counted = list(splits["train"])
    rows: list[list[str | int]] = [
        [name, *(counts.get(key, 0) for key in counted)] for name, counts in splits.items()
    ]
    print_tables([Table(title, ["split", *counted], rows)])
