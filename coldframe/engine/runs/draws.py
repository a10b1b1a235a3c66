"""A run's resampled scores, kept for each step that was scored, and the paired test on them."""

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coldframe import files
from coldframe.evaluation.intervals import Draws, middle

FORMAT_VERSION = 1


class Difference(NamedTuple):
    value: float
    low: float
    high: float
    p: float
    """Twice the share of the draws in which the difference has the rarer sign."""

    @property
    def is_real(self) -> bool:
        return self.low > 0 or self.high < 0


def write_draws(model_dir: str, line: Mapping[str, Any], draws: Draws) -> None:
    values = {
        name: [round(value, 6) if np.isfinite(value) else None for value in own.tolist()]
        for name, own in draws.values.items()
    }
    content = {"format_version": FORMAT_VERSION, "images": draws.images, "values": values}
    content["scores"] = {name: line[name] for name in values}
    files.write_atomically(_path(model_dir, line), json.dumps(content))


def read_draws(model_dir: str, line: Mapping[str, Any]) -> Draws | None:
    """Those of this line of metrics. The same step may since have been scored on other data."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(files.read_bytes(_path(model_dir, line)))
        is_own = all(np.isclose(line[name], own, 1e-4) for name, own in stored["scores"].items())
        if is_own and stored["format_version"] <= FORMAT_VERSION:
            values = {name: np.array(own, float) for name, own in stored["values"].items()}
            return Draws(stored["images"], values)
    return None


def difference(value: float, first: np.ndarray, second: np.ndarray) -> Difference | None:
    """`value` is the second's score less the first's. Both have drawn the same sets of images."""
    gaps = (second - first)[np.isfinite(second - first)]
    if not len(gaps):
        return None
    rarer = min(np.count_nonzero(gaps <= 0), np.count_nonzero(gaps >= 0))
    return Difference(value, *middle(gaps), min(2 * (rarer + 1) / (len(gaps) + 1), 1.0))


def _path(model_dir: str, line: Mapping[str, Any]) -> str:
    return os.path.join(model_dir, "resampled", f"step-{line['step']}.json")
