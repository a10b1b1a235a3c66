"""List the experiments."""

import argparse

from coldframe import registry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no flags."""


def run(args: argparse.Namespace) -> int:
    names = registry.experiments.names()
    width = max(map(len, names))
    for name in names:
        summary = (registry.experiments.get(name).__doc__ or "").strip().partition("\n")[0]
        print(f"{name:<{width}}  {summary}")
    return 0
