"""What `coldframe inspect` asks of a task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from coldframe.console import Table

NAMED = 20


@dataclass
class Description:
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bars: dict[str, Mapping[str, int]] = field(default_factory=dict)
    """Counts by name, under each plot's title."""
    histograms: dict[str, Sequence[float]] = field(default_factory=dict)
    examples: Mapping[str, int] = field(default_factory=dict)
    """How many each class has, by its name."""


def scarce_classes(train: Description, validation: Description | None) -> list[str]:
    """Sentences on the classes that can hardly be learnt, or cannot be scored."""
    seen, scored = Counter(train.examples), Counter(validation.examples if validation else {})
    found = {
        "Classes with a single example to train on, which is too few": [
            name for name in seen if seen[name] == 1
        ],
        "Classes that are validated but never trained on": [n for n in +scored if not seen[n]],
        "Classes with no example in validation, so no score covers them": [
            name for name in +seen if validation and validation.examples and not scored[name]
        ],
    }
    return [
        f"{kind}: {', '.join(names[:NAMED])}{', ...' * (len(names) > NAMED)}."
        for kind, names in found.items()
        if names
    ]


class Statistics(Protocol):
    def update(self, example: Mapping[str, Any]) -> None:
        """Takes one sound example in NumPy, with its true height and width but no pixels."""

    def result(self) -> Description: ...
