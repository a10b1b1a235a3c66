"""What a run directory says about its run."""

import datetime
import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from coldframe import files, machine, plugins, registry
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.loader import from_layers, to_yaml
from coldframe.console import log
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.fingerprints import Fingerprint
from coldframe.errors import ConfigError, UserError
from coldframe.records.yaml_reader import MAX_YAML_BYTES, YamlReader

FORMAT_VERSION = 2
PACKAGES = ("coldframe", "tensorflow", "keras", "numpy")
WRITTEN = ("params.yaml", "run.json", "metrics.jsonl", "report.html", "validation.png")
CALLBACKS = "trainer.callbacks"
TRAINING_CODE = (CALLBACKS, "task.train_data.parser.transforms")
"""These may name plugins that a trained model can do without."""
DIRECTION = "best_checkpoint_metric_comp"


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
        if not (isinstance(info, dict) and "launches" in info):
            raise self._foreign("run.json")
        if info.get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{self.path}: was written by a newer coldframe. Upgrade to open it.")
        return info

    def config(
        self, more: Sequence[nodes.Node] = (), *, without: Sequence[str] = ()
    ) -> ExperimentConfig:
        """The run's settings, with any `more` layers over them, and less the keys `without`."""
        needed = self.info().get("plugins", {})
        if not files.exists(self.params_path):
            raise UserError(f"{self.path}: has no params.yaml, so it is not a run directory.")
        stored = nodes.from_file(self.params_path)
        for key in without:
            _drop(stored, key)
        try:
            return from_layers(None, [stored, *self._upgrade(), *more])
        except ConfigError as error:
            registry.experiments.names()  # Loads the installed plugins.
            for name in needed.keys() - plugins.loaded.keys() - sys.modules.keys():
                raise ConfigError(
                    f"{self.path}: was trained with the plugin {name}, which is not loaded: "
                    f"{needed[name]}.\n{error}"
                ) from error
            raise

    def settings(self) -> dict[str, Any]:
        """As stored. This needs no plugin, and no recipe, which a config built in Python lacks."""
        text = files.read_text(self.params_path, max_bytes=MAX_YAML_BYTES)
        try:
            return dict(YamlReader(self.params_path, UserError).read(text).typed())
        except (TypeError, ValueError) as error:
            raise UserError(f"{self.params_path}: is damaged ({error}). Restore it.") from error

    def check_free(self) -> None:
        """For a run that starts at step 0: refuses a folder in which it would lose something."""
        if files.exists(best := Checkpoints(self.path).best_path):
            raise UserError(
                f"{self.path}: holds a best checkpoint, but none to resume from. Use a new "
                f"--model_dir. To start from these weights, also set task.init_checkpoint={best}."
            )
        for name in () if self.info() else WRITTEN:
            path = os.path.join(self.path, name)
            if files.exists(path) and not (path == self.params_path and self._holds_settings()):
                raise self._foreign(name)

    def record_launch(
        self, config: ExperimentConfig, data: Fingerprint, step: int, changed: Sequence[str] = ()
    ) -> None:
        """`changed` are the keys under which earlier weights and scores had other values."""
        launch = {
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "step": step,
            "command": shlex.join(sys.orig_argv),
            "versions": {"python": platform.python_version(), **_versions()},
            "changed": list(changed),
        }
        launches = [*self.info().get("launches", []), launch]
        info = {"format_version": FORMAT_VERSION, "data": data, "launches": launches}
        info["plugins"] = plugins.loaded
        files.write_atomically(self._info_path, json.dumps(info, indent=2) + "\n")
        self.record_settings(config)

    def record_settings(self, config: ExperimentConfig) -> None:
        files.write_atomically(self.params_path, to_yaml(config))

    def _upgrade(self) -> list[nodes.Node]:
        """Version 1 stored `higher` by default, whichever way the metric is better."""
        if self.info().get("format_version") != 1:
            return []
        trainer = self.settings().get("trainer", {})
        if trainer.get(DIRECTION) != "higher":
            return []
        if re.search("loss|error", metric := trainer.get("best_checkpoint_eval_metric") or ""):
            log.warning(
                f"{self.path}: kept the checkpoint with the highest {metric} as its best. The "
                "training command puts that right, even if no step is left to take."
            )
        return nodes.from_overrides({f"trainer.{DIRECTION}": "auto"})

    def _holds_settings(self) -> bool:
        """Whether params.yaml was put here to start the run from."""
        try:
            return self.settings().get("experiment") in registry.experiments.names()
        except UserError:
            return False

    def _foreign(self, name: str) -> UserError:
        return UserError(
            f"{os.path.join(self.path, name)}: is not from a coldframe run, and training would "
            "replace it. Move it, or choose another --model_dir."
        )


def _drop(node: nodes.Node, key: str) -> None:
    name, _, rest = key.partition(".")
    if isinstance(node.value, dict) and name in node.value:
        _drop(node.value[name], rest) if rest else node.value.pop(name)


def _versions() -> dict[str, str]:
    return {
        name: machine.version_of(name) or getattr(sys.modules.get(name), "__version__", "unknown")
        for name in PACKAGES
    }
