"""How `coldframe train --data` gets from a dataset to a recipe. Each task registers its rule."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from coldframe.configs.auto import Means
from coldframe.errors import ConfigError
from coldframe.records.kinds import kind_of
from coldframe.registry import Registry


class DatasetFacts(NamedTuple):
    """What the conversion of a dataset found."""

    splits: Mapping[str, Mapping[str, int]]
    """Counts such as `images`, `objects` and `keypoints`, under train, val and test."""
    classes: list[str]
    settings: Mapping[str, Any]
    """The `task` section of its data.yaml."""
    box_side: float = 1.0
    """The median of the first training boxes, as a share of the side of their images."""

    @property
    def kind(self) -> str | None:
        """The richest of keypoints, masks, classes, pixels and boxes that it holds."""
        return kind_of(self.splits["train"])

    @property
    def examples(self) -> tuple[int, int]:
        """For training and for validation."""
        train, validation = (
            self.settings.get(key, {}) for key in ("train_data", "validation_data")
        )
        return train.get("num_examples") or 0, validation.get("num_examples") or 0

    @property
    def decoder(self) -> str | None:
        """The type that its records need, unless they suit the task's default."""
        return self.settings.get("train_data", {}).get("decoder", {}).get("type")


class Choice(NamedTuple):
    """A recipe's name, and why it suits the data."""

    experiment: str
    reason: str


Starter = Callable[[DatasetFacts, Means], Choice | None]
starters: Registry[tuple[int, Starter]] = Registry("starter")


def register_starter(name: str, choose: Starter, *, priority: int = 0) -> None:
    """`choose(facts, means)` gives the recipe for data of its task, and None for other data.

    The highest `priority` is asked first. The built-in ones lie between -10 and -1.
    """
    starters.add(name, (priority, choose))


def choose_recipe(facts: DatasetFacts, means: Means, source: str) -> Choice:
    for _, choose in sorted(map(starters.get, starters.names()), key=lambda entry: -entry[0]):
        if choice := choose(facts, means):
            return choice
    raise ConfigError(
        f"{source}: holds labels for none of the tasks that --data knows "
        f"({', '.join(starters.names())}). Name a recipe with --experiment."
    )
