"""Opens a trained model: a run directory, a packed run, or a named model."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import keras
import numpy as np

from coldframe import files, registry
from coldframe.configs.detection import DetectionTaskConfig, TiledTaskConfig
from coldframe.configs.experiment import ExperimentConfig, TaskConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import TRAINING_CODE, RunDirectory
from coldframe.engine.runs.metrics_file import MetricsFile
from coldframe.engine.runs.packed import Packed
from coldframe.errors import ConfigError, UserError, did_you_mean
from coldframe.evaluation.box_analysis import BEST_THRESHOLD
from coldframe.models.pretrained import hub
from coldframe.models.pretrained.loaders import fit_to_weights, read_weights
from coldframe.models.pretrained.named import named_model
from coldframe.models.weights import named_weights
from coldframe.records.label_map import read_label_map

ImageSize = int | tuple[int, int] | None
"""A detector's input, as its shorter side or as height and width. None is as it was trained."""


class Trained(NamedTuple):
    config: ExperimentConfig
    path: str
    """Of the weights, for messages."""
    step: int
    """0 for a named model."""
    read: Callable[[keras.Model], Mapping[str, np.ndarray]]

    def fill(self, model: keras.Model) -> None:
        with _hub_advice():
            stored = self.read(model)
        for name, weight in named_weights(model).items():
            if name not in stored or stored[name].shape != tuple(weight.shape):
                raise UserError(f"{self.path}: does not fit the model's settings, at {name}.")
            weight.assign(stored[name])


def open_trained(source: files.PathLike, image_size: ImageSize = None) -> Trained:
    with _hub_advice():
        trained = _open(os.path.expanduser(source))
    settings = trained.config.task
    # The run has saved what it took from these, and they may since have moved or changed.
    settings.init_checkpoint = None
    if settings.classes and not _still_holds(settings):
        settings.label_map = None
    if image_size is None:
        return trained
    if not isinstance(settings, TiledTaskConfig):
        raise ConfigError(
            "Only a detector or a segmenter runs at another size. Leave out --image_size."
        )
    settings.resize(image_size)
    try:
        return trained._replace(config=checked_copy(trained.config))
    except ConfigError as error:
        raise ConfigError(f"--image_size does not suit this model. {error}") from error


def _still_holds(settings: TaskConfig) -> bool:
    """Whether the label map is as the run read it. It has other names that records may use."""
    path = settings.label_map
    with contextlib.suppress(UserError):
        if path and os.path.isfile(path):
            names = {entry.id: entry.name for entry in settings.classes or ()}
            return read_label_map(path, use_display_name=True) == names
    return False


def _open(source: str) -> Trained:
    is_hub = source.startswith(hub.HUB_PREFIX)
    is_run = not is_hub and files.exists(RunDirectory(source).params_path)
    if not is_run and (config := named_model(source)):
        fit_to_weights(settings := checked_copy(config.task))
        config.task = checked_copy(settings)
        return Trained(config, source, 0, lambda model: read_weights(model, settings).arrays)
    if not is_run and (packed := Packed.find(source)):
        return Trained(packed.config(), source, packed.stored["step"], lambda _: packed.weights())
    try:
        checkpoint = Checkpoints(source).require(prefer_best=True)
    except UserError as error:
        raise UserError(f"{error}{'' if is_run else _other_forms(source)}") from error
    config = RunDirectory(source).config(without=TRAINING_CODE)
    weights, step = checkpoint.weights(), int(checkpoint.state["step"])
    if isinstance(config.task, DetectionTaskConfig) and config.task.score_threshold is None:
        scored = {line["step"]: line for line in MetricsFile(source).read("validation")}
        config.task.score_threshold = scored.get(step, {}).get(BEST_THRESHOLD)
    return Trained(config, checkpoint.path, step, lambda _: weights)


@contextlib.contextmanager
def _hub_advice() -> Iterator[None]:
    """The hub's errors are worded for `init_checkpoint`."""
    try:
        yield
    except hub.Unreachable as error:
        raise UserError(
            f"{error.repository}: cannot be downloaded. Check the network. Or, on another machine, "
            f"run `hf download {error.repository} --revision={error.revision} --local-dir=FOLDER`, "
            "copy that folder here, and give it as --model=FOLDER."
        ) from error
    except UserError as error:
        if not str(error).endswith(hub.SCRATCH):
            raise
        raise UserError(f"{str(error).removesuffix(hub.SCRATCH)}.") from error


def _other_forms(source: str) -> str:
    names = registry.models.names()
    if files.exists(os.path.join(source, hub.HUB_FILE)):
        return (
            f" Its {hub.HUB_FILE} is neither a packed run's nor the one published for "
            f"{' or '.join(names)}. If it should be, fetch it again."
        )
    return (
        f"{did_you_mean(source, names)} --model also takes {', '.join(names)}, a packed run's "
        f"folder, or {hub.HUB_PREFIX}OWNER/NAME."
    )
