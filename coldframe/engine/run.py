"""Runs an experiment: checks, builds, restores, and then does what the mode asks."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from coldframe import files
from coldframe.configs.base import freeze
from coldframe.configs.effects import effect_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import log, show_log
from coldframe.dataloaders.reader import Reader
from coldframe.engine.budget import Budget, Pacer
from coldframe.engine.callbacks.base import Callback, Callbacks, RunState
from coldframe.engine.callbacks.logs import MetricsLog, TensorBoard
from coldframe.engine.callbacks.report import Report
from coldframe.engine.callbacks.screen import Screen
from coldframe.engine.callbacks.stopping import EarlyStopping, out_of_patience
from coldframe.engine.failures import explained_failures
from coldframe.engine.learner import Learner
from coldframe.engine.modes import check_mode
from coldframe.engine.plan import Plan, make_plan
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.continuation import Continuation
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.fingerprints import fingerprint
from coldframe.engine.runs.metrics_file import Line, MetricsFile
from coldframe.engine.runs.yardstick import changes_since_best, departures
from coldframe.engine.score_keeper import ScoreKeeper, announce, follow
from coldframe.engine.startup import tune_process
from coldframe.engine.strategy import Cluster
from coldframe.engine.trainer import Trainer
from coldframe.engine.validation import ValidationPass
from coldframe.engine.weights.initial import initialise
from coldframe.errors import ConfigError, DataError, UserError, plural
from coldframe.ops.tuning import internals
from coldframe.tasks.base import Task


def run(
    config: ExperimentConfig,
    model_dir: files.PathLike,
    *,
    mode: str = "train_and_eval",
    strategy: tf.distribute.Strategy | None = None,
    callbacks: Iterable[Callback] = (),
    minutes: float | None = None,
    started: float | None = None,
) -> dict[str, Any]:
    """Trains or evaluates in `model_dir`, resuming what is there. `config` is left unchanged.

    Returns the last line written to `metrics.jsonl`. A `strategy` takes the place of the one that
    `config.runtime` describes. `callbacks` follow those of `trainer.callbacks`. With `minutes`,
    the schedule is fitted to end that long after `started`, a `time.monotonic()` that is by default
    now. Faults that the user can mend raise UserError.
    """
    started = started or time.monotonic()
    check_mode(mode)
    show_log()
    tune_process()
    model_dir = os.path.expanduser(model_dir)
    trains, scores = mode.startswith("train"), mode != "train"
    if mode == "eval" and not Checkpoints(model_dir).steps():
        Checkpoints(model_dir).require()
    plan = make_plan(config, model_dir, mode, strategy, minutes, started)
    config, task, cluster, train_reader, *_ = plan
    is_wanted = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" and cluster.device_type == "CPU"
    if is_wanted and not internals.uses_onednn():
        log.warning(
            "oneDNN's faster kernels are off, as TensorFlow was imported first. Import coldframe "
            "before it, or start Python with TF_ENABLE_ONEDNN_OPTS=1."
        )
    users = [*(entry.build() for entry in config.trainer.callbacks if cluster.is_chief), *callbacks]
    if strangers := [callback for callback in users if not isinstance(callback, Callback)]:
        raise ConfigError(f"{strangers[0]!r} is not an instance of a coldframe.Callback subclass.")
    with explained_failures(model_dir, plan), contextlib.ExitStack() as stack:
        for role, is_taken in {"training": trains, "evaluating": scores}.items():
            if is_taken and cluster.is_chief:
                stack.enter_context(locks.hold(model_dir, role))
        if train_reader:
            return _train(plan, users, train_reader, model_dir, mode)
        return _score(config, task, cluster, users, model_dir, mode)


def _train(
    plan: Plan, users: Sequence[Callback], reader: Reader, model_dir: str, mode: str
) -> Line:
    config, task, cluster, *_ = plan
    directory, checkpoints = RunDirectory(model_dir), Checkpoints(model_dir)
    paths = [part.path for part in reader.source.parts]
    continuation = Continuation(directory, config) if checkpoints.steps() else None
    data = continuation.check_training(paths) if continuation else None
    if cluster.is_chief and not continuation:
        directory.check_free()
    learner = Learner(config, task, cluster)
    state = _restore(learner, checkpoints)
    pacer = plan.budget and Pacer(plan.budget, plan.written, learner, state, mode)
    if learner.step < (config.trainer.train_steps or 0):
        learner.use_cache()
    scores = ScoreKeeper(learner, model_dir) if mode != "train" else None
    on_the_way = scores if mode == "train_and_eval" else None

    is_over = learner.step >= (config.trainer.train_steps or 0)
    is_over |= bool(on_the_way and out_of_patience(config.trainer, on_the_way.scores_since_best))
    changed = continuation.settle(learner.step, is_over=is_over) if continuation else []
    # Settings that alter weights are the run's only once a checkpoint has been trained with them.
    waits = any(effect_of(key, config.task) == "weights" for key in changed)
    pending: list[Callable[[], None]] = []
    if cluster.is_chief:
        if continuation and not scores and config.task.validation_data.is_set:
            with contextlib.suppress(DataError):
                changed = [*dict.fromkeys(changed + (changes_since_best(directory, config) or []))]
        launch = config, data or fingerprint(paths), learner.step, changed
        if waits:
            pending.append(functools.partial(directory.record_launch, *launch))
        else:
            directory.record_launch(*launch)
        _say_plan(learner, model_dir, is_over, plan.budget)
    if pacer and plan.has_auto_views and pacer.fill_cache():
        directory.record_settings(config)
    with _callbacks(learner, model_dir, mode, users) as callbacks:
        if not is_over:
            Trainer(learner, callbacks, on_the_way, state, pending, pacer).train()
        if scores and learner.step:
            return scores.score(callbacks)
        return (MetricsFile(model_dir).read("train") or [{}])[-1]


def _score(
    config: ExperimentConfig,
    task: Task[Any],
    cluster: Cluster,
    users: Sequence[Callback],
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
    if mode == "eval":
        _restore(learner, checkpoints)
    steps = [learner.step] if mode == "eval" else follow(learner, checkpoints)
    with _callbacks(learner, model_dir, mode, users) as callbacks:
        if mode == "continuous_eval" and not others:
            scores = ScoreKeeper(learner, model_dir)
            return [scores.score(callbacks) for _ in steps][-1]
        validation, split = ValidationPass(learner), "eval" if others else "validation"
        return [announce(callbacks, step, validation.run(), split) for step in steps][-1]


def _callbacks(learner: Learner, model_dir: str, mode: str, users: Sequence[Callback]) -> Callbacks:
    freeze(learner.config)
    state = RunState(learner.config, model_dir, mode, learner.task, learner.model, learner.step)
    if not learner.cluster.is_chief:
        return Callbacks(state, [], [])
    own = [MetricsLog(), TensorBoard(), Screen(), Report(), EarlyStopping()]
    return Callbacks(state, own, users)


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


def _say_plan(learner: Learner, model_dir: str, is_over: bool, budget: Budget | None) -> None:
    config = learner.config
    if is_over:
        is_early = learner.step < (config.trainer.train_steps or 0)
        limit = "early_stopping_patience" if is_early else "--minutes" if budget else "train_steps"
        log.info(f"{model_dir} is trained to step {learner.step}. For more, raise {limit}.")
        return
    length = plural(config.trainer.train_steps or 0, "step")
    if budget:
        length = f"{'at most ' * budget.is_ceiling}{budget.minutes:g} min, in steps"
    log.info(
        f"Training {config.experiment or type(learner.task).__name__} in {model_dir}: "
        f"{length} of {plural(config.examples_per_step, 'example')}, "
        f"{learner.model.count_params():,} weights, {learner.dtype} on {learner.cluster}."
    )
