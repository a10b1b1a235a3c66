"""Starts a model from ImageNet, from another run, or from a Model Garden checkpoint."""

import os
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from coldframe import files
from coldframe.console import log
from coldframe.engine.runs.checkpoints import Checkpoints, read_checkpoint
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.weights.carry_over import Names, listed, rearranged
from coldframe.errors import ConfigError
from coldframe.models.pretrained.garden import is_garden_checkpoint, read_garden_checkpoint
from coldframe.models.pretrained.timm import is_pretrained, load_pretrained
from coldframe.models.weights import named_weights
from coldframe.tasks.base import Task


def initialise(model: keras.Model, task: Task[Any]) -> None:
    """Loads what fits from `init_checkpoint`, lists the rest, and refuses if nothing fits."""
    config = task.config
    source = config.init_checkpoint
    if not source:
        return
    if is_pretrained(source):
        if (backbone := getattr(config.model, "backbone", None)) is None:
            raise ConfigError(f'task.init_checkpoint is "{source}", but the model has no backbone.')
        load_pretrained(model.get_layer("backbone"), backbone, source)
        log.info(f"The backbone starts from {source}.")
        return
    (stored, names), modules = _read(source, model, task), config.init_modules
    wanted = {
        name: weight
        for name, weight in named_weights(model).items()
        if "all" in modules or name.partition("/")[0] in modules
    }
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


def _read(
    source: str, model: keras.Model, task: Task[Any]
) -> tuple[Mapping[str, np.ndarray], Names | None]:
    """The weights, and what their outputs stand for if that is known."""
    checkpoints, checkpoint = Checkpoints(source), None
    if source.endswith(".npz") and files.exists(source):
        checkpoint = read_checkpoint(source)
    elif checkpoints.steps() or files.exists(checkpoints.best_path):
        checkpoint = checkpoints.require(prefer_best=True)
    if checkpoint:
        names = checkpoint.state.get("outputs")
        # Format version 1 kept them only in the run's settings.
        run = RunDirectory(os.path.dirname(os.path.dirname(checkpoint.path)))
        if names is None and files.exists(run.params_path):
            names = task.output_names(run.settings().get("task", {}))
        return checkpoint.weights(), names
    if is_garden_checkpoint(source):
        return read_garden_checkpoint(source, model), None
    raise ConfigError(
        f"task.init_checkpoint {source}: there is no checkpoint there. Give a run directory, a "
        "checkpoint, a .safetensors file or imagenet; or null to train from scratch."
    )
