"""The stock loaders of initial weights: published ones, another run's, and Model Garden's."""

import os

import keras

from coldframe import files
from coldframe.configs.compare import flatten
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.models import Backbone, DINOv2
from coldframe.engine.runs.checkpoints import Checkpoints, read_checkpoint
from coldframe.engine.runs.directory import RunDirectory
from coldframe.errors import ConfigError
from coldframe.models.pretrained import dinov2, garden, timm
from coldframe.models.pretrained.loaders import StoredWeights


def adapt_to_timm(source: str, config: TaskConfig) -> None:
    if (backbone := getattr(config.model, "backbone", None)) and not _is_dinov2(backbone):
        timm.adopt_convention(backbone, source)


def read_timm(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    if (backbone := getattr(config.model, "backbone", None)) is None:
        raise ConfigError(f'task.init_checkpoint is "{source}", but the model has no backbone.')
    layer = model.get_layer("backbone")
    if _is_dinov2(backbone):
        arrays = dinov2.read_dinov2(layer.get_layer("trunk"), source)
    else:
        arrays = timm.read_pretrained(layer, backbone, source)
    part = backbone.pretrained_part
    return StoredWeights({f"{part}/{k}": v for k, v in arrays.items()}, modules=[part])


def _is_dinov2(backbone: Backbone) -> bool:
    return isinstance(backbone.get(), DINOv2)


def adapt_to_run(source: str, config: TaskConfig) -> None:
    """A ResNet with no stated convention takes that of the run."""
    backbone = getattr(config.model, "backbone", None)
    if backbone and backbone.type == "resnet" and backbone.resnet.convention is None:
        backbone.resnet.convention = flatten(_settings(source)).get(
            "model.backbone.resnet.convention"
        )


def read_run(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    """Any path comes here, so one of Model Garden's is passed on."""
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
            "checkpoint, a .safetensors file, imagenet or a loader's NAME:TEXT; or null to train "
            "from scratch."
        )
    # Format version 1 kept the names of outputs only in the run's settings.
    outputs = checkpoint.state.get("outputs")
    return StoredWeights(checkpoint.weights(), None, outputs, _settings(source))


def read_garden(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    return StoredWeights(garden.read_garden_checkpoint(source, model))


def _settings(source: str) -> dict:
    run = RunDirectory(
        os.path.dirname(os.path.dirname(source)) if source.endswith(".npz") else source
    )
    return run.settings().get("task", {}) if files.exists(run.params_path) else {}
