"""Named loaders of initial weights. `init_checkpoint: NAME:TEXT` chooses one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from coldframe import files, registry
from coldframe.configs.experiment import TaskConfig
from coldframe.models.pretrained.named import named_model
from coldframe.models.pretrained.timm import is_pretrained


class StoredWeights(NamedTuple):
    """What a loader may give in place of the bare arrays."""

    arrays: Mapping[str, np.ndarray]
    """By the names of `named_weights`."""
    modules: Sequence[str] | None = None
    """The only parts that it is for, in place of `init_checkpoint_modules`."""
    outputs: Sequence[str | None] | None = None
    """What each output stood for."""
    settings: Mapping[str, Any] | None = None
    """The plain `task` settings of its run, which tell the same where `outputs` is lacking."""


def fit_to_weights(config: TaskConfig) -> None:
    """Lets the loader fill in settings that its weights depend on, before the model is built."""
    if config.init_checkpoint:
        loader, text = _chosen(config.init_checkpoint)
        if loader.adapt:
            registry.load(loader.adapt)(text, config)


def read_weights(model: keras.Model, config: TaskConfig) -> StoredWeights:
    loader, text = _chosen(str(config.init_checkpoint))
    stored = registry.load(loader.read)(text, model, config)
    return stored if isinstance(stored, StoredWeights) else StoredWeights(stored)


def _chosen(source: str) -> tuple[registry.WeightsLoader, str]:
    """A path that exists is never taken for the name of a loader or a model."""
    is_text = source.partition(":")[0] in registry.weights_loaders.names()
    is_path = source in registry.models.names() and files.exists(source)
    if not (is_text or is_path) and (named := named_model(source)):
        source = str(named.task.init_checkpoint)
    name, _, text = source.partition(":")
    is_named = name in registry.weights_loaders.names() and not files.is_remote(source)
    if not is_named or files.exists(source):
        name, text = "timm" if is_pretrained(source) else "run", source
    return registry.weights_loaders.get(name), text
