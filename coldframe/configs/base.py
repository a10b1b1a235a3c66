"""The pieces that every group of settings is made of.

    class Head(Config):
        num_convs: int = setting(4, "Convolutions before the output.", at_least=0)

A Config subclass is a keyword-only dataclass; it needs no decorator.
"""

import contextlib
import copy
import dataclasses
import importlib
import warnings
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self, dataclass_transform

from coldframe import registry
from coldframe.errors import did_you_mean

Problem = tuple[str, str]
"""A dotted key, relative to the config that reports it, and what is wrong with its value."""
Scaling = Literal["steps", "warm-up", "rate", "decay", "average"]
_frozen: weakref.WeakValueDictionary[int, "Config"] = weakref.WeakValueDictionary()


@dataclasses.dataclass(frozen=True)
class Rules:
    """What `setting` knows about a field besides its type and default."""

    help: str = ""
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    is_path: bool = False
    replaces: str | None = None
    scales: Scaling | None = None


def setting(
    default: Any,
    help: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    is_path: bool = False,
    replaces: str | None = None,
    scales: Scaling | None = None,
) -> Any:
    """A field with one line of help. `default` is a value, or a Config or OneOf class.

    Bounds apply to a number, or to each number in a list. In a path, `~` and `${config_dir}`
    expand. `replaces` names a sibling that is cleared when a later layer sets only this field.
    `scales` says how the value follows a change of the batch, by the rule in `configs.scaling`.
    """
    factory = default if isinstance(default, type) else lambda: copy.deepcopy(default)
    rules = Rules(help, at_least, above, at_most, is_path, replaces, scales)
    return dataclasses.field(default_factory=factory, metadata={"rules": rules})


def rules_of(field: dataclasses.Field[Any]) -> Rules:
    return field.metadata.get("rules", Rules())


@dataclass_transform(kw_only_default=True)
class Config:
    """A group of settings."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(kw_only=True)(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dataclass_fields__:
            hint = did_you_mean(name, fields_of(self))
            raise AttributeError(f"{name} is not a setting of {type(self).__name__}.{hint}")
        if id(self) in _frozen and value != getattr(self, name):
            warnings.warn(
                f"{type(self).__name__}.{name} is changed after the run has resolved its settings, "
                "so params.yaml may lack the change. Make it in Task.complete_config.",
                stacklevel=2,
            )
        super().__setattr__(name, value)

    def problems(self) -> Iterator[Problem]:
        """Faults that involve several fields. Called once every field has the right type."""
        yield from ()

    def as_dict(self) -> dict[str, Any]:
        """What `to_dict` gives, several times faster: every check of a config calls it."""
        return {name: to_plain(getattr(self, name)) for name in fields_of(self)}

    def to_dict(self, encode_json: bool = False) -> dict[str, Any]:
        return _conversion().to_dict(self, encode_json)

    def to_json(self, **options: Any) -> str:
        """`options` are those of `json.dumps`."""
        return _conversion().to_json(self, **options)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Checked as a file would be. What is left out has its default, or its recipe's value."""
        return _conversion().from_dict(cls, values)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return _conversion().from_json(cls, text)


class OneOf:
    """A choice among the variants registered under `family`.

    `Backbone(type="resnet", resnet=ResNet(model_id=18))` in Python is
    `{type: resnet, resnet: {model_id: 18}}` in YAML. A branch that was not given has its defaults.
    """

    family: ClassVar[str]
    default_type: ClassVar[str | None] = None

    def __init__(self, *, type: str | None = None, **branches: Config) -> None:
        self.type = type or next(iter(branches), self.default_type)
        vars(self).update(branches)

    def __getattr__(self, name: str) -> Any:
        family = registry.variants(self.family)
        if name.startswith("_") or name not in family.names():
            raise AttributeError(family.unknown(name))
        return vars(self).setdefault(name, family.get(name).config())

    def get(self) -> Any:
        """The settings of the chosen branch, or None when `type` is null."""
        return None if self.type is None else getattr(self, self.type)

    def build(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the chosen variant's builder with its settings, then these arguments."""
        variant = registry.variants(self.family).get(str(self.type))
        return registry.load(variant.build)(self.get(), *args, **kwargs)

    def as_dict(self) -> dict[str, Any]:
        chosen = {} if self.type is None else {self.type: self.get().as_dict()}
        return {"type": self.type, **chosen}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OneOf) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        return f"{self.__class__.__name__}({self.type}={self.get()!r})"


class Listed(OneOf):
    """A one-of in a list. In YAML it is `- blur`, or with settings `- blur: {sigma: 2}`."""

    def as_dict(self) -> dict[str, Any]:
        return {str(self.type): self.get().as_dict()}


def _conversion() -> Any:
    """Loaded on first use: dataclasses-json would slow the start of every command."""
    return importlib.import_module("coldframe.configs.loading.conversion")


def to_plain(value: Any) -> Any:
    """`value` as the dicts, lists and scalars that YAML and JSON hold."""
    if isinstance(value, Config | OneOf):
        return value.as_dict()
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def fields_of(config: Config | type[Config]) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(config)}


def walk(value: Any, prefix: str = "") -> Iterator[tuple[str, Config]]:
    """Every group of settings in use within `value`, with its key prefix, such as "task.model."."""
    if isinstance(value, OneOf):
        yield from walk(value.get(), f"{prefix}{value.type}.")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{prefix}{index}.")
    elif isinstance(value, Config):
        yield prefix, value
        for name in fields_of(value):
            yield from walk(getattr(value, name), f"{prefix}{name}.")


def freeze(config: Config) -> None:
    """From now on a change is warned of, since version 1 allowed it. Copies are not frozen."""
    _frozen.update({id(group): group for _, group in walk(config)})


@contextlib.contextmanager
def thawed(config: Config) -> Iterator[None]:
    """For a change that the run itself makes to a frozen config, and records."""
    for _, group in walk(config):
        _frozen.pop(id(group), None)
    yield
    freeze(config)
