"""Scores a trained model on any labelled data, and leaves its run as it is."""

import os
from typing import Any

import tensorflow as tf

from coldframe import files
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import TiledTaskConfig
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TaskConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.merge import merged
from coldframe.console import log, show_log
from coldframe.dataloaders.source import match_files
from coldframe.datasets import output
from coldframe.datasets.cache import check_kind, converted, is_dataset_source
from coldframe.datasets.output import converted_folder, shards
from coldframe.datasets.splits import no_such_split, scored_whole
from coldframe.engine import gpus
from coldframe.engine.data_checks import checked_reader
from coldframe.engine.learner import Learner
from coldframe.engine.runs.metrics_file import Line, plain
from coldframe.engine.runs.yardstick import scoring_files
from coldframe.engine.strategy import Cluster
from coldframe.engine.validation import Evaluation, ValidationPass
from coldframe.errors import ConfigError, DataError
from coldframe.inference.trained import ImageSize, open_trained
from coldframe.records.label_map import read_label_map
from coldframe.tasks.base import get_task

SPLITS = {"val": "validation", "test": "test"}
"""As a flag names each, and as a line of metrics does."""


def evaluate(
    model_dir: files.PathLike,
    *,
    split: str = "val",
    data: files.PathLike | None = None,
    image_size: ImageSize = None,
    tile: int | None = None,
) -> Line:
    """The scores of the weights that `load` takes, as a line of `metrics.jsonl` would hold them.

    `split` is val or test. `data` is a labelled folder, an annotation file, a converted dataset or
    records, in place of the run's own. Classes are joined by name. Nothing is written to the run.
    A detector or segmenter is scored in tiles with a longer side of `tile`; with 0, in none.
    """
    return score_run(model_dir, split, data, image_size, tile)[0]


def score_run(
    model_dir: files.PathLike,
    split: str,
    data: files.PathLike | None,
    image_size: ImageSize = None,
    tile: int | None = None,
) -> tuple[Line, Evaluation]:
    if split not in SPLITS:
        raise ConfigError(f'"{split}" is not a split that can be scored. Choose val or test.')
    learner, step = learner_for(model_dir, split, data, image_size, tile)
    evaluation = ValidationPass(learner).run()
    return plain(evaluation.line(step, SPLITS[split])), evaluation


def learner_for(
    model_dir: files.PathLike,
    split: str,
    data: files.PathLike | None,
    image_size: ImageSize = None,
    tile: int | None = None,
) -> tuple[Learner, int]:
    """The trained model, with this split as its validation data; and the step of its weights."""
    show_log()
    trained = open_trained(model_dir, image_size)
    config = trained.config
    _point_at(config, split, os.path.expanduser(data) if data else None)
    if tile is not None:
        if not isinstance(config.task, TiledTaskConfig):
            raise ConfigError("--tile is for a detector or a segmenter. Leave it out.")
        _set(config, {"task.tile": tile or None})
    # This may be another machine.
    config.trainer.validation_steps = -1
    config.runtime = RuntimeConfig(seed=config.runtime.seed)
    cluster = Cluster(tf.distribute.OneDeviceStrategy([*gpus.claim(), "CPU:0"][0]))
    task = get_task(config.task)
    config.task = task.resolve()
    try:
        checked_reader(task, "validation_data")
    except DataError as error:
        hint = "" if data else "\nIf the run's data has moved, name it with --data."
        raise DataError(f"{error}{hint}") from error
    learner = Learner(config, task, cluster)
    trained.fill(learner.model)
    learner.optimizer.restart_averages()
    return learner, trained.step


def _point_at(config: ExperimentConfig, split: str, source: str | None) -> None:
    """Makes `validation_data` the data to score."""
    task, data = config.task, config.task.validation_data
    if not source and split == "val":
        if not data.is_set:
            raise ConfigError("The model has no validation data. Name some with --data.")
        return
    _set(config, dict.fromkeys(scoring_files(config)))
    data.num_examples = None
    if not source and split == "train":
        own = task.train_data
        if not own.is_set:
            raise ConfigError("The model has no training data. Name some with --data.")
        data.input_path, data.decoder, data.file_type = own.input_path, own.decoder, own.file_type
        data.tfds_name, data.tfds_split = own.tfds_name, own.tfds_split
        return
    if not source and task.test_data.input_path:
        named, data.num_examples = task.test_data.input_path, task.test_data.num_examples
    elif not source and data.tfds_name:
        data.tfds_split = "test"
        return
    else:
        named = source or _test_shards_beside(data)
    data.input_path, data.tfds_name = named, ""
    if isinstance(named, str) and is_dataset_source(named):
        _take_dataset(task, named, split)


def _take_dataset(task: TaskConfig, source: str, split: str) -> None:
    if not (folder := converted_folder(source)):
        folder, split = str(converted(source, only=split, task=task.label_kind)), "train"
    elif (splits := list(output.read_summary(folder)["splits"])) == ["train"]:
        log.info(scored_whole(source))
        split = "train"
    elif split not in splits:
        raise no_such_split(source, split, splits)
    check_kind(source, folder, task.label_kind)
    data = task.validation_data
    if data.decoder.type == "sequence_decoder":  # Unless the dataset says so, it holds no clips.
        data.decoder.type = "simple_decoder"
    described: Any = nodes.from_file(os.path.join(folder, output.CONFIG)).value
    if settings := described["task"].value.get("validation_data"):
        merged(data, settings)
    data.input_path, data.num_examples = shards(folder, split), None
    if data.decoder.type == "simple_decoder" and _is_numbered_apart(task, folder):
        data.decoder.type = "label_map_decoder"


def _is_numbered_apart(task: TaskConfig, folder: str) -> bool:
    """Whether the dataset's classes must be joined with the run's by name, and not by id."""
    own = {entry.id: entry.name for entry in task.classes or ()}
    label_map = os.path.join(folder, output.LABEL_MAP)
    theirs = read_label_map(label_map, use_display_name=True) if files.exists(label_map) else {}
    if theirs.items() <= own.items():
        return False
    if all(name == str(id) for id, name in own.items()) and not {*own.values()} & {
        *theirs.values()
    }:
        log.warning(f"The run's classes have no names, so those in {label_map} are taken by id.")
        return False
    return True


def _test_shards_beside(data: DataConfig) -> str:
    """A data.yaml of format version 1 did not name them."""
    folder = os.path.dirname(match_files(data.input_path)[0]) if data.is_set else ""
    if not (folder and converted_folder(folder) and files.glob(shards(folder, "test"))):
        raise DataError(
            "The run's data has no test split. Name one with --data, or set "
            "task.test_data.input_path in the run's params.yaml."
        )
    return shards(folder, "test")


def _set(config: ExperimentConfig, values: dict[str, Any]) -> None:
    merged(config, nodes.from_python(values, "evaluate"))
