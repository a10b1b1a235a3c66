"""Resolves a config against its data and the devices, once, before anything is built."""

from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.configs.compare import advice
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.console import log
from coldframe.dataloaders.reader import Reader
from coldframe.engine.batch_size import settle_batch
from coldframe.engine.data_checks import checked_reader, count_steps, note_overlap
from coldframe.engine.strategy import Cluster, build_cluster
from coldframe.tasks.base import Task, get_task


class Plan(NamedTuple):
    config: ExperimentConfig
    task: Task[Any]
    cluster: Cluster
    train_reader: Reader | None
    written_for: int | None
    """`reference_batch_size` as the user's settings have it, before the schedule was scaled."""


def make_plan(
    config: ExperimentConfig,
    model_dir: str,
    mode: str,
    strategy: tf.distribute.Strategy | None = None,
) -> Plan:
    """It reads `model_dir`, and writes nothing there."""
    config = checked_copy(config)
    trains, scores = mode.startswith("train"), mode != "train"
    cluster = Cluster(strategy) if strategy else build_cluster(config.runtime)
    # A TPU's operations repeat anyway, and with this switch XLA refuses some that it needs.
    if config.runtime.deterministic and not cluster.is_tpu:
        tf.config.experimental.enable_op_determinism()
    task = get_task(config.task)
    config.task = task.resolve()
    train_reader = checked_reader(task, "train_data") if trains else None
    validation_reader = checked_reader(task, "validation_data") if scores else None
    written_for = config.task.train_data.reference_batch_size
    settle_batch(config, task, cluster, model_dir, trains=trains)
    count_steps(config, task)
    if train_reader and cluster.is_chief:
        note_overlap(config.task, train_reader, validation_reader)
        for note in advice(config):
            log.warning(note)
    return Plan(config, task, cluster, train_reader, written_for)
