"""Runs an experiment: checks, builds, restores, and then does what the mode asks."""

import contextlib
import errno
import math
import os
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from coldframe import files
from coldframe.configs.compare import advice
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loader import checked
from coldframe.console import log, show_log
from coldframe.dataloaders.checks import check_sample, explained
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.service import check_reachable
from coldframe.drawing.sheet import contact_sheet
from coldframe.engine import locks
from coldframe.engine.checkpoints import Checkpoints
from coldframe.engine.initial_weights import initialise
from coldframe.engine.inspection import draw_inputs
from coldframe.engine.learner import Learner
from coldframe.engine.modes import check_mode
from coldframe.engine.reporting import Reporter
from coldframe.engine.run_directory import RunDirectory
from coldframe.engine.scorer import Scorer
from coldframe.engine.strategy import Cluster, build_cluster
from coldframe.engine.trainer import Trainer
from coldframe.errors import ConfigError, UserError
from coldframe.tasks.base import Task, get_task

INPUT_PICTURES = 8


def run(
    config: ExperimentConfig,
    model_dir: files.PathLike,
    *,
    mode: str = "train_and_eval",
    strategy: tf.distribute.Strategy | None = None,
) -> dict[str, Any]:
    """Trains or evaluates in `model_dir`, resuming what is there. `config` is left unchanged.

    Returns the last line written to `metrics.jsonl`. A `strategy` takes the place of the one that
    `config.runtime` describes. Faults that the user can mend raise UserError.
    """
    check_mode(mode)
    show_log()
    config, model_dir = checked(config), os.path.expanduser(model_dir)
    trains, scores = mode.startswith("train"), mode != "train"
    if mode == "eval" and not Checkpoints(model_dir).steps():
        Checkpoints(model_dir).require()
    if config.runtime.deterministic:
        tf.config.experimental.enable_op_determinism()
    cluster = Cluster(strategy) if strategy else build_cluster(config.runtime)
    task = get_task(config.task)
    config.task = task.resolve()
    train_reader = _check_data(config, task, cluster, trains=trains, scores=scores)

    with _explained_failures(model_dir, cluster), contextlib.ExitStack() as stack:
        for role, is_taken in {"training": trains, "evaluating": scores}.items():
            if is_taken and cluster.is_chief:
                stack.enter_context(locks.hold(model_dir, role))
        reporter = Reporter(model_dir, config, cluster.is_chief)
        stack.callback(reporter.close)
        directory, checkpoints = RunDirectory(model_dir), Checkpoints(model_dir)
        if checkpoints.steps():
            directory.check_continues(config, train_reader.source.parts if train_reader else None)
        learner = Learner(config, task, cluster)
        if mode == "continuous_eval":
            return Scorer(learner, checkpoints, reporter).follow()

        state = _restore(learner, checkpoints)
        if train_reader and cluster.is_chief:
            directory.record_launch(config, train_reader.source.parts, learner.step)
            reporter.metrics.forget_after(learner.step)
            _announce(learner, model_dir)
            if learner.step == 0:
                _show_inputs(learner, reporter, train_reader)
        scorer = Scorer(learner, checkpoints, reporter) if scores else None
        if trains:
            on_the_way = scorer if mode == "train_and_eval" else None
            Trainer(learner, model_dir, reporter, on_the_way, state).train()
        if scorer:
            # `eval` may be given other data, whose score must not replace the best checkpoint.
            return scorer.finish(keep_best=trains)
        return (reporter.metrics.read("train") or [{}])[-1]


def _check_data(
    config: ExperimentConfig, task: Task[Any], cluster: Cluster, *, trains: bool, scores: bool
) -> Reader | None:
    """Checks the splits in use, turns epochs into steps, and gives the training data's reader."""
    readers = {}
    for name, is_used in {"train_data": trains, "validation_data": scores}.items():
        data = getattr(config.task, name)
        if not is_used:
            continue
        if not data.is_set:
            other = " To train without scoring, pass --mode=train." if name != "train_data" else ""
            raise ConfigError(f"task.{name}.input_path is not set.{other}")
        if data.is_training != (name == "train_data"):
            raise ConfigError(f"task.{name}.is_training must be {not data.is_training}.".lower())
        try:
            readers[name] = task.build_reader(data)
        except UserError as error:
            raise type(error)(f"task.{name}: {error}") from error
        check_sample(readers[name])
    if trains and (address := config.task.train_data.tf_data_service_address):
        check_reachable(address)
    if scores:
        task.build_evaluator()  # It reads annotation_file, which must not fail hours from now.
    trainer, data = config.trainer, config.task.train_data
    if trainer.train_epochs is not None:
        data.num_examples = data.num_examples or task.build_reader(data).count()
        steps = math.ceil(trainer.train_epochs * data.num_examples / config.examples_per_step)
        trainer.train_steps, trainer.train_epochs = steps, None
    if trains and cluster.is_chief:
        for note in advice(config):
            log.warning(note)
    return readers.get("train_data")


def _restore(learner: Learner, checkpoints: Checkpoints) -> dict[str, Any]:
    """Resumes if there is a checkpoint, and otherwise loads the initial weights."""
    checkpoint = checkpoints.latest()
    steps = learner.cluster.exchange([checkpoint.state["step"] if checkpoint else 0])[:, 0]
    if len(set(steps)) > 1:
        raise UserError(
            f"The workers see checkpoints of different steps: {steps.astype(int).tolist()}. "
            "Put --model_dir where all of them can read it."
        )
    if checkpoint is None:
        initialise(learner.model, learner.config.task)
        learner.optimizer.restart_averages()
        return {}
    learner.restore(checkpoint.arrays, checkpoint.path)
    log.info(f"Restored {checkpoint.path}")
    return checkpoint.state


def _show_inputs(learner: Learner, reporter: Reporter, reader: Reader) -> None:
    """Pictures of the training data, for TensorBoard."""
    if learner.config.trainer.input_pictures:
        task, data = learner.task, learner.config.task.train_data
        with explained(reader):
            pictures = task.summary_pictures(data)
            if inputs := draw_inputs(task, data, INPUT_PICTURES, learner.config.runtime.seed):
                pictures["inputs"] = contact_sheet(inputs)
        for name, picture in pictures.items():
            reporter.picture("train", name, 0, picture)


def _announce(learner: Learner, model_dir: str) -> None:
    config = learner.config
    if learner.step >= (config.trainer.train_steps or 0):
        log.info(f"{model_dir} is trained to step {learner.step}. For more, raise train_steps.")
        return
    log.info(
        f"Training {config.experiment or type(learner.task).__name__} in {model_dir}: "
        f"{config.trainer.train_steps:,} steps of {config.examples_per_step} examples, "
        f"{learner.model.count_params() / 1e6:.1f}M weights, {learner.dtype} on {learner.cluster}."
    )


@contextlib.contextmanager
def _explained_failures(model_dir: str, cluster: Cluster) -> Iterator[None]:
    """Failures of the machine, in words that say what is kept and what to do."""
    again = "The last complete checkpoint is kept; the same command resumes from it."
    full = f"{model_dir}: the disk is full. Free some space. {again}"
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(full) from error
        raise
    except tf.errors.OpError as error:
        if any(os.strerror(code) in error.message for code in (errno.ENOSPC, errno.EFBIG)):
            raise UserError(full) from error
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise UserError(
                "The device is out of memory. Lower global_batch_size, and raise "
                f"trainer.gradient_accumulation_steps to make up for it. {again}"
            ) from error
        lost = tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError
        if cluster.workers > 1 and isinstance(error, lost):
            raise UserError(f"Another worker has stopped. Restart them all. {again}") from error
        raise
