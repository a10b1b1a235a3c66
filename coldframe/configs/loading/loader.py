"""From a recipe, YAML files and overrides to a checked config, and back to YAML."""

import copy
import os
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from coldframe import files, garden, registry
from coldframe.configs.base import Config
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.merge import C, merged
from coldframe.errors import ConfigError

Overrides = str | Mapping[str, Any]


def get_experiment(
    name: str | None = None,
    config_files: Iterable[files.PathLike] | files.PathLike = (),
    overrides: Overrides | Iterable[Overrides] | None = None,
) -> ExperimentConfig:
    """The recipe `name`, then each file in order, then `overrides`.

        get_experiment("retinanet_coco", ["data.yaml"], "trainer.train_steps=100")

    `name` may be left out when a file has an `experiment` key, as a run's `params.yaml` does.
    Raises ConfigError, listing every fault with its file, line and key.
    """
    return from_layers(name, read_layers(config_files, overrides))


def read_layers(
    config_files: Iterable[files.PathLike] | files.PathLike,
    overrides: Overrides | Iterable[Overrides] | None,
) -> list[nodes.Node]:
    paths = [config_files] if isinstance(config_files, str | os.PathLike) else config_files
    layers = [nodes.from_file(path) for path in paths]
    for override in [overrides] if isinstance(overrides, str | Mapping) else overrides or []:
        layers += nodes.from_overrides(override)
    return layers


def from_layers(name: str | None, layers: list[nodes.Node]) -> ExperimentConfig:
    name = name or named_experiment(layers)
    if not name:
        raise ConfigError("Name a recipe with --experiment. `coldframe list` shows them.")
    if name.startswith(garden.PREFIX):
        garden.trainer_of(name)
        raise ConfigError(
            f"{name} runs on Model Garden's code, so only `coldframe train` takes it."
        )
    config: ExperimentConfig = merged(registry.experiments.get(name)(), *layers)
    config.experiment = name
    return config


def checked_copy(config: C) -> C:
    """A copy of a config that Python code has built or changed, checked as a file would be."""
    return merged(copy.deepcopy(config), nodes.from_python(config, type(config).__name__))


def to_yaml(config: Config) -> str:
    return yaml.dump(config.as_dict(), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def named_experiment(layers: list[nodes.Node]) -> str | None:
    for layer in reversed(layers):
        node = layer.value.get("experiment") if isinstance(layer.value, dict) else None
        if node and isinstance(node.value, str):
            if node.value not in registry.experiments.names():
                raise ConfigError(f"{node.place}: {registry.experiments.unknown(node.value)}")
            return node.value
    return None


class _Dumper(yaml.SafeDumper):
    """Writes lists of scalars on one line, and quotes text that would read back as null."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        node = super().represent_list(data)
        node.flow_style = not any(isinstance(item, dict) for item in data)
        for item in node.value:
            if isinstance(item, yaml.MappingNode):
                item.flow_style = True
        return node

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "'" if data.lower() == "none" else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)
