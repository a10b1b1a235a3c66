"""Resolves a config against its data and the devices, once, before anything is built."""

import copy
import functools
import math
import statistics
import time
import timeit
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.configs.auto import AUTO, USUAL_MINUTES, Means, take_stored
from coldframe.configs.compare import advice
from coldframe.configs.experiment import ExperimentConfig, TrainerConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.console import log
from coldframe.dataloaders.reader import Reader
from coldframe.engine.batch_size import settle_batch
from coldframe.engine.budget import Budget
from coldframe.engine.data_checks import checked_reader, note_overlap
from coldframe.engine.length import count_steps, take_stored_length
from coldframe.engine.runs.continuation import begun_with
from coldframe.engine.strategy import Cluster, build_cluster
from coldframe.tasks.base import Task, get_task


class Plan(NamedTuple):
    config: ExperimentConfig
    task: Task[Any]
    cluster: Cluster
    train_reader: Reader | None
    written_for: int | None
    """`reference_batch_size` as the user's settings have it, before the schedule was scaled."""
    budget: Budget | None
    written: TrainerConfig
    """With the schedule as it was before any budget stretched it."""
    has_auto_views: bool
    """Whether `cached_views` was derived just now."""


ACCELERATOR_SPEED = 5e12
"""A modest card's. It only sizes the input: the steps follow the speed that is measured."""


def means_of(minutes: float | None, accelerators: int) -> Means:
    if accelerators:
        return Means(True, minutes or math.inf, accelerators * ACCELERATOR_SPEED)
    return Means(False, minutes, cpu_speed()) if minutes else Means()


@functools.cache
def cpu_speed() -> float:
    """Floating-point operations a second in a matrix product, on the cores that are free now."""
    side, rounds = 768, 8
    matrix = tf.ones([side, side])
    seconds = statistics.median(timeit.repeat(lambda: matrix @ matrix, number=rounds, repeat=7))
    return 2 * side**3 * rounds / seconds


def make_plan(
    config: ExperimentConfig,
    model_dir: str,
    mode: str,
    strategy: tf.distribute.Strategy | None = None,
    minutes: float | None = None,
    started: float | None = None,
) -> Plan:
    """It reads `model_dir`, and writes nothing there."""
    config = checked_copy(config)
    trains, scores = mode.startswith("train"), mode != "train"
    cluster = Cluster(strategy) if strategy else build_cluster(config.runtime)
    # A TPU's operations repeat anyway, and with this switch XLA refuses some that it needs.
    if config.runtime.deterministic and not cluster.is_tpu:
        tf.config.experimental.enable_op_determinism()
    is_auto, on_cpu = config.trainer.train_epochs == AUTO, cluster.device_type == "CPU"
    budget = Budget.of(minutes, started)
    if is_auto and on_cpu and not (budget or config.runtime.deterministic):
        budget = Budget(USUAL_MINUTES, started or time.monotonic(), is_ceiling=True)
    if stored := begun_with(model_dir, trains):
        take_stored(config.task, stored)
    has_auto_views = config.task.cached_views == AUTO
    means = means_of(budget.minutes if budget else None, 0 if on_cpu else cluster.replicas)
    # Workers must size their models alike.
    task = get_task(config.task, means._replace(speed=cluster.exchange([means.speed]).min()))
    config.task = task.resolve()
    train_reader = checked_reader(task, "train_data") if trains else None
    validation_reader = checked_reader(task, "validation_data") if scores else None
    written_for = config.task.train_data.reference_batch_size
    settle_batch(config, task, cluster, model_dir, trains=trains)
    count_steps(config, task, says_why=not stored and (not budget or budget.is_ceiling))
    if budget and validation_reader and not validation_reader.data.num_examples:
        config.task.validation_data.num_examples = validation_reader.count()
    written = copy.deepcopy(config.trainer)
    if stored and (is_auto or budget):
        take_stored_length(config, stored)
    if train_reader and cluster.is_chief:
        note_overlap(config.task, train_reader, validation_reader)
        for note in advice(config):
            log.warning(note)
    return Plan(config, task, cluster, train_reader, written_for, budget, written, has_auto_views)
