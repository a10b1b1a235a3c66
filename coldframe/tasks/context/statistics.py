"""Adds the sizes of memory banks to the description of a dataset."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.errors import plural
from coldframe.evaluation.statistics import Description, Statistics


class BankStatistics:
    def __init__(self, others: Statistics, limit: int) -> None:
        self._others, self._limit = others, limit
        self._rows = array("f")

    def update(self, example: Mapping[str, Any]) -> None:
        self._others.update(example)
        self._rows.append(len(example.get("context_features", ())))

    def result(self) -> Description:
        description, rows = self._others.result(), np.array(self._rows, int)
        if len(rows):
            description.histograms["rows in the bank"] = self._rows
            description.notes.append(
                f"Banks have {np.median(rows):g} rows at the median and {rows.max():,} at most. "
                f"{plural(np.sum(rows == 0), 'frame')} had an empty bank, and "
                f"max_num_context_features ({self._limit}) cuts that of "
                f"{np.sum(rows > self._limit):,}."
            )
        return description
