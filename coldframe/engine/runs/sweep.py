"""Runs trials one after another, each in a process and a run directory of its own."""

import contextlib
import copy
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from coldframe import files
from coldframe.configs.auto import take_stored
from coldframe.configs.compare import differences, flatten
from coldframe.configs.effects import effect_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.loader import get_experiment, to_yaml
from coldframe.console import log
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.continuation import DATA_KEY, LENGTH_KEYS, describe, same_data
from coldframe.engine.runs.directory import DIRECTION, RunDirectory
from coldframe.engine.startup import start_on_the_cpu
from coldframe.errors import ConfigError

STARTED, FINISHED = "started.yaml", "finished.yaml"
"""In a trial's folder, from its start and once it has ended well: the settings it was given."""
SECONDS_BETWEEN_LOOKS = 0.5


def run_trials(
    trials: Mapping[str, ExperimentConfig], sweep_dir: str, plugins: Sequence[str] = ()
) -> list[str]:
    """Skips finished trials, resumes an interrupted one, and gives the names of those that fail."""
    failed = []
    with locks.hold(sweep_dir, "sweeping"):
        folders = {name: os.path.join(sweep_dir, name) for name in trials}
        finished = {name for name in trials if is_finished(folders[name], trials[name])}
        for number, (name, config) in enumerate(trials.items(), 1):
            if name in finished:
                log.info(f"Trial {number} of {len(trials)}, {name}, is already finished.")
                continue
            log.info(f"Trial {number} of {len(trials)}: {name}")
            if run_trial(folders[name], config, plugins) == "failed":
                failed.append(name)
    return failed


def run_trial(
    model_dir: str,
    config: ExperimentConfig,
    plugins: Sequence[str],
    is_hopeless: Callable[[], bool] = lambda: False,
) -> Literal["finished", "failed", "pruned"]:
    """`is_hopeless` is asked again and again while the trial trains."""
    settings, marker = to_yaml(config), os.path.join(model_dir, FINISHED)
    files.write_atomically(os.path.join(model_dir, STARTED), settings)
    if files.exists(marker):
        files.remove(marker)
    if (status := _train(settings, model_dir, plugins, is_hopeless)) is None:
        return "pruned"
    if status:
        name = os.path.basename(model_dir)
        log.warning(f"{name} failed with exit status {status}. The sweep goes on.")
        return "failed"
    files.write_atomically(marker, settings)
    return "finished"


def is_finished(model_dir: str, config: ExperimentConfig) -> bool:
    """Refuses a trial whose weights were trained with other settings or on other data."""
    markers = [os.path.join(model_dir, name) for name in (FINISHED, STARTED)]
    marker = next(filter(files.exists, markers), None)
    if not (marker and Checkpoints(model_dir).steps()):
        return False
    changes = differences(get_experiment(config_files=marker).as_dict(), config.as_dict())
    if changes.get(f"trainer.{DIRECTION}") == ("higher", "auto"):  # The default of version 1.
        del changes[f"trainer.{DIRECTION}"]
    keys = [k for k in changes if effect_of(k, config.task) == "weights" and k not in LENGTH_KEYS]
    if keys:
        raise _refusal(model_dir, describe(changes, keys))
    is_trained_alike, is_scored_alike = _compare_data(RunDirectory(model_dir), config)
    if not is_trained_alike:
        raise _refusal(model_dir, f"  {DATA_KEY}: the data there has changed")
    return marker == markers[0] and is_scored_alike and not changes


def _compare_data(run: RunDirectory, config: ExperimentConfig) -> tuple[bool, bool]:
    """Whether the training data, and the validation data, are those of the run."""
    start_on_the_cpu()  # The GPUs are for the trials.
    from coldframe.dataloaders.reader import parts_of
    from coldframe.engine.runs.yardstick import changes_since_best, departures
    from coldframe.tasks.base import get_task

    config = copy.deepcopy(config)
    take_stored(config.task, flatten(run.settings()))
    config.task = get_task(config.task).config  # It names records where a dataset was named.
    paths = [part.path for part in parts_of(config.task.train_data)]
    if (changes := changes_since_best(run, config)) is None:
        # Version 1 may have kept the worst checkpoint by a named metric. A launch puts that right.
        changes = departures(run, config) or config.trainer.best_checkpoint_eval_metric.split()
    return same_data(run, paths)[1], not changes


def _refusal(model_dir: str, lines: str) -> ConfigError:
    return ConfigError(
        f"{model_dir}: was trained with other settings or data:\n{lines}\nNo trial was started. "
        "Give this sweep a new --model_dir."
    )


def _train(
    settings: str, model_dir: str, plugins: Sequence[str], is_hopeless: Callable[[], bool]
) -> int | None:
    """The exit status, or None if it was stopped. A process of its own frees its memory."""
    with tempfile.TemporaryDirectory() as folder:
        config_file = os.path.join(folder, "trial.yaml")
        files.write_atomically(config_file, settings)
        flags = [f"--config_file={config_file}", f"--model_dir={model_dir}"]
        flags += [f"--plugin={plugin}" for plugin in plugins]
        with subprocess.Popen([sys.executable, "-m", "coldframe", "train", *flags]) as process:
            try:
                while not is_hopeless():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        return process.wait(SECONDS_BETWEEN_LOOKS)
                process.terminate()
                return None if process.wait() else 0
            except BaseException as stop:
                # Ctrl-C reaches the trial by itself; a second signal would cut its saving short.
                if not isinstance(stop, KeyboardInterrupt):
                    process.terminate()
                process.wait()
                raise
