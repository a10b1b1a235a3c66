"""Carries weights from a model with other classes or parts to this one, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from coldframe.console import log, printable
from coldframe.models.weights import named_weights
from coldframe.records.coco_classes import plain_name
from coldframe.tasks.base import Task

Names = Sequence[str | None]
"""What each output of a model stands for; None where one is unused."""
NAMES_SHOWN = 12


def rearranged(
    stored: Mapping[str, np.ndarray],
    stored_names: Names | None,
    model: keras.Model,
    task: Task[Any],
    wanted: Sequence[str],
) -> dict[str, np.ndarray]:
    """`stored`, with each of the `wanted` weights that has a row per output laid out for `model`.

    Rows of new names keep the model's own values. A weight that cannot be laid out is left out.
    """
    names, result = task.output_names(task.config.as_dict()), dict(stored)
    if not names or list(names) == list(stored_names or ()):
        return result
    weights = named_weights(model)
    wider = named_weights(task.build_wider_model())
    shared = [name for name in wanted if name in stored and name in wider]
    by_output = [name for name in shared if wider[name].shape != weights[name].shape]
    # A model with a layer for each output grows by whole weights, which names cannot place.
    is_by_layer = len(wider) > len(weights) and len(wanted) == len(weights)
    sources = _sources(names, stored_names or ())
    is_nameless = not sources and (_are_ids(names) or _are_ids(stored_names or ()))
    if is_by_layer or is_nameless or not stored_names:
        if is_by_layer or any(stored[n].shape == tuple(weights[n].shape) for n in by_output):
            log.warning(
                "The initial weights cannot be matched by name, so their outputs are taken in "
                f"order. Check that they stood for: {listed([n for n in names if n])}."
            )
        return result
    for name in by_output:
        counts = len(stored_names), len(names)
        laid_out = _lay_out(
            result.pop(name), weights[name].numpy(), wider[name].shape, counts, sources, task
        )
        if laid_out is not None:
            result[name] = laid_out
    if any(name in result for name in by_output):
        _tell(names, stored_names, sources)
    return result


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if names[NAMES_SHOWN:] else ""
    return printable(", ".join(names[:NAMES_SHOWN])) + more


def _sources(names: Names, stored: Names) -> dict[int, int]:
    """The stored output of each new one. Spelling counts only where it tells names apart."""
    exact = {name: index for index, name in enumerate(stored) if name}
    folded = {plain_name(name): index for name, index in exact.items() if name not in names}
    found = {
        index: exact.get(name, folded.get(plain_name(name)))
        for index, name in enumerate(names)
        if name
    }
    return {index: source for index, source in found.items() if source is not None}


def _are_ids(names: Names) -> bool:
    return all(name is None or name.isdecimal() for name in names)


def _lay_out(
    old: np.ndarray,
    new: np.ndarray,
    wider_shape: Sequence[int],
    counts: tuple[int, int],
    sources: Mapping[int, int],
    task: Task[Any],
) -> np.ndarray | None:
    """Along one axis there are groups, such as anchors, each of some fixed rows and the outputs.

    How much that axis grows with one more output tells the number of groups.
    """
    growth = np.subtract(wider_shape, new.shape)
    axis, groups = int(growth.argmax()), int(growth.max())
    if np.count_nonzero(growth) != 1 or groups < 1 or new.shape[axis] % groups:
        return None
    fixed = new.shape[axis] // groups - counts[1]
    fitting = (*new.shape[:axis], groups * (fixed + counts[0]), *new.shape[axis + 1 :])
    is_known = task.outputs_end_groups or (groups, fixed) == (1, 0)
    if old.shape != fitting or not is_known:
        return None
    rows = {row: row for row in range(fixed)} | {fixed + a: fixed + b for a, b in sources.items()}
    target, source = (
        (np.arange(groups)[:, None] * (fixed + count) + np.array(list(own), int)).ravel()
        for count, own in ((counts[1], rows.keys()), (counts[0], rows.values()))
    )
    result = new.copy()
    np.moveaxis(result, axis, 0)[target] = np.moveaxis(old, axis, 0)[source]
    return result


def _tell(names: Names, stored: Names, sources: Mapping[int, int]) -> None:
    new = [name for index, name in enumerate(names) if name and index not in sources]
    dropped = [name for index, name in enumerate(stored) if name and index not in sources.values()]
    lists = {"New, so untrained": new, "Dropped": dropped}
    log.warning(
        f"{len(sources):,} of {len(sources) + len(new):,} outputs keep their weights, by name."
        + "".join(f" {title}: {listed(members)}." for title, members in lists.items() if members)
    )
