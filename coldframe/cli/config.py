"""Check an experiment's settings, and print them as YAML."""

import argparse

from coldframe.cli.experiment_flags import add_experiment_flags, load_experiment
from coldframe.console import log

add_arguments = add_experiment_flags


def run(args: argparse.Namespace) -> int:
    from coldframe.configs.class_table import apply_label_map
    from coldframe.configs.compare import advice
    from coldframe.configs.loading.loader import to_yaml

    config = load_experiment(args)
    apply_label_map(config.task)
    print(to_yaml(config), end="")
    for note in advice(config):
        log.warning(note)
    return 0
