"""The flags that choose and change an experiment, shared by several commands."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coldframe.configs.experiment import ExperimentConfig


def add_experiment_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--experiment", metavar="NAME", help="a recipe from `coldframe list`")
    parser.add_argument(
        "--config_file",
        action="append",
        default=[],
        metavar="FILE",
        help="YAML laid over the recipe; repeat the flag for several, of which the last wins",
    )
    parser.add_argument(
        "--params_override",
        action="append",
        default=[],
        metavar="SETTINGS",
        help="a.b=1,c=x or YAML text, laid over the files",
    )


def load_experiment(args: argparse.Namespace) -> "ExperimentConfig":
    from coldframe.configs.loading.loader import get_experiment

    return get_experiment(args.experiment, args.config_file, args.params_override)
