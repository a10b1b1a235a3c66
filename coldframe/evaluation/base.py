"""What the engine asks of an evaluator."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from coldframe.console import Plot, Table
from coldframe.errors import plural

HEADLINES = (
    *("mask_AP", "mask_AP50", "AP", "AP50", "AP75", "median_error_px", "PCK", "hit@1", "hit@5"),
    *("accuracy", "mean_iou", "loss"),
)
"""The metrics that `compare` shows where a run has them, besides that of its best checkpoint."""


class Resampling(NamedTuple):
    """How to score again with some images counted twice and others not, which gives intervals."""

    keys: Sequence[str]
    """What each image is called, alike in every run that scores it."""
    figures: Callable[[np.ndarray], Mapping[str, np.ndarray]]
    """From [draws, images] counts to [draws] values of each metric. NaN means undefined."""
    columns: Sequence[tuple[str, str]] = ()
    """For the first tables: a column to give intervals, and what its metrics' names have before
    the first cell of their row, as in `[("Score", ""), ("AP", "AP/")]`."""


@dataclass
class Scores:
    """The outcome of an evaluation. `metrics` goes to `metrics.jsonl`; None means undefined."""

    metrics: dict[str, float | None]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)
    """Tables for the report alone."""
    plots: list[Plot] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What to try next, for the report. Each sentence states the figure that it rests on."""
    resampling: Resampling | None = field(default=None, compare=False, repr=False)


def example_key(example: Mapping[str, Any]) -> str:
    """For `Resampling.keys`: a checksum of the image, or else its name."""
    content = example.get("image")
    if isinstance(content, bytes):
        return f"{zlib.crc32(content):08x}{len(content):x}"
    return repr(example.get("file_name") or example.get("source_id"))


def not_finite_notes(count: int, noun: str, *, are_wrong: bool = False) -> list[str]:
    """Such predictions were left out, unless they `are_wrong`."""
    which = f"{plural(count, noun)} with NaN or infinite values"
    note = f"Counted {which} as wrong." if are_wrong else f"Left out {which}."
    return [f"{note} Training may have diverged: try a lower learning rate."] if count else []


class Evaluator(Protocol):
    """Scores one pass over the validation data. A new one is built for each pass."""

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> float | None:
        """Takes one example as the decoder parsed it, uncut, and the task's prediction for it.

        Both hold NumPy values without a batch axis. It may return how wrong the prediction is,
        in any unit, so that the report can show the worst examples.
        """

    def result(self) -> Scores: ...
