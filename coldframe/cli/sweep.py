"""Train a grid or a random sample of settings, and compare the results."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from coldframe import files
from coldframe.cli import compare
from coldframe.cli.experiment_flags import add_experiment_flags
from coldframe.errors import ConfigError, UserError

if TYPE_CHECKING:
    from coldframe.configs.experiment import ExperimentConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment_flags(parser)
    parser.add_argument("--sweep", required=True, metavar="FILE", help="YAML: grid: or random:")
    parser.add_argument(
        "--model_dir", metavar="DIR", help="holds a run for each trial (default: under runs/)"
    )


def run(args: argparse.Namespace) -> int:
    from coldframe.engine.runs.comparison import read_run
    from coldframe.engine.runs.sweep import run_trials

    trials = _checked_trials(args)
    experiment = next(iter(trials.values())).experiment
    folder = os.path.expanduser(args.model_dir or f"runs/{experiment}-{Path(args.sweep).stem}")
    compare.check_outputs(f"{folder}/comparison.csv", f"{folder}/curves.png")
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        failed = run_trials(trials, folder, args.plugin)
    finally:
        signal.signal(signal.SIGTERM, previous)
    started = [name for name in trials if files.exists(f"{folder}/{name}/params.yaml")]
    if started:
        runs = [read_run(f"{folder}/{name}", name) for name in started]
        compare.show(runs, f"{folder}/comparison.csv", f"{folder}/curves.png")
    if failed:
        raise UserError(f"These trials failed, and a rerun tries them again: {', '.join(failed)}.")
    return 0


def _checked_trials(args: argparse.Namespace) -> dict[str, "ExperimentConfig"]:
    from coldframe.configs.loading.loader import from_layers, read_layers
    from coldframe.configs.sweep import read_sweep

    layers = read_layers(args.config_file, args.params_override)
    configs, errors = {}, []
    for trial in read_sweep(args.sweep):
        try:
            configs[trial.name] = from_layers(args.experiment, [*layers, trial.layer])
        except ConfigError as error:
            errors += str(error).splitlines()
    if errors:
        raise ConfigError("\n".join([*dict.fromkeys(errors), "No trial was started."]))
    return configs
