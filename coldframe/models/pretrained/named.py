"""Finds the named model that a user means."""

import contextlib
import os

from coldframe import files, registry
from coldframe.configs.experiment import ExperimentConfig
from coldframe.errors import UserError
from coldframe.models.pretrained import hub


def named_model(source: str) -> ExperimentConfig | None:
    """`source` is its name, its repository, or a folder or file with its published weights."""
    if source in registry.models.names():
        return _config(source)
    path = source if source.endswith(".safetensors") else os.path.join(source, hub.HUB_FILE)
    published = place = source.removeprefix(hub.HUB_PREFIX)
    if published == source and files.exists(path):
        by_digest = {pin.sha256: repository for repository, pin in hub.PINS.items()}
        published, place = by_digest.get(files.sha256(path), ""), path
    for name in registry.models.names() if published in hub.PINS else ():
        with contextlib.suppress(UserError):  # Such a model fails once it is named.
            config = _config(name)
            loader, _, repository = str(config.task.init_checkpoint).partition(":")
            if repository == published:
                config.task.init_checkpoint = f"{loader}:{place}"
                return config
    return None


def _config(name: str) -> ExperimentConfig:
    config: ExperimentConfig = registry.models.get(name)()
    config.experiment = config.experiment or name
    return config
