"""A confusion matrix as a table for the report."""

from collections.abc import Sequence

import numpy as np

from coldframe.console import Table

CLASSES_SHOWN = 24


def confusion_table(title: str, matrix: np.ndarray, names: Sequence[str]) -> Table:
    """Rows are true, columns predicted. Of many classes, it shows those most confused."""
    totals = matrix.sum(axis=0) + matrix.sum(axis=1)
    used = np.flatnonzero(totals)
    wrong = (totals - 2 * matrix.diagonal())[used]
    shown = np.sort(used[np.argsort(-wrong, kind="stable")[:CLASSES_SHOWN]])
    labels = [names[at] for at in shown] + ["(others)"] * (len(used) > len(shown))
    place = np.full(len(matrix), len(labels) - 1)
    place[shown] = range(len(shown))
    folded = np.zeros((len(labels),) * 2, np.int64)
    np.add.at(folded, np.ix_(place[used], place[used]), matrix[np.ix_(used, used)])
    rows = [[label, *counts] for label, counts in zip(labels, folded.tolist(), strict=True)]
    return Table(title, ["true \\ predicted", *labels], rows, is_matrix=True)
