"""The stock loaders of initial weights: published ones, another run's, and Model Garden's."""

import functools
import os
from typing import Any

import keras

from coldframe import files
from coldframe.configs.compare import flatten
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.models import Backbone, DINOv2
from coldframe.engine.runs.checkpoints import Checkpoints, read_checkpoint
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.packed import Packed, is_packed_weights
from coldframe.errors import ConfigError
from coldframe.models.pretrained import dinov2, garden, hub, timm
from coldframe.models.pretrained.loaders import StoredWeights


def adapt_to_timm(source: str, config: TaskConfig) -> None:
    if not (backbone := getattr(config.model, "backbone", None)) or _is_dinov2(backbone):
        return
    if not _may_be_packed(source):
        timm.adopt_convention(backbone, source)
    elif backbone.type == "resnet" and backbone.resnet.convention is None:
        backbone.resnet.convention = _convention(source) if _is_packed(source) else "timm"


def read_timm(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    """Any repository comes here, so one that holds a packed run is passed on."""
    if _may_be_packed(source) and _is_packed(source):
        return read_run(source, model, config)
    if (backbone := getattr(config.model, "backbone", None)) is None:
        raise ConfigError(f'task.init_checkpoint is "{source}", but the model has no backbone.')
    layer = model.get_layer("backbone")
    if _is_dinov2(backbone):
        arrays = dinov2.read_dinov2(layer.get_layer("trunk"), source)
    else:
        arrays = timm.read_pretrained(layer, backbone, source)
    part = backbone.pretrained_part
    return StoredWeights({f"{part}/{k}": v for k, v in arrays.items()}, modules=[part])


def _may_be_packed(source: str) -> bool:
    is_repository = source.startswith(hub.HUB_PREFIX) and not source.endswith(".safetensors")
    return is_repository and not source.startswith(f"{hub.HUB_PREFIX}timm/")


@functools.cache
def _is_packed(repository: str) -> bool:
    return is_packed_weights(hub.locate(repository))


def _is_dinov2(backbone: Backbone) -> bool:
    return isinstance(backbone.get(), DINOv2)


def adapt_to_run(source: str, config: TaskConfig) -> None:
    """A ResNet with no stated convention takes that of the run."""
    backbone = getattr(config.model, "backbone", None)
    if backbone and backbone.type == "resnet" and backbone.resnet.convention is None:
        backbone.resnet.convention = _convention(source)


def _convention(source: str) -> Any:
    return flatten(_settings(source)).get("model.backbone.resnet.convention")


def read_run(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    """Any path comes here, so one of Model Garden's is passed on."""
    if packed := Packed.find(source):
        return StoredWeights(packed.weights(), settings=packed.stored["task"])
    checkpoints = Checkpoints(source)
    if source.endswith(".npz") and files.exists(source):
        checkpoint = read_checkpoint(source)
    elif checkpoints.steps() or files.exists(checkpoints.best_path):
        checkpoint = checkpoints.require(prefer_best=True)
    elif garden.is_garden_checkpoint(source):
        return read_garden(source, model, config)
    else:
        raise ConfigError(
            f"task.init_checkpoint {source}: there is no checkpoint there. Give a run directory, a "
            "checkpoint, a packed run, hf://OWNER/NAME, a .safetensors file, a named model, "
            "imagenet or a loader's NAME:TEXT; or null to train from scratch."
        )
    # Format version 1 kept the names of outputs only in the run's settings.
    outputs = checkpoint.state.get("outputs")
    return StoredWeights(checkpoint.weights(), None, outputs, _settings(source))


def read_garden(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    return StoredWeights(garden.read_garden_checkpoint(source, model))


def _settings(source: str) -> dict:
    if packed := Packed.find(source):
        return dict(packed.stored["task"])
    run = RunDirectory(
        os.path.dirname(os.path.dirname(source)) if source.endswith(".npz") else source
    )
    return run.settings().get("task", {}) if files.exists(run.params_path) else {}
