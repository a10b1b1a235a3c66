"""Checks a run's data before anything is built."""

import contextlib
import math
import os
import re
from collections.abc import Sequence
from typing import Any

from coldframe import files
from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.console import log
from coldframe.dataloaders.checks import check_sample
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.service import check_reachable
from coldframe.dataloaders.source import Part, match_files
from coldframe.datasets.cache import changed_source, is_dataset_source
from coldframe.engine.runs.fingerprints import copies
from coldframe.errors import ConfigError, DataError, UserError
from coldframe.tasks.base import Task

_SHARD = re.compile(r"(train|val|test)-\d{5}-of-\d{5}\.tfrecord")


def checked_reader(task: Task[Any], name: str) -> Reader:
    """The reader of `train_data` or `validation_data`, whose first records are sound."""
    data: DataConfig = getattr(task.config, name)
    if not data.is_set:
        other = " To train without scoring, pass --mode=train." if name != "train_data" else ""
        raise ConfigError(f"task.{name}.input_path is not set.{other}")
    if data.is_training != (name == "train_data"):
        raise ConfigError(f"task.{name}.is_training must be {not data.is_training}.".lower())
    try:
        reader = task.build_reader(data)
    except UserError as error:
        raise type(error)(f"task.{name}: {error}") from error
    check_sample(reader)
    if source := changed_source(reader.source.parts[0].path):
        log.warning(
            f"task.{name} names records that were converted from {source} before it changed. To "
            "use it as it is now, give it as input_path again, or to `evaluate` as --data."
        )
    if data.is_training and data.tf_data_service_address:
        check_reachable(data.tf_data_service_address)
    if not data.is_training:
        task.build_evaluator()  # It reads annotation_file, which must not fail hours from now.
    return reader


def note_overlap(config: TaskConfig, train: Reader, validation: Reader | None) -> None:
    """Says so if training reads files that are meant to be held out."""
    parts = train.source.parts
    held_out = {
        "validation": validation.source.parts if validation else (),
        "test": _present(config.test_data.input_path, parts),
    }
    held_out["validation"] = held_out["validation"] or _present(
        config.validation_data.input_path, parts
    )
    noted = set()
    for name, others in held_out.items():
        if shared := _shared(parts, others):
            noted.update(shared)
            log.warning(
                f"Training reads {len(shared):,} of the {len(others):,} {name} files, or copies "
                f"of them, such as {shared[0]}. The {name} scores will be too good."
            )
    splits = {p.path: m[1] for p in parts if (m := _SHARD.fullmatch(os.path.basename(p.path)))}
    held = [path for path, split in splits.items() if split != "train" and path not in noted]
    if held and "train" in splits.values():
        log.warning(
            f"Training also reads {held[0]}, of another split. To hold it out, end "
            "task.train_data.input_path with /train-*.tfrecord."
        )


def _present(input_path: Any, train: Sequence[Part]) -> list[Part]:
    """The files of a split that this launch does not use, so which need not exist."""
    # A recipe may name a bucket that this machine cannot reach.
    if input_path and files.is_remote(str(input_path)) <= files.is_remote(train[0].path):
        with contextlib.suppress(DataError, OSError):
            if not (isinstance(input_path, str) and is_dataset_source(input_path)):
                return [Part(path) for path in match_files(input_path)]
    return []


def _shared(parts: Sequence[Part], others: Sequence[Part]) -> list[str]:
    """Two TFDS splits may take different records of one file."""
    own, theirs = ({part.path: part for part in group} for group in (parts, others))
    pairs = [(own[a], theirs[b]) for a, b in copies(list(own), list(theirs))]
    return [a.path for a, b in pairs if a.skip < _end(b) and b.skip < _end(a)]


def _end(part: Part) -> float:
    return math.inf if part.take < 0 else part.skip + part.take
