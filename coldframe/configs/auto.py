"""Settings whose value is `auto`: derived once, before anything is built, and then kept."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar, get_type_hints

from coldframe.configs.base import Config, fields_of, walk
from coldframe.console import log
from coldframe.errors import ConfigError

Auto = Literal["auto"]
AUTO: Auto = "auto"
USUAL_MINUTES = 10.0
"""What a run that sizes itself takes on a CPU, unless it is given a budget."""
LAPTOP_SPEED = 1.5e11
T = TypeVar("T")


class Means(NamedTuple):
    """What a run has to work with. The defaults are a laptop's."""

    has_accelerator: bool = False
    minutes: float = USUAL_MINUTES
    """Infinite on an accelerator that is given no budget."""
    speed: float = LAPTOP_SPEED
    """Floating-point operations a second, in large matrix products on all devices."""

    @property
    def work(self) -> float:
        """The operations that fit in the time."""
        return 60 * self.minutes * self.speed

    def __str__(self) -> str:
        device = "an accelerator" if self.has_accelerator else "a CPU"
        if math.isinf(self.minutes):
            return device
        return f"{self.minutes:g} min on {device} of {self.speed / 1e9:,.0f} GFLOP/s"


def settled(value: T | Auto) -> T:
    """For code that reads a setting which may have been `auto`."""
    if isinstance(value, str):
        raise ConfigError(
            "A setting is still auto, since there is no training data to derive it from. Set "
            "task.train_data.input_path, or give the setting a value."
        )
    return value


def derive(config: Config, key: str, value: Any, reason: str, prefix: str = "task.") -> None:
    """Puts `value` under a dotted `key`, and says why."""
    *groups, name = key.split(".")
    setattr(functools.reduce(getattr, groups, config), name, value)
    log.info(f"{prefix}{key} is {json.dumps(value)}: {reason}.")


def is_auto(config: Config, key: str) -> bool:
    return bool(functools.reduce(getattr, key.split("."), config) == AUTO)


def take_stored(config: Config, stored: Mapping[str, Any]) -> None:
    """Gives a task's `auto`s the values that a run derived. `stored` has dotted keys.

    The batch is left, since a schedule has to be scaled to it again. So is a setting that is only
    auto or null: it holds no value of its own, but asks for others to be derived.
    """
    for prefix, group in walk(config, "task."):
        for name in fields_of(group).keys() - {"global_batch_size"}:
            if getattr(group, name) == AUTO and prefix + name in stored:
                is_switch = get_type_hints(type(group))[name] == Auto | None
                setattr(group, name, AUTO if is_switch else stored[prefix + name])
