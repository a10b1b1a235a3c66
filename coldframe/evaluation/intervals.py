"""How sure a score is: it is computed again for sets of images drawn from those scored."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coldframe.console import Table
from coldframe.evaluation.base import Resampling, Scores

DRAWS = 1000
COLUMN = "95% interval"
FEW_IMAGES = 20
REACH = 2
"""Copies of images flatter AP less than new images do: by about a third as much, in simulation."""
_WEIGHTS_AT_ONCE = 2**21


class Draws(NamedTuple):
    """Evaluations with the same `images` drew the same sets, so their values are pairs."""

    images: str
    values: Mapping[str, np.ndarray]
    """[DRAWS] by metric. NaN where it is not defined."""


def drawn(resampling: Resampling) -> Draws:
    """Which sets are drawn depends on the keys alone, and not on their order."""
    keys, random = resampling.keys, np.random.default_rng(0)
    places = np.argsort(np.argsort(keys, kind="stable"))
    step = max(_WEIGHTS_AT_ONCE // len(keys), 1)
    blocks = []
    for start in range(0, DRAWS, step):
        chosen = random.integers(len(keys), size=(min(step, DRAWS - start), len(keys)))
        counts = np.array([np.bincount(row, minlength=len(keys)) for row in chosen], np.float32)
        with np.errstate(invalid="ignore", divide="ignore"):
            blocks.append(resampling.figures(counts[:, places]))
    values = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return Draws(hashlib.sha256(ascii(sorted(keys)).encode()).hexdigest()[:16], values)


def middle(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high


def interval(score: float, values: np.ndarray) -> tuple[float, float] | None:
    """The middle 95% of the drawn `values`, allowing for a figure that few images flatter.

    AP is one: the draws lie above the score, as the score lies above the AP of endless images. So
    they are centred on the score, and the far end is moved by REACH times their excess.
    """
    if not len(values := values[np.isfinite(values)]):
        return None
    excess = float(values.mean()) - score
    low, high = middle(values - excess)
    low, high = low - REACH * max(excess, 0), high - REACH * min(excess, 0)
    least, most = 0.0 if values.min() >= 0 else -np.inf, 1.0 if values.max() <= 1 + 1e-6 else np.inf
    return min(max(low, least), score), max(min(high, most), score)


def add_intervals(scores: Scores) -> Draws | None:
    """Adds NAME_low and NAME_high to the metrics, and a column to the tables."""
    if not scores.resampling or len(scores.resampling.keys) < 2:
        return None
    draws = drawn(scores.resampling)
    found = {
        name: ends
        for name, values in draws.values.items()
        if (score := scores.metrics.get(name)) is not None and (ends := interval(score, values))
    }
    overall = {name: draws.values[name] for name in found if "/" not in name}
    for name in overall:
        scores.metrics[f"{name}_low"], scores.metrics[f"{name}_high"] = found[name]
    texts = {name: span(*ends) for name, ends in found.items()}
    columns = scores.resampling.columns
    for index, (table, (column, prefix)) in enumerate(zip(scores.tables, columns, strict=False)):
        cells = [texts.get(f"{prefix}{row[0]}", "") for row in table.rows]
        scores.tables[index] = _with_column(table, table.columns.index(column) + 1, cells)
    if not columns:
        rows = [(name, scores.metrics[name], texts[name]) for name in overall]
        scores.tables.append(Table("How sure", ["Figure", "Score", COLUMN], rows))
    if (count := len(scores.resampling.keys)) < FEW_IMAGES:
        scores.advice.append(
            f"With only {count} images to draw from, even the intervals are rough."
        )
    return draws._replace(values=overall)


def span(low: float, high: float) -> str:
    return f"{low:.3f} to {high:.3f}"


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without those that are NaN."""
    return np.asarray(np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1))


def _with_column(table: Table, at: int, cells: Sequence[str]) -> Table:
    rows = [[*row[:at], cell, *row[at:]] for row, cell in zip(table.rows, cells, strict=True)]
    follows_two = any(isinstance(row[at - 2], float) for row in table.rows)
    title = f"{COLUMN} of {table.columns[at - 1]}" if follows_two else COLUMN
    columns = [*table.columns[:at], title, *table.columns[at:]]
    return dataclasses.replace(table, columns=columns, rows=rows)
