"""Scores a trained model on any labelled data, and leaves its run as it is."""

import os
from typing import Any

from coldframe import files
from coldframe.configs import nodes
from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig
from coldframe.configs.merge import Merger
from coldframe.console import log, show_log
from coldframe.dataloaders.source import match_files
from coldframe.datasets import output
from coldframe.datasets.cache import is_dataset_source, records_folder
from coldframe.datasets.folders import converted_folder, shards, summary_in
from coldframe.engine.checkpoints import Checkpoints
from coldframe.engine.data_checks import checked_reader
from coldframe.engine.learner import Learner
from coldframe.engine.metrics_file import Line, plain
from coldframe.engine.run_directory import RunDirectory
from coldframe.engine.strategy import build_cluster
from coldframe.engine.validation import Evaluation, Validator
from coldframe.engine.yardstick import scoring_files
from coldframe.errors import ConfigError, DataError
from coldframe.tasks.base import get_task

SPLITS = {"val": "validation", "test": "test"}
"""As a flag names each, and as a line of metrics does."""


def evaluate(
    model_dir: files.PathLike, *, split: str = "val", data: files.PathLike | None = None
) -> Line:
    """The scores of the weights that `load` takes, as a line of `metrics.jsonl` would hold them.

    `split` is val or test. `data` is a labelled folder, an annotation file, a converted dataset or
    records, in place of the run's own. Classes are joined by name. Nothing is written to the run.
    """
    return score_run(model_dir, split, data)[0]


def score_run(
    model_dir: files.PathLike, split: str, data: files.PathLike | None
) -> tuple[Line, Evaluation]:
    if split not in SPLITS:
        raise ConfigError(f'"{split}" is not a split that can be scored. Choose val or test.')
    show_log()
    model_dir = os.path.expanduser(model_dir)
    checkpoint = Checkpoints(model_dir).require(prefer_best=True)
    config = RunDirectory(model_dir).config()
    _point_at(config, split, os.path.expanduser(data) if data else None)
    # The run has saved what it took from these, and this may be another machine.
    config.task.init_checkpoint, config.trainer.validation_steps = None, -1
    config.runtime = RuntimeConfig(distribution_strategy="one_device", seed=config.runtime.seed)
    cluster = build_cluster(config.runtime)
    task = get_task(config.task)
    config.task = task.resolve()
    try:
        checked_reader(task, "validation_data")
    except DataError as error:
        hint = "" if data else "\nIf the run's data has moved, name it with --data."
        raise DataError(f"{error}{hint}") from error
    learner = Learner(config, task, cluster)
    learner.restore({f"model/{k}": v for k, v in checkpoint.weights().items()}, checkpoint.path)
    evaluation = Validator(learner).run()
    return plain(evaluation.line(checkpoint.state["step"], SPLITS[split])), evaluation


def _point_at(config: ExperimentConfig, split: str, source: str | None) -> None:
    """Makes `validation_data` the data to score."""
    task, data = config.task, config.task.validation_data
    if task.classes:
        task.label_map = None
    if not source and split == "val":
        if not data.is_set:
            raise ConfigError("The run has no validation data. Name some with --data.")
        return
    _set(config, dict.fromkeys(scoring_files(config)))
    data.num_examples = None
    if source and is_dataset_source(source):
        _take_dataset(config, source, split)
    elif source:
        data.input_path, data.tfds_name = source, ""
    elif task.test_data.input_path:
        data.input_path, data.tfds_name = task.test_data.input_path, ""
        data.num_examples = task.test_data.num_examples
    elif data.tfds_name:
        data.tfds_split = "test"
    else:
        data.input_path = _test_shards_beside(data)


def _take_dataset(config: ExperimentConfig, source: str, split: str) -> None:
    folder = records_folder(source, hold_out=False)
    splits = list(summary_in(folder)["splits"])
    if splits == ["train"]:
        log.info(f"{source} has no splits, so all of it is scored, even what the run trained on.")
        split = "train"
    elif split not in splits:
        raise DataError(
            f"{source}: has no {split} split, but {' and '.join(splits)}. Choose with --split, or "
            "give --data the folder or annotation file of one split."
        )
    else:
        log.info(f"Scoring the {split} split of {source}.")
    described: Any = nodes.from_file(os.path.join(folder, output.CONFIG)).value
    data = config.task.validation_data
    merger = Merger(data)
    merger.apply(described["task"].value["validation_data"])
    merger.finish()
    data.input_path, data.num_examples = shards(folder, split), None
    # Each dataset numbers its classes in its own way.
    is_named = any(entry.name != str(entry.id) for entry in config.task.classes or ())
    if is_named and data.decoder.type == "simple_decoder":
        data.decoder.type = "label_map_decoder"


def _test_shards_beside(data: DataConfig) -> str:
    """A data.yaml of format version 1 did not name them."""
    folder = os.path.dirname(match_files(data.input_path)[0]) if data.is_set else ""
    if not (folder and converted_folder(folder) and files.glob(shards(folder, "test"))):
        raise DataError(
            "The run's data has no test split. Name one with --data, or set "
            "task.test_data.input_path in the run's params.yaml."
        )
    return shards(folder, "test")


def _set(config: ExperimentConfig, values: dict[str, None]) -> None:
    merger = Merger(config)
    merger.apply(nodes.from_python(values, "evaluate"))
    merger.finish()
