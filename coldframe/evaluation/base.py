"""What the engine asks of an evaluator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from coldframe.console import Plot, Table

HEADLINES = (
    *("mask_AP", "mask_AP50", "AP", "AP50", "AP75", "median_error_px", "PCK", "hit@1", "hit@5"),
    *("accuracy", "mean_iou", "loss"),
)
"""The metrics that `compare` shows where a run has them, besides that of its best checkpoint."""


@dataclass
class Scores:
    """The outcome of an evaluation. `metrics` goes to `metrics.jsonl`; None means undefined."""

    metrics: dict[str, float | None]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)
    """Tables for the report alone."""
    plots: list[Plot] = field(default_factory=list)


class Evaluator(Protocol):
    """Scores one pass over the validation data. A new one is built for each pass."""

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float | None:
        """Takes one example as the decoder parsed it, uncut, and the task's prediction for it.

        Both hold NumPy values without a batch axis. It may return how wrong the prediction is,
        in any unit, so that the report can show the worst examples.
        """

    def result(self) -> Scores: ...
