"""What `coldframe inspect` asks of a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from coldframe.console import Table


@dataclass
class Description:
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bars: dict[str, Mapping[str, int]] = field(default_factory=dict)
    """Counts by name, under each plot's title."""
    histograms: dict[str, Sequence[float]] = field(default_factory=dict)


class Statistics(Protocol):
    def update(self, example: Mapping[str, Any]) -> None:
        """Takes one sound example in NumPy, with its true height and width but no pixels."""

    def result(self) -> Description: ...
