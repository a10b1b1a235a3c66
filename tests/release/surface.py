"""Prints the public surface of whichever coldframe is imported, one promise a line.

A release's list is stored beside this file, as `python tests/release/surface.py` printed it there.
"""

import argparse
import importlib
import inspect

import coldframe
from coldframe import registry
from coldframe.cli.main import COMMANDS
from coldframe.configs.compare import flatten

SHOWN_IN_THE_DOCS = {
    "testing": "check_task check_compiles",
    "datasets": "Dataset Encoded Item Notes Source convert register_dataset_format "
    "register_demo_dataset",
    "datasets.annotations": "Box LabelledImage",
    "datasets.box_dataset": "box_dataset",
    "datasets.tfrecord": "floats ints strings",
    "dataloaders.service": "main",
    "configs.models": "Backbone Neck NormActivation ResNet",
    "models.layers": "channels_of",
    "models.retinanet": "build_retinanet build_head",
    "models.weights": "named_weights",
    "models.pretrained": "load_pretrained",
    "engine.predictor": "Predictor",
}
FAMILIES = "backbone,neck,decoder,optimizer,learning rate,warm-up,keypoint decoder,keypoint network"


def arguments(name, function):
    """Each with its place, whether it may be left out, and its default if that is plain."""
    yield f"call {name}"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"argument {name}({parameter.kind.description})"
            continue
        named = f"{name}({parameter.name})"
        yield f"argument {named}" + (f" at {place}" * (parameter.kind != parameter.KEYWORD_ONLY))
        if parameter.default is parameter.empty:
            yield f"required {named}"
        elif isinstance(parameter.default, bool | int | float | str | tuple | None):
            yield f"default {named} = {parameter.default!r}"


def members(name, value):
    if not inspect.isclass(value):
        yield from arguments(name, value)
        return
    own = [base for base in value.__mro__ if base.__module__.startswith("coldframe")]
    yield from (f"base {name}: {base.__name__}" for base in value.__mro__[1:-1] if base not in own)
    if any("__init__" in vars(base) or "__new__" in vars(base) for base in own):
        yield from arguments(name, value)
    for member in sorted({key for base in own for key in vars(base) if key[0] != "_"}):
        found = getattr(value, member)
        is_method = inspect.isfunction(found) or inspect.ismethod(found)
        yield from arguments(f"{name}.{member}", found) if is_method else [f"has {name}.{member}"]


def flags(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"coldframe.cli.{command}").add_arguments(parser)
    yield f"call coldframe {command}"
    for action in parser._actions[1:]:
        named = f"coldframe {command}({(action.option_strings or [action.dest])[0]})"
        yield f"argument {named}"
        yield from [f"required {named}"] * action.required
        yield from (f"choice {named}: {choice}" for choice in action.choices or ())


def surface():
    for name in coldframe.__all__:
        yield from members(name, getattr(coldframe, name))
    for module, names in SHOWN_IN_THE_DOCS.items():
        for name in names.split():
            value = getattr(importlib.import_module(f"coldframe.{module}"), name)
            yield from members(f"{module}.{name}", value)
    for command in COMMANDS:
        yield from flags(command)
    for name in registry.experiments.names():
        recipe = registry.experiments.get(name)
        if recipe.__module__.startswith("coldframe."):
            yield f"recipe {name}"
            task = type(recipe().task).__name__
            for key in flatten(recipe().as_dict()):
                yield f"key {task}: {key}" if key.startswith("task.") else f"key {key}"
    for family in FAMILIES.split(","):
        yield from (f"variant {family}: {name}" for name in registry.variants(family).names())


if __name__ == "__main__":
    print("\n".join(sorted(set(surface()))))
