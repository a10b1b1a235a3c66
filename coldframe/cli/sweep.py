"""Train a grid, a random sample or an Optuna search of settings, and compare the results."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from coldframe import files
from coldframe.cli import compare
from coldframe.cli.experiment_flags import add_experiment_flags
from coldframe.errors import ConfigError, UserError

if TYPE_CHECKING:
    from coldframe.configs.experiment import ExperimentConfig
    from coldframe.configs.sweep import Trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment_flags(parser)
    parser.add_argument(
        "--sweep",
        required=True,
        metavar="FILE",
        help="YAML: grid:, or random: with or without search: optuna",
    )
    parser.add_argument(
        "--model_dir", metavar="DIR", help="holds a run for each trial (default: under runs/)"
    )


def run(args: argparse.Namespace) -> int:
    from coldframe.configs.loading.loader import from_layers, read_layers
    from coldframe.configs.sweep import read_search, read_sweep
    from coldframe.engine.runs.comparison import read_run
    from coldframe.engine.runs.search import run_search
    from coldframe.engine.runs.sweep import run_trials

    layers = read_layers(args.config_file, args.params_override)

    def config_of(trial: "Trial") -> "ExperimentConfig":
        return from_layers(args.experiment, [*layers, trial.layer])

    # For a search these are only a sample, which shows faults before any trial trains.
    trials, search = _checked(read_sweep(args.sweep), config_of), read_search(args.sweep)
    experiment = next(iter(trials.values())).experiment
    folder = os.path.expanduser(args.model_dir or f"runs/{experiment}-{Path(args.sweep).stem}")
    compare.check_outputs(f"{folder}/comparison.csv", f"{folder}/curves.png")
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if search:
            names, failed = run_search(search, config_of, folder, args.plugin)
        else:
            names, failed = list(trials), run_trials(trials, folder, args.plugin)
    finally:
        signal.signal(signal.SIGTERM, previous)
    started = [name for name in names if files.exists(f"{folder}/{name}/params.yaml")]
    if started:
        runs = [read_run(f"{folder}/{name}", name) for name in started]
        compare.show(runs, f"{folder}/comparison.csv", f"{folder}/curves.png")
    if failed:
        raise UserError(f"These trials failed, and a rerun tries them again: {', '.join(failed)}.")
    return 0


def _checked(
    trials: list["Trial"], config_of: Callable[["Trial"], "ExperimentConfig"]
) -> dict[str, "ExperimentConfig"]:
    configs, errors = {}, []
    for trial in trials:
        try:
            configs[trial.name] = config_of(trial)
        except ConfigError as error:
            errors += str(error).splitlines()
    if errors:
        raise ConfigError("\n".join([*dict.fromkeys(errors), "No trial was started."]))
    return configs
