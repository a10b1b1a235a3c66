"""The pretrained part of a model, whose results can be stored while it stays frozen."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from coldframe.errors import ConfigError


class Trunk:
    """A model's "backbone", or if that has a part named "trunk", that part."""

    def __init__(self, model: keras.Model) -> None:
        self.layer = _part(_part(model, "backbone"), "trunk")
        if self.layer is model or self.layer.trainable_weights:
            raise ConfigError("task.cached_views needs a model with a frozen backbone.")
        # Replicas are traced by turns, each on its own thread.
        self._supplied, compute = threading.local(), self.layer.call

        def call(inputs: Any, **options: Any) -> Any:
            features = getattr(self._supplied, "features", None)
            if features is None:
                return compute(inputs, **options)
            return tf.nest.map_structure(lambda x: tf.cast(x, self.layer.compute_dtype), features)

        self.layer.call = call

    @contextlib.contextmanager
    def supplying(self, features: Any) -> Iterator[None]:
        """Within this, the model takes `features` for the trunk's results, unless they are None."""
        self._supplied.features = features
        try:
            yield
        finally:
            self._supplied.features = None


def _part(model: keras.Layer, name: str) -> keras.Layer:
    return next((part for part in getattr(model, "layers", ()) if part.name == name), model)
