"""Runs an experiment: checks, builds, restores, and then does what the mode asks."""

import contextlib
import errno
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from coldframe import files
from coldframe.configs.compare import advice
from coldframe.configs.effects import effect_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.loader import checked
from coldframe.console import log, show_log
from coldframe.dataloaders.checks import explained
from coldframe.dataloaders.reader import Reader
from coldframe.drawing.sheet import contact_sheet
from coldframe.engine.callbacks.reporter import Reporter
from coldframe.engine.data_checks import checked_reader, count_steps, note_overlap
from coldframe.engine.inspection import draw_inputs
from coldframe.engine.learner import Learner
from coldframe.engine.modes import check_mode
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.continuation import Continuation
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.fingerprints import fingerprint
from coldframe.engine.runs.metrics_file import Line
from coldframe.engine.runs.yardstick import changes_since_best, departures
from coldframe.engine.scorer import Scorer, follow
from coldframe.engine.strategy import Cluster, build_cluster
from coldframe.engine.trainer import Trainer
from coldframe.engine.validation import Validator
from coldframe.engine.weights.initial import initialise
from coldframe.errors import DataError, UserError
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
    cluster = Cluster(strategy) if strategy else build_cluster(config.runtime)
    # A TPU's operations repeat anyway, and with this switch XLA refuses some that it needs.
    if config.runtime.deterministic and not cluster.is_tpu:
        tf.config.experimental.enable_op_determinism()
    task = get_task(config.task)
    config.task = task.resolve()
    train_reader = checked_reader(task, "train_data") if trains else None
    validation_reader = checked_reader(task, "validation_data") if scores else None
    count_steps(config, task)
    if train_reader and cluster.is_chief:
        note_overlap(config.task, train_reader, validation_reader)
        for note in advice(config):
            log.warning(note)

    with _explained_failures(model_dir, cluster), contextlib.ExitStack() as stack:
        for role, is_taken in {"training": trains, "evaluating": scores}.items():
            if is_taken and cluster.is_chief:
                stack.enter_context(locks.hold(model_dir, role))
        reporter = Reporter(model_dir, config, cluster.is_chief)
        stack.callback(reporter.close)
        if train_reader:
            return _train(config, task, cluster, reporter, train_reader, model_dir, mode)
        return _score(config, task, cluster, reporter, model_dir, mode)


def _train(
    config: ExperimentConfig,
    task: Task[Any],
    cluster: Cluster,
    reporter: Reporter,
    reader: Reader,
    model_dir: str,
    mode: str,
) -> Line:
    directory, checkpoints = RunDirectory(model_dir), Checkpoints(model_dir)
    paths = [part.path for part in reader.source.parts]
    continuation = Continuation(directory, config) if checkpoints.steps() else None
    data = continuation.check_training(paths) if continuation else None
    if cluster.is_chief and not continuation:
        directory.check_free()
    learner = Learner(config, task, cluster)
    state = _restore(learner, checkpoints)
    scorer = Scorer(learner, checkpoints, reporter) if mode != "train" else None
    on_the_way = scorer if mode == "train_and_eval" else None

    is_over = learner.step >= (config.trainer.train_steps or 0)
    is_over |= bool(on_the_way and on_the_way.out_of_patience)
    changed = continuation.settle(learner.step, is_over=is_over) if continuation else []
    # Settings that alter weights are the run's only once a checkpoint has been trained with them.
    waits = any(effect_of(key, config.task) == "weights" for key in changed)
    pending: list[Callable[[], None]] = []
    if cluster.is_chief:
        if continuation and not scorer and config.task.validation_data.is_set:
            with contextlib.suppress(DataError):
                changed = [*dict.fromkeys(changed + (changes_since_best(directory, config) or []))]
        launch = config, data or fingerprint(paths), learner.step, changed
        if waits:
            pending.append(functools.partial(directory.record_launch, *launch))
        else:
            directory.record_launch(*launch)
        reporter.metrics.forget_after(learner.step)
        _announce(learner, model_dir, is_over)
        if learner.step == 0:
            _show_inputs(learner, reporter, reader)
    if not is_over:
        Trainer(learner, model_dir, reporter, on_the_way, state, pending).train()
    return scorer.finish() if scorer else (reporter.metrics.read("train") or [{}])[-1]


def _score(
    config: ExperimentConfig,
    task: Task[Any],
    cluster: Cluster,
    reporter: Reporter,
    model_dir: str,
    mode: str,
) -> Line:
    directory, checkpoints = RunDirectory(model_dir), Checkpoints(model_dir)
    if checkpoints.steps():
        Continuation(directory, config).check_model()
    learner = Learner(config, task, cluster)
    # The first to follow a run that has no score yet says how it is scored.
    others = departures(directory, config) if mode == "eval" or checkpoints.best() else []
    if others:
        log.warning(
            f"This is not the run's validation score, after a change of {', '.join(others)}. The "
            "report and `compare` leave it out. `coldframe evaluate` scores other data."
        )
    if mode == "continuous_eval":
        if not others:
            scorer = Scorer(learner, checkpoints, reporter)
            for _ in follow(learner, checkpoints):
                scorer.score()
            return scorer.finish()
        validator = Validator(learner)
        return [reporter.aside(step, validator.run()) for step in follow(learner, checkpoints)][-1]
    _restore(learner, checkpoints)
    evaluation = Validator(learner).run()
    if others:
        return reporter.aside(learner.step, evaluation)
    if config.experiment and files.exists(directory.params_path):
        reporter.config = directory.config()  # The report lists what the weights were trained with.
    line = reporter.validation(learner.step, evaluation)
    reporter.show(learner.step, evaluation)
    return line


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
        initialise(learner.model, learner.task)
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


def _announce(learner: Learner, model_dir: str, is_over: bool) -> None:
    config = learner.config
    if is_over:
        is_early = learner.step < (config.trainer.train_steps or 0)
        limit = "early_stopping_patience" if is_early else "train_steps"
        log.info(f"{model_dir} is trained to step {learner.step}. For more, raise {limit}.")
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
