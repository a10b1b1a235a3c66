"""Starts a model from ImageNet, from another run, or from a Model Garden checkpoint."""

from collections.abc import Mapping

import keras
import numpy as np

from coldframe import files
from coldframe.configs.experiment import TaskConfig
from coldframe.console import log
from coldframe.engine.checkpoints import Checkpoints, read_checkpoint
from coldframe.errors import ConfigError
from coldframe.models.garden_checkpoint import is_garden_checkpoint, read_garden_checkpoint
from coldframe.models.pretrained import is_pretrained, load_pretrained
from coldframe.models.weights import named_weights

NAMES_SHOWN = 12


def initialise(model: keras.Model, config: TaskConfig) -> None:
    """Loads what fits from `init_checkpoint`, lists the rest, and refuses if nothing fits."""
    source = config.init_checkpoint
    if not source:
        return
    if is_pretrained(source):
        if (backbone := getattr(config.model, "backbone", None)) is None:
            raise ConfigError(f'task.init_checkpoint is "{source}", but the model has no backbone.')
        load_pretrained(model.get_layer("backbone"), backbone, source)
        log.info(f"The backbone starts from {source}.")
        return
    stored, modules = _read(source, model), config.init_modules
    wanted = {
        name: weight
        for name, weight in named_weights(model).items()
        if "all" in modules or name.partition("/")[0] in modules
    }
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
        more = f" and {len(left) - NAMES_SHOWN} more" if left[NAMES_SHOWN:] else ""
        shown = ", ".join(left[:NAMES_SHOWN])
        log.warning(f"These are absent there or of another shape, and start anew: {shown}{more}.")


def _read(source: str, model: keras.Model) -> Mapping[str, np.ndarray]:
    if source.endswith(".npz") and files.exists(source):
        return read_checkpoint(source).weights()
    if Checkpoints(source).steps():
        return Checkpoints(source).require(prefer_best=True).weights()
    if is_garden_checkpoint(source):
        return read_garden_checkpoint(source, model)
    raise ConfigError(
        f"task.init_checkpoint {source}: there is no checkpoint there. Give a run directory, a "
        "checkpoint, a .safetensors file or imagenet; or null to train from scratch."
    )
