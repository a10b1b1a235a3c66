"""Configs to and from dicts and JSON, through dataclasses-json. Every input is checked first."""

import warnings
from collections.abc import Mapping
from typing import Any

from dataclasses_json import DataClassJsonMixin, global_config

from coldframe import registry
from coldframe.configs.base import Config, OneOf, fields_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.loader import from_layers
from coldframe.configs.loading.merge import merged
from coldframe.errors import ConfigError, DataError
from coldframe.records.documents import parse_json

_Library: Any = DataClassJsonMixin
to_json = _Library.to_json


def to_dict(config: Config, encode_json: bool) -> dict[str, Any]:
    # A one-of is no dataclass, and the library finds an encoder only under the exact type.
    kinds = [OneOf]
    for kind in kinds:
        global_config.encoders[kind] = kind.as_dict
        kinds += kind.__subclasses__()
    return _Library.to_dict(config, encode_json)


def from_json(kind: type[Config], text: str | bytes) -> Config:
    try:
        return from_dict(kind, parse_json(text, kind.__name__))
    except DataError as error:
        raise ConfigError(str(error)) from error


def from_dict(kind: type[Config], values: Mapping[str, Any]) -> Config:
    config, layer = kind(), nodes.from_python(values, kind.__name__)
    if isinstance(config, ExperimentConfig) and isinstance(values, Mapping):
        if values.get("experiment"):
            return _decoded(from_layers(None, [layer]))
        if isinstance(values.get("task"), Mapping):
            config.task = _task_with_keys_of(values["task"], config)
    return _decoded(merged(config, layer))


def _task_with_keys_of(given: Mapping[str, Any], default: ExperimentConfig) -> Any:
    """A config built in Python names no recipe, but its keys tell which task it is for."""
    model = given["model"] if isinstance(given.get("model"), Mapping) else {}
    keys = given.keys(), model.keys()
    for config in [default, *(registry.experiments.get(n)() for n in registry.experiments.names())]:
        if keys == (fields_of(config.task).keys(), fields_of(config.task.model).keys()):
            return type(config.task)()
    raise ConfigError(
        'Say which task this is: add "experiment", with a name from `coldframe list`.'
    )


def _decoded(checked: Config) -> Config:
    """Group by group, since the library goes by annotations and a group may be of a subclass."""
    values = {k: _decoded(v) if isinstance(v, Config) else v for k, v in vars(checked).items()}
    with warnings.catch_warnings():
        # It takes any dict in a union, as in `input_path`, for a dataclass that it failed to find.
        warnings.filterwarnings("ignore", "Failed to decode")
        return _Library.from_dict.__func__(type(checked), values)
