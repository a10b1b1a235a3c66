"""Finds the named model that a user means."""

import functools
import os

from coldframe import files, registry
from coldframe.configs.experiment import ExperimentConfig
from coldframe.models.pretrained import hub


def named_model(source: str) -> ExperimentConfig | None:
    """`source` is its name, its repository, or a folder or file with its published weights."""
    names = registry.models.names()
    if source in names:
        return _config(source)
    path = source if source.endswith(".safetensors") else os.path.join(source, hub.HUB_FILE)
    is_file = not source.startswith(hub.HUB_PREFIX) and files.exists(path)
    digest = functools.cache(lambda: files.sha256(path))
    for config in map(_config, names):
        loader, _, repository = str(config.task.init_checkpoint).partition(":")
        if repository not in hub.PINS:
            continue
        if is_file and digest() == hub.PINS[repository].sha256:
            config.task.init_checkpoint = f"{loader}:{path}"
            return config
        if not is_file and source.removeprefix(hub.HUB_PREFIX) == repository:
            return config
    return None


def _config(name: str) -> ExperimentConfig:
    config: ExperimentConfig = registry.models.get(name)()
    config.experiment = config.experiment or name
    return config
