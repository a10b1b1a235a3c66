"""Train and evaluate an experiment."""

import argparse
import os
from pathlib import Path

from coldframe import files
from coldframe.cli.experiment_flags import add_experiment_flags, load_experiment
from coldframe.engine.modes import MODES
from coldframe.engine.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> int:
    from coldframe.engine.modes import check_mode

    check_mode(args.mode)
    model_dir = args.model_dir and os.path.expanduser(args.model_dir)
    if model_dir and not args.experiment and files.exists(f"{model_dir}/params.yaml"):
        args.config_file.insert(0, f"{model_dir}/params.yaml")
    config = load_experiment(args)
    if args.tpu:
        config.runtime.tpu = args.tpu
    if args.tf_data_service:
        config.task.train_data.tf_data_service_address = args.tf_data_service

    import_tensorflow_quietly()
    from coldframe.engine.run import run as run_experiment

    model_dir = model_dir or _default_directory(str(config.experiment), args.config_file)
    run_experiment(config, model_dir, mode=args.mode)
    return 0


def _default_directory(experiment: str, config_files: list[str]) -> str:
    """`runs/retinanet_small-cells` for `cells.yaml`, and for `cells/data.yaml`."""
    paths = [Path(file).absolute() for file in config_files]
    names = [path.parent.name if path.stem in ("data", "params") else path.stem for path in paths]
    return os.path.join("runs", "-".join([experiment, *names]))
