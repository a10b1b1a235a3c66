"""Starts a model from the weights that `init_checkpoint` names."""

from typing import Any

import keras

from coldframe.console import log
from coldframe.engine.weights.carry_over import listed, rearranged
from coldframe.errors import ConfigError
from coldframe.models.pretrained.loaders import read_weights
from coldframe.models.weights import named_weights
from coldframe.tasks.base import Task


def initialise(model: keras.Model, task: Task[Any]) -> None:
    """Loads what fits from `init_checkpoint`, lists the rest, and refuses if nothing fits."""
    config = task.config
    source = config.init_checkpoint
    if not source:
        return
    stored, modules, names, settings = read_weights(model, config)
    is_whole, modules = modules is None, modules or config.init_modules
    wanted = {
        name: weight
        for name, weight in named_weights(model).items()
        if "all" in modules or name.startswith(tuple(f"{module}/" for module in modules))
    }
    if is_whole:
        names = task.output_names(settings) if names is None and settings else names
        stored = rearranged(stored, names, model, task, list(wanted))
    left = [n for n, w in wanted.items() if n not in stored or stored[n].shape != tuple(w.shape)]
    if len(left) == len(wanted):
        raise ConfigError(
            f"task.init_checkpoint {source}: none of its weights fits this model's "
            f"{', '.join(modules)} modules. Use the same backbone, or set it to null."
        )
    for name in wanted.keys() - left:
        wanted[name].assign(stored[name])
    log.info(f"{len(wanted) - len(left)} of {len(wanted)} weights start from {source}.")
    if left:
        log.warning(f"These are absent there or of another shape, and start anew: {listed(left)}.")
