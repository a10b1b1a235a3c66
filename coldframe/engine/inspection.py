"""Reads an experiment's data as training would, and tells what is in it and what is wrong."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.dataloaders import checks
from coldframe.dataloaders.faults import FAULT, NOTES, Fault
from coldframe.dataloaders.reader import Batch, Reader
from coldframe.drawing.plots import plot_statistics
from coldframe.drawing.sheet import contact_sheet, png_bytes
from coldframe.engine import outputs
from coldframe.evaluation.statistics import Description
from coldframe.ops.tuning import internals
from coldframe.progress import progress
from coldframe.tasks.base import Task

PICTURES = 16
PLACES_PER_NOTE = 20


@dataclass
class Inspection:
    examples: int = 0
    """The sound ones."""
    faults: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """Of what is mended on the way, by description."""
    places: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The first records where each was mended."""
    description: Description = field(default_factory=Description)


def inspect_data(task: Task[Any], data: DataConfig, title: str) -> Inspection:
    """Decodes every example, going on past faults so that all are found."""
    reader = task.build_reader(_skipping(data))
    statistics = task.build_statistics(data)
    result = Inspection(faults=[str(fault) for fault in reader.source.damage()])
    with progress(title, reader.data.num_examples) as update:
        for seen, example in enumerate(checks.loaded_examples(reader), 1):
            if example[FAULT]:
                result.faults.append(checks.explain(reader, Fault.of(example)))
            else:
                _add(result, example)
                if statistics:
                    statistics.update(example)
            update(seen)
    if not result.faults:
        result.faults += map(str, checks.reviewed(reader, _sample(reader)))
    if not result.examples and not result.faults:
        result.faults.append(f"{reader.source.parts[0].path}: holds no examples.")
    if statistics:
        result.description = statistics.result()
    return result


def check_pictures(out: str, name: str) -> None:
    """Refuses what `write_pictures` would, before the data is read."""
    for kind in ("batch", "statistics"):
        outputs.check(os.path.join(out, f"{name}_{kind}.png"), outputs.is_png)


def write_pictures(
    task: Task[Any], data: DataConfig, inspection: Inspection, out: str, name: str, seed: int
) -> list[str]:
    """Draws the model's inputs with their labels, and plots the statistics. Gives the paths."""
    contents = {}
    if pictures := draw_inputs(task, data, PICTURES, seed):
        contents[f"{name}_batch.png"] = png_bytes(contact_sheet(pictures))
    description = inspection.description
    if description.bars or description.histograms:
        contents[f"{name}_statistics.png"] = plot_statistics(
            description.bars, description.histograms
        )
    for file, content in contents.items():
        outputs.write_png(os.path.join(out, file), content)
    return [os.path.join(out, file) for file in contents]


def draw_inputs(task: Task[Any], data: DataConfig, count: int, seed: int) -> list[np.ndarray]:
    data = _skipping(data)
    data.global_batch_size, data.tf_data_service_address = count, None
    data.seed = seed if data.seed is None else data.seed
    data.shuffle_buffer_size, data.prefetch_buffer_size = min(data.shuffle_buffer_size, 256), 1
    return _drawn(task, list(task.build_inputs(data).unbatch().take(count).as_numpy_iterator()))


def draw_batches(task: Task[Any], batches: Iterable[Batch], count: int) -> list[np.ndarray]:
    """The first `count` rows."""
    rows = (
        tf.nest.map_structure(lambda values, at=at: values.numpy()[at], batch[:2])
        for batch in batches
        for at in range(len(batch.position))
    )
    return _drawn(task, list(itertools.islice(rows, count)))


def _drawn(task: Task[Any], rows: list[tuple[Any, Any]]) -> list[np.ndarray]:
    with internals.plain_eager_ops():
        drawn = [task.draw_input(*row) for row in rows]
    return [picture for picture in drawn if picture is not None]


def _add(result: Inspection, example: dict[str, Any]) -> None:
    result.examples += 1
    for name, count in example[NOTES].items():
        if count:
            result.counts[name] += int(count)
            if len(result.places[name]) < PLACES_PER_NOTE:
                result.places[name].append(str(Fault.of(example)).removesuffix(": "))


def _skipping(data: DataConfig) -> DataConfig:
    data = checked_copy(data)
    data.skip_faulty_records = True
    return data


def _sample(reader: Reader) -> tf.data.Dataset:
    return reader.source.sample(checks.FILES_CHECKED, checks.RECORDS_CHECKED)
