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
from coldframe.engine.checkpoints import Checkpoints
from coldframe.engine.fingerprints import Fingerprint, fingerprint
from coldframe.engine.metrics_file import MetricsFile
from coldframe.engine.run_directory import RunDirectory
from coldframe.errors import DataError


class Yardstick(TypedDict):
    data: Fingerprint
    settings: dict[str, Any]
    """Those that change scores. One that names a file holds a digest of its content."""


def yardstick_of(config: ExperimentConfig, known: Yardstick | None = None) -> Yardstick:
    settings = {
        key: value
        for key, value in flatten(config.as_dict()).items()
        if effect_of(key, config.task) == "scores"
    }
    for key in scoring_files(config):
        if files.exists(settings[key]):
            settings[key] = files.sha256(settings[key])
    paths = (part.path for part in parts_of(config.task.validation_data))
    return Yardstick(data=fingerprint(paths, known["data"] if known else None), settings=settings)


def departures(run: RunDirectory, config: ExperimentConfig) -> list[str]:
    """How `config` scores otherwise than the run does. Nothing, if the run was never scored."""
    if (best := Checkpoints(run.path).best()) and (own := best.state.get("yardstick")):
        return what_changed(own, yardstick_of(config, own))
    if not (config.experiment and files.exists(run.params_path)):
        return []
    stored = run.config()
    try:
        return what_changed(yardstick_of(stored), yardstick_of(config))
    except DataError:
        # Its validation files are gone, or were never there. Their names are all that is left.
        paths = (str(c.task.validation_data.input_path) for c in (stored, config))
        is_renamed = len(set(map(os.path.basename, paths))) > 1
        return ["the validation data"] * (
            is_renamed and bool(MetricsFile(run.path).read("validation"))
        )


def scoring_files(config: ExperimentConfig) -> Iterator[str]:
    """The keys that name a file which belongs to the validation data, such as its annotations."""
    for prefix, group in walk(config):
        for name, field in fields_of(group).items():
            is_named = rules_of(field).is_path and getattr(group, name)
            if is_named and effect_of(prefix + name, config.task) == "scores":
                yield prefix + name


def what_changed(old: Yardstick, new: Yardstick) -> list[str]:
    """Settings that only one of them knows came with another version, and do not count."""
    before, after = old["settings"], new["settings"]
    keys = [key for key in before if after.get(key, before[key]) != before[key]]
    return ["the validation data"] * (old["data"]["content"] != new["data"]["content"]) + keys
