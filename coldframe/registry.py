"""Names and what they stand for. Built-in parts and plugins register through the same calls.

    register_experiment("my_recipe", my_recipe)
    register_variant("backbone", "my_net", MyNetConfig, "my_package.net:build")

Wherever code is expected, a "module:attribute" string may stand for it. It is imported on first
use, which keeps TensorFlow out of commands that only read configuration.
"""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from coldframe import plugins
from coldframe.console import log
from coldframe.errors import ConfigError, did_you_mean
from coldframe.reserved import is_reserved

T = TypeVar("T")
Code = Callable[..., Any] | str
BUILT_IN = "coldframe.configs.stock coldframe.tasks.*.recipes"
"""All modules of a package, or with `*` the module of that name in each of its folders."""


class Registry(Generic[T]):
    """One kind of named thing. `built_in` names the modules that register the stock ones."""

    def __init__(self, kind: str, *, built_in: str = BUILT_IN) -> None:
        self.kind = kind
        self._built_in = built_in
        self._entries: dict[str, T] = {}
        self._owners: dict[str, str] = {}

    def add(self, name: str, value: T) -> None:
        owner = _calling_module()
        if not owner.startswith("coldframe."):
            _import_all(self._built_in)  # So that a clash is blamed on the newcomer.
        if first := self._owners.get(name):
            gives_way = first.startswith("coldframe.") and not is_reserved(self.kind, name)
            if owner.startswith("coldframe.") or not gives_way:
                raise ConfigError(
                    f'The {self.kind} "{name}" is registered by both {first} and {owner}. Rename '
                    "one of them."
                )
            log.warning(f'The {self.kind} "{name}" of {owner} takes the place of a built-in one.')
        self._entries[name] = value
        self._owners[name] = owner

    def get(self, name: str) -> T:
        if name not in self.names():
            raise ConfigError(self.unknown(name))
        return self._entries[name]

    def names(self) -> list[str]:
        _import_all(self._built_in)
        if not _importing:
            plugins.load_installed()
        return sorted(self._entries)

    def unknown(self, name: str) -> str:
        """The message for a name that is not registered."""
        names = self.names()
        hint = did_you_mean(name, names)
        failed = "".join(f" The plugin {p} failed to load: {e}" for p, e in plugins.broken.items())
        known = f"Supported: {', '.join(names)}." if names else "Load its plugin with --plugin."
        return f'"{name}" is not a known {self.kind}.{hint} {known}{failed}'


@dataclass(frozen=True)
class Variant:
    """One choice in a family such as backbones: its settings, and the code that builds it."""

    config: type
    build: Code


@dataclass(frozen=True)
class WeightsLoader:
    read: Code
    adapt: Code | None


experiments: Registry[Callable[[], Any]] = Registry("experiment")
tasks: Registry[Code] = Registry("task")
file_types: Registry[Code] = Registry("file type")
tfds_decoders: Registry[Code] = Registry("TFDS dataset")
models: Registry[Callable[[], Any]] = Registry("named model")
weights_loaders: Registry[WeightsLoader] = Registry("loader of weights")


@functools.cache
def variants(family: str) -> Registry[Variant]:
    return Registry(family)


def register_experiment(name: str, recipe: Callable[[], Any]) -> None:
    """`recipe()` returns a new ExperimentConfig. Its docstring is the line in `coldframe list`."""
    experiments.add(name, recipe)


def register_task(config: type, task: Code) -> None:
    """Makes `get_task` answer a `config` instance with the Task subclass `task`."""
    tasks.add(_qualified(config), task)


def register_variant(family: str, name: str, config: type, build: Code) -> None:
    """Adds `type: name` to a one-of setting. `build` receives the `config` instance first."""
    variants(family).add(name, Variant(config, build))


def register_file_type(name: str, dataset_fn: Code) -> None:
    """Adds `file_type: name`. `dataset_fn(path)` gives a dataset of one file's records."""
    file_types.add(name, dataset_fn)


def register_tfds_decoder(name: str, decoder: Code) -> None:
    """Adds `tfds_name: name`. `decoder(features, classes)` gives a Decoder of that dataset."""
    tfds_decoders.add(name, decoder)


def register_weights(name: str, read: Code, *, adapt: Code | None = None) -> None:
    """Adds `init_checkpoint: name:TEXT`. `read(text, model, task_config)` gives arrays by name.

    `adapt(text, task_config)` may first set what the weights need of the model's settings.
    """
    weights_loaders.add(name, WeightsLoader(read, adapt))


def register_model(name: str, recipe: Callable[[], Any]) -> None:
    """Adds `--model=name`, a trained model that needs no run. `init_checkpoint` takes it too.

    `recipe()` returns an ExperimentConfig with the model's classes, whose `init_checkpoint` fills
    every weight. Its docstring is the line in `coldframe list`.
    """
    models.add(name, recipe)


def task_class(config: object) -> Any:
    """The Task subclass registered for the type of `config`, or for its nearest base."""
    for base in type(config).__mro__:
        if _qualified(base) in tasks.names():
            return load(tasks.get(_qualified(base)))
    raise ConfigError(f"No task is registered for {type(config).__name__}. Call register_task.")


def load(code: Code) -> Callable[..., Any]:
    """The callable itself, importing it if it was given as "module:attribute"."""
    if not isinstance(code, str):
        return code
    module, _, attribute = code.partition(":")
    return getattr(importlib.import_module(module), attribute)


_imported: set[str] = set()
_importing: set[str] = set()


def _import_all(patterns: str) -> None:
    if patterns in _imported:
        return
    _imported.add(patterns)  # First, because the modules look names up while they load.
    _importing.add(patterns)
    try:
        for package, _, member in (pattern.partition(".*") for pattern in patterns.split()):
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
                if module.ispkg or not member:
                    importlib.import_module(f"{package}.{module.name}{member}")
    finally:
        _importing.remove(patterns)


def _qualified(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _calling_module() -> str:
    """The module that asked to register, past any `register_*` helper."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name.startswith("register_"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))
