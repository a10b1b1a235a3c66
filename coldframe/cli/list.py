"""List the experiments."""

import argparse

from coldframe import garden, plugins, registry
from coldframe.console import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no flags."""


def run(args: argparse.Namespace) -> int:
    names = registry.experiments.names()
    width = max(map(len, names))
    for name in names:
        summary = (registry.experiments.get(name).__doc__ or "").strip().partition("\n")[0]
        print(f"{name:<{width}}  {summary}")
    for name in garden.experiments():
        print(f"{name:<{width}}  Model Garden's own, on its trainer.")
    for name, error in plugins.broken.items():
        log.warning(f"The plugin {name} failed to load: {error}")
    return 0
