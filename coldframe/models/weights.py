"""Names for a model's weights that are the same in every process that builds the model."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import keras

from coldframe.ops.tuning.internals import layers_in


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Each weight once, under the names of the layers that lead to it: "backbone/stem_conv/kernel".

    `Variable.path` will not do: it leaves out nested models, may repeat, and for an unnamed layer
    depends on how many layers the process has made before.
    """
    found: dict[int, tuple[str, keras.Variable]] = {}
    for key, weight in _walk(model, ""):
        found.setdefault(id(weight), (key, weight))
    return dict(found.values())


def _walk(layer: keras.Layer, prefix: str) -> Iterator[tuple[str, keras.Variable]]:
    children = [child for child in layers_in(layer, recursive=False) if child.weights]
    inherited = {id(weight) for child in children for weight in child.weights}
    own = [weight for weight in layer.weights if id(weight) not in inherited]
    for name, weight in _uniquely_named(own):
        yield prefix + name, weight
    for name, child in _uniquely_named(children):
        yield from _walk(child, f"{prefix}{name}/")


def _uniquely_named(items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Names without the counter that Keras adds to unnamed things. Repeats get ":1", ":2"."""
    uses: Counter[str] = Counter()
    for item in items:
        stem = re.sub(r"_\d+$", "", item.name)
        is_automatic = stem.replace("_", "") == type(item).__name__.replace("_", "").lower()
        name = stem if is_automatic else item.name
        yield (f"{name}:{uses[name]}" if uses[name] else name), item
        uses[name] += 1
