"""What a validation score was measured with. Only scores with the same yardstick compare."""

import os
from collections.abc import Iterator
from typing import Any, TypedDict

from coldframe import files
from coldframe.configs.base import fields_of, rules_of, walk
from coldframe.configs.compare import flatten
from coldframe.configs.effects import effect_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.dataloaders.reader import parts_of
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import TRAINING_CODE, RunDirectory
from coldframe.engine.runs.fingerprints import Fingerprint, fingerprint
from coldframe.engine.runs.metrics_file import MetricsFile
from coldframe.errors import DataError

NOT_OBJECTIVE = ("task.train_data.", "task.init_checkpoint", "task.freeze_", "task.classes")
EMA = "trainer.optimizer_config.ema"


class Yardstick(TypedDict):
    data: Fingerprint
    settings: dict[str, Any]
    """Those that change scores. One that names a file holds a digest of its content."""
    objective: dict[str, Any]
    """Those that may change the loss that a checkpoint gets."""


def yardstick_of(config: ExperimentConfig, known: Yardstick | None = None) -> Yardstick:
    settings, objective = {}, {EMA: config.trainer.optimizer_config.ema is not None}
    for key, value in flatten(config.as_dict()).items():
        effect = effect_of(key, config.task)
        if effect == "scores":
            settings[key] = value
        elif effect == "weights" and key.startswith("task.") and not key.startswith(NOT_OBJECTIVE):
            objective[key] = value
    for key in scoring_files(config):
        if files.exists(settings[key]):
            settings[key] = files.sha256(settings[key])
    data = config.task.validation_data
    if config.trainer.validation_steps > 0:  # Then it decides how many examples are scored.
        settings["task.validation_data.global_batch_size"] = data.global_batch_size
    paths = (part.path for part in parts_of(data))
    content = fingerprint(paths, known["data"] if known else None)
    return Yardstick(data=content, settings=settings, objective=objective)


def changes_since_best(run: RunDirectory, config: ExperimentConfig) -> list[str] | None:
    """How `config` scores otherwise than the best checkpoint was scored. None if unknown."""
    best = Checkpoints(run.path).best()
    if not (own := best and best.state.get("yardstick")):
        return None
    return what_changed(own, yardstick_of(config, own), losses=True)


def departures(run: RunDirectory, config: ExperimentConfig) -> list[str]:
    """How `config` scores otherwise than both the run's best checkpoint and its settings."""
    since_best = changes_since_best(run, config)
    if since_best == [] or not (config.experiment and files.exists(run.params_path)):
        return since_best or []
    stored = run.config(without=TRAINING_CODE)
    try:
        return what_changed(yardstick_of(stored), yardstick_of(config), losses=True)
    except DataError:
        # Its validation files are gone, or were never there. Their names are all that is left.
        paths = (str(c.task.validation_data.input_path) for c in (stored, config))
        is_renamed = len(set(map(os.path.basename, paths))) > 1
        was_scored = bool(MetricsFile(run.path).read("validation"))
        return since_best or ["the validation data"] * (is_renamed and was_scored)


def scoring_files(config: ExperimentConfig) -> Iterator[str]:
    """The keys that name a file which belongs to the validation data, such as its annotations."""
    for prefix, group in walk(config):
        for name, field in fields_of(group).items():
            is_named = rules_of(field).is_path and getattr(group, name)
            if is_named and effect_of(prefix + name, config.task) == "scores":
                yield prefix + name


def what_changed(old: Yardstick, new: Yardstick, *, losses: bool) -> list[str]:
    """Settings that only one of them knows came with another version, and do not count."""
    before, after = (y["settings"] | (y["objective"] if losses else {}) for y in (old, new))
    keys = [key for key in before if after.get(key, before[key]) != before[key]]
    return ["the validation data"] * (old["data"]["content"] != new["data"]["content"]) + keys
