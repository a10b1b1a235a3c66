"""What `coldframe review` asks of a task."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

Corners = tuple[float, float, float, float]
"""Pixel xmin, ymin, xmax, ymax."""
LEAST = 0.3
"""Suspects that score under this, before any discount, are not listed."""


class Suspect(NamedTuple):
    """A label that may be wrong, or one that may be lacking."""

    example: int
    """Counts the calls of `Reviewer.update`, from 0."""
    kind: str
    score: float
    """From 0 to 1. It ranks, and is no probability."""
    reason: str
    label: str = ""
    suggested: str = ""
    box: Corners | None = None
    suggested_box: Corners | None = None
    others: Any = ()
    """[n, 4] corners of all the image's labels, for its picture."""


class Reviewer(Protocol):
    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> None:
        """As `Evaluator.update`."""

    def suspects(self, metrics: Mapping[str, float | None]) -> list[Suspect]:
        """`metrics` are the evaluator's, on the same examples."""

    def doubt(self, prediction: Mapping[str, Any]) -> tuple[float, str]:
        """How much a label for this image would teach, in any unit; and why, in words."""


def discounted(suspects: Iterable[Suspect], power: float) -> list[Suspect]:
    """A complaint that the model makes of one class again and again is likely its own fault."""
    seen: Counter[tuple[str, str, str]] = Counter()
    ranked = []
    for one in sorted((one for one in suspects if one.score >= LEAST), key=lambda one: -one.score):
        seen[key := (one.kind, one.label, one.suggested)] += 1
        ranked.append(one._replace(score=one.score / seen[key] ** power))
    return ranked
