"""Lets a plain function or class be a variant: its keyword arguments become its settings."""

import inspect
import typing
from collections.abc import Callable, Iterator
from typing import Any

from coldframe import registry
from coldframe.configs.base import Config, Problem, setting
from coldframe.errors import ConfigError


def settings_of(code: Callable[..., Any], skip: int = 0) -> type[Config]:
    """A setting for each argument past the first `skip`. One without a default must be set."""
    hints = typing.get_type_hints(code.__init__ if inspect.isclass(code) else code)
    types, fields, required = {}, {}, []
    for name, argument in list(inspect.signature(code).parameters.items())[skip:]:
        default = None if argument.default is argument.empty else argument.default
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        types[name] = hints.get(name, type(default))
        if (
            types[name] in (type(None), tuple, list, dict)
            or typing.get_origin(types[name]) is tuple
        ):
            raise ConfigError(
                f"{code.__qualname__}: give its argument {name} a type that YAML can hold, such as "
                "float, str or list[float]."
            )
        types[name] = types[name] | None if default is None else types[name]
        fields[name] = setting(default, "")
        required += [name] * (argument.default is argument.empty)

    def problems(self: Config) -> Iterator[Problem]:
        return ((name, "must be set.") for name in required if getattr(self, name) is None)

    return type(code.__name__, (Config,), fields | {"__annotations__": types, "problems": problems})


def register_callback(name: str, callback: Callable[..., Any]) -> None:
    """Lets `trainer.callbacks` name a Callback subclass. YAML gives its arguments."""
    settings = settings_of(callback)
    registry.register_variant("callback", name, settings, lambda given: callback(**vars(given)))
