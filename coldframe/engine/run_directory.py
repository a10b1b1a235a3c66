"""What a run directory says about its run, and whether a config may continue it."""

import datetime
import hashlib
import importlib.metadata
import json
import os
import platform
import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import yaml

from coldframe import files, plugins, registry
from coldframe.configs.compare import differences
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loader import get_experiment, to_yaml
from coldframe.console import log
from coldframe.errors import ConfigError, UserError

if TYPE_CHECKING:
    from coldframe.dataloaders.source import Part

FORMAT_VERSION = 1
PACKAGES = ("coldframe", "tensorflow", "keras", "numpy")
MODEL_KEYS = ("task.model.", "task.classes", "task.skeleton")
FREE_MODEL_KEYS = ("task.model.detection_generator.", "task.model.norm_activation.use_sync_bn")
TRAINING_KEYS = ("trainer.optimizer_config.optimizer.type", "task.train_data.tfds_split")


class RunDirectory:
    """`params.yaml` holds the resolved config; `run.json` the format, data and each launch."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.params_path = os.path.join(path, "params.yaml")
        self._info_path = os.path.join(path, "run.json")

    def info(self) -> dict[str, Any]:
        if not files.exists(self._info_path):
            return {}
        try:
            info = json.loads(files.read_bytes(self._info_path))
        except ValueError as error:
            raise UserError(f"{self._info_path}: is damaged ({error}). Delete it.") from error
        if info.get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{self.path}: was written by a newer coldframe. Upgrade to open it.")
        return dict(info)

    def config(self) -> ExperimentConfig:
        needed = self.info().get("plugins", {})
        if not files.exists(self.params_path):
            raise UserError(f"{self.path}: has no params.yaml, so it is not a run directory.")
        try:
            return get_experiment(config_files=[self.params_path])
        except ConfigError as error:
            registry.experiments.names()  # Loads the installed plugins.
            for name in needed.keys() - plugins.loaded.keys() - sys.modules.keys():
                raise ConfigError(
                    f"{self.path}: was trained with the plugin {name}, which is not loaded: "
                    f"{needed[name]}.\n{error}"
                ) from error
            raise

    def check_continues(self, config: ExperimentConfig, data: Sequence["Part"] | None) -> None:
        """Refuses another model or, when `data` is given for training, other training data."""
        if not files.exists(self.params_path):
            return
        old = get_experiment(config_files=[self.params_path]) if config.experiment else None
        changed = differences(old.as_dict() if old else self._plain(), config.as_dict())
        fixed = MODEL_KEYS + (TRAINING_KEYS if data else ())
        refused = [k for k in changed if k.startswith(fixed) and not k.startswith(FREE_MODEL_KEYS)]
        lines = [_describe(key, *changed[key]) for key in refused]
        if data and self.info().get("data") not in (None, fingerprint(data)):
            key = "task.train_data.input_path"
            same_path = f"  {key}: the files there have changed"
            lines.append(_describe(key, *changed[key]) if key in changed else same_path)
        if lines:
            raise ConfigError(
                f"{self.path}: holds a run with another model or other data:\n"
                + "\n".join(lines[:20])
                + "\nUse a new --model_dir. To start from this run's weights, also set "
                f"task.init_checkpoint to {self.path}."
            )
        if changed and data:
            described = "\n".join(_describe(key, *pair) for key, pair in changed.items())
            log.warning(f"The run goes on with changed settings:\n{described}")

    def record_launch(self, config: ExperimentConfig, data: Sequence["Part"], step: int) -> None:
        launch = {
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "step": step,
            "command": shlex.join(sys.orig_argv),
            "versions": {"python": platform.python_version(), **_versions()},
        }
        launches = [*self.info().get("launches", []), launch]
        info = {"format_version": FORMAT_VERSION, "data": fingerprint(data), "launches": launches}
        info["plugins"] = plugins.loaded
        files.write_atomically(self._info_path, json.dumps(info, indent=2) + "\n")
        files.write_atomically(self.params_path, to_yaml(config))

    def _plain(self) -> dict[str, Any]:
        """The stored settings of a config that was built in Python, with no recipe."""
        return dict(yaml.safe_load(files.read_bytes(self.params_path)))


def fingerprint(parts: Sequence["Part"]) -> str:
    """Of the files' names and sizes, so that a dataset may move."""
    entries = sorted((os.path.basename(part.path), files.size(part.path)) for part in parts)
    return hashlib.sha256(json.dumps(entries).encode()).hexdigest()[:16]


def _describe(key: str, old: Any, new: Any) -> str:
    before, after = (json.dumps(value, ensure_ascii=False)[:200] for value in (old, new))
    return f"  {key}: was {before}, now {after}"


def _versions() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = getattr(sys.modules.get(package), "__version__", "unknown")
    return versions
