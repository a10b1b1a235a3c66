"""Settings of the entries of `parser.transforms`, and the call that adds a kind of entry."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, get_type_hints

from coldframe import registry
from coldframe.configs.base import Config, Listed, Problem, fields_of, setting
from coldframe.configs.signatures import settings_of
from coldframe.errors import ConfigError

_PROBABILITY = "Share of training images that get this transform."


class TransformChoice(Listed):
    family = "transform"


class TransformConfig(Config):
    group_size: ClassVar[int] = 1
    """How many images the transform makes one of."""

    probability: float = setting(1.0, _PROBABILITY, at_least=0, at_most=1)
    stop_at: float = setting(1.0, "Share of the run after which it is off.", at_least=0, at_most=1)

    def arguments(self) -> dict[str, Any]:
        """The settings that go to the transform's function."""
        return {k: v for k, v in vars(self).items() if k not in fields_of(TransformConfig)}


class FlipTransform(TransformConfig):
    probability: float = setting(0.5, _PROBABILITY, at_least=0, at_most=1)


class Rotation(TransformConfig):
    degrees: float = setting(10.0, "Largest turn, either way.", at_least=0, at_most=180)


class _Ranged(TransformConfig):
    def problems(self) -> Iterator[Problem]:
        values = self.arguments()
        for low in (name for name in values if name.startswith("min_")):
            if values[low] > values[high := low.replace("min_", "max_")]:
                yield low, f"must not pass {high}, {values[high]}."


class Scale(_Ranged):
    min_factor: float = setting(0.75, "Smallest zoom.", at_least=0.01)
    max_factor: float = setting(1.25, "Largest zoom.", at_least=0.01, at_most=100)


class RandomCrop(_Ranged):
    min_side: float = setting(0.6, "Least share that is kept of each side.", above=0, at_most=1)
    max_side: float = setting(1.0, "Largest share that is kept of each side.", above=0, at_most=1)


class Colour(TransformConfig):
    hue: float = setting(0.02, "Largest turn, as a share of the circle.", at_least=0, at_most=0.5)
    saturation: float = setting(0.3, "Gain within 1 ± this.", at_least=0, at_most=1)
    brightness: float = setting(0.3, "Gain within 1 ± this.", at_least=0, at_most=1)
    contrast: float = setting(0.2, "Gain within 1 ± this.", at_least=0, at_most=1)


class Blur(_Ranged):
    min_sigma: float = setting(0.3, "Narrowest Gaussian, in the image's pixels.", at_least=0)
    max_sigma: float = setting(1.5, "Widest Gaussian.", above=0, at_most=32)


class Noise(_Ranged):
    min_stddev: float = setting(0.0, "Weakest noise, in levels of 0 to 255.", at_least=0)
    max_stddev: float = setting(10.0, "Strongest noise.", above=0, at_most=255)


class Erasing(_Ranged):
    min_area: float = setting(0.02, "Smallest patch, as a share of the image.", above=0, at_most=1)
    max_area: float = setting(0.2, "Largest patch.", above=0, at_most=1)


class MosaicTransform(_Ranged):
    group_size: ClassVar[int] = 4

    min_factor: float = setting(0.5, "Smallest size of a tile; 1 fits the whole.", at_least=0.01)
    max_factor: float = setting(1.0, "Largest size of a tile.", at_least=0.01, at_most=100)
    margin: float = setting(
        0.25, "Share of each side that the joint keeps from the edges.", at_least=0, at_most=0.5
    )


class Mixup(TransformConfig):
    group_size: ClassVar[int] = 2


def register_transform(name: str, function: Callable[..., Any], *, group_size: int = 1) -> None:
    """Lets `parser.transforms` name `function(sample, seed, ...)`. YAML gives its other arguments.

    It returns a Sample; or, to move the picture, an Affine, or an Affine and the new size.
    With a `group_size` above 1 it takes a list of that many samples, and returns one.
    """
    own = settings_of(function, skip=2)
    for taken in fields_of(own).keys() & {"group_size", "arguments", *fields_of(TransformConfig)}:
        raise ConfigError(
            f"{function.__qualname__}: rename its argument {taken}, which every transform has."
        )
    settings = type(own.__name__, (own, TransformConfig), {"group_size": group_size})
    registry.register_variant("transform", name, settings, function)


def listed(parser: Any) -> list[TransformChoice]:
    """`parser.transforms`, unless a plugin has a setting of its own under that name."""
    entries = getattr(parser, "transforms", [])
    is_ours = entries and get_type_hints(type(parser)).get("transforms") == list[TransformChoice]
    return entries if is_ours else []


def mixing_problems(key: str, parser: Config, why: str) -> Iterator[Problem]:
    """For a task whose images cannot be combined. `key` leads to the parser's list."""
    for index, entry in enumerate(listed(parser)):
        if entry.get().group_size > 1:
            yield f"{key}.{index}.{entry.type}", f"combines images, but {why}. Remove it."
