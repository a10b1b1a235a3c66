"""Train and evaluate an experiment."""

import argparse
import os
import sys
import time
from pathlib import Path

from coldframe import files, garden
from coldframe.cli.experiment_flags import add_experiment_flags, load_experiment
from coldframe.cli.flag_types import above_zero
from coldframe.engine.modes import MODES, check_mode
from coldframe.engine.startup import import_tensorflow_quietly
from coldframe.errors import ConfigError

GARDEN_FLAGS = {
    "gin_file": "Settings come from YAML and --params_override.",
    "gin_params": "Settings come from YAML and --params_override.",
    "tpu_platform": "The TPU is found by --tpu alone.",
    "enable_async_checkpointing": "A checkpoint is complete before training goes on.",
}
"""Flags of Model Garden's train.py that only its own experiments take, and why."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="FOLDER",
        help="labelled images as `convert` reads or writes them; a recipe is chosen to suit",
    )
    parser.add_argument(
        "--minutes",
        type=above_zero,
        metavar="N",
        help="a budget for the whole command, to which the model and its schedule are fitted",
    )
    add_experiment_flags(parser)
    parser.add_argument(
        "--model_dir",
        metavar="DIR",
        help="the run directory, resumed if it has a checkpoint (default: a folder under runs/)",
    )
    parser.add_argument(
        "--mode", default="train_and_eval", help=f"{', '.join(MODES)} (default: %(default)s)"
    )
    parser.add_argument("--tpu", metavar="NAME", help="the TPU's name or address, or `local`")
    parser.add_argument(
        "--tf_data_service", metavar="ADDRESS", help="a tf.data service dispatcher, as host:port"
    )
    parser.add_argument(
        "--dry_run",
        action="store_true",
        help="print the resolved settings, and the memory and time that a few steps suggest",
    )
    for flag in GARDEN_FLAGS:
        parser.add_argument(f"--{flag}", action="append", nargs="?", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    if (args.experiment or "").startswith(garden.PREFIX):
        _become_garden(args)
    for flag, reason in GARDEN_FLAGS.items():
        if getattr(args, flag):
            raise ConfigError(f"--{flag} is only for garden/ experiments. {reason}")
    check_mode(args.mode)
    if args.dry_run and not args.mode.startswith("train"):
        raise ConfigError(f"--dry_run estimates training, so cannot go with --mode={args.mode}.")
    if args.minutes and not args.mode.startswith("train"):
        raise ConfigError(f"--minutes is a budget for training, not for --mode={args.mode}.")
    from coldframe.configs.loading.loader import read_layers

    model_dir = args.model_dir and os.path.expanduser(args.model_dir)
    if args.data:
        from coldframe import own_data

        layers = read_layers(args.config_file, args.params_override)
        config, model_dir = own_data.start_from(
            args.data, layers, args.experiment, model_dir, args.minutes, args.tpu
        )
    elif model_dir and not args.experiment and files.exists(f"{model_dir}/params.yaml"):
        from coldframe.engine.runs.directory import RunDirectory

        config = RunDirectory(model_dir).config(read_layers(args.config_file, args.params_override))
    else:
        config = load_experiment(args)
    if args.tpu:
        config.runtime.tpu = args.tpu
    if args.tf_data_service:
        config.task.train_data.tf_data_service_address = args.tf_data_service

    import_tensorflow_quietly()
    from coldframe.engine.run import run as run_experiment

    model_dir = model_dir or _default_directory(str(config.experiment), args.config_file)
    if args.dry_run:
        from coldframe.engine.dry_run import dry_run

        print(dry_run(config, model_dir, args.mode, args.minutes))
        return 0
    run_experiment(config, model_dir, mode=args.mode, minutes=args.minutes, started=started)
    if args.data:
        print(own_data.next_commands(config, model_dir))
    return 0


def _become_garden(args: argparse.Namespace) -> None:
    """Replaces this process with Model Garden's trainer, so that signals and status are its own."""
    trainer = garden.trainer_of(args.experiment)
    if len(args.params_override) > 1 or args.plugin or args.dry_run:
        raise ConfigError("Model Garden takes one --params_override, and no --plugin or --dry_run.")
    if args.data or args.minutes:
        raise ConfigError("--data and --minutes are for coldframe's own recipes.")
    name = args.experiment.removeprefix(garden.PREFIX)
    model_dir = args.model_dir or _default_directory(f"garden-{name}", args.config_file)
    flags = [f"--experiment={name}", f"--mode={args.mode}", f"--model_dir={model_dir}"]
    for flag in ("config_file", "params_override", "tpu", "tf_data_service", *GARDEN_FLAGS):
        given = getattr(args, flag) or []
        for value in [given] if isinstance(given, str) else given:
            flags.append(f"--{flag}" if value is None else f"--{flag}={value}")
    os.execv(sys.executable, [sys.executable, "-m", trainer, *flags])


def _default_directory(experiment: str, config_files: list[str]) -> str:
    """`runs/retinanet_small-cells` for `cells.yaml`, and for `cells/data.yaml`."""
    paths = [Path(file).absolute() for file in config_files]
    names = [path.parent.name if path.stem in ("data", "params") else path.stem for path in paths]
    return os.path.join("runs", "-".join([experiment, *names]))
