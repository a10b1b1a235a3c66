"""List the experiments and the named models."""

import argparse

from coldframe import garden, plugins, registry
from coldframe.console import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no flags."""


def run(args: argparse.Namespace) -> int:
    names = registry.experiments.names()
    width = max(map(len, names))
    for name in names:
        print(f"{name:<{width}}  {_summary(registry.experiments.get(name))}")
    for name in garden.experiments():
        print(f"{name:<{width}}  Model Garden's own, on its trainer.")
    for name in registry.models.names():
        print(f"{f'--model={name}':<{width}}  {_summary(registry.models.get(name))}")
    for name, error in plugins.broken.items():
        log.warning(f"The plugin {name} failed to load: {error}")
    return 0


def _summary(recipe: object) -> str:
    return (recipe.__doc__ or "").strip().partition("\n")[0]
