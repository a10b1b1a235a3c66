"""A packed run: a trained model's settings and weights, in a folder or on Hugging Face.

It comes from strangers. So it is JSON and safetensors, which hold no code, and it names no file,
address or device: those settings are cleared when it is written, and again when it is read.
"""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coldframe import files, plugins, registry
from coldframe.configs.base import fields_of, rules_of, walk
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.loader import checked_copy, from_layers
from coldframe.configs.transforms import listed
from coldframe.errors import ConfigError, UserError
from coldframe.models.pretrained import hub
from coldframe.records.documents import parse_json, read_text

FORMAT_VERSION = 1
SETTINGS, MAX_BYTES = "coldframe.json", 2**24
MARK = {"format": "coldframe"}
"""In the header of the weights."""
_FIELDS = {"format_version": int, "experiment": str, "step": int, "task": dict, "plugins": list}
_ADDRESSES = "tfds_name", "tfds_split", "tf_data_service_address"


class Packed(NamedTuple):
    path: str
    """Of its settings."""
    stored: dict[str, Any]

    @classmethod
    def find(cls, source: str) -> "Packed | None":
        """In a folder, or in the repository hf://OWNER/NAME[@REVISION], which is fetched."""
        if source.startswith(hub.HUB_PREFIX):
            path = hub.fetch_beside_weights(source, SETTINGS)
        elif not files.exists(path := os.path.join(source, SETTINGS)):
            return None
        stored = parse_json(read_text(path, max_bytes=MAX_BYTES), path)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(f"{path}: was written by a newer coldframe. Upgrade to open it.")
        for key, kind in _FIELDS.items():
            if version is None or not isinstance(stored.get(key), kind):
                raise UserError(
                    f"{path}: has no sound {key}, so it is not a packed run's. "
                    "`coldframe export --format=hub` writes one."
                )
        return cls(path, stored)

    def config(self) -> ExperimentConfig:
        layer = nodes.from_python({"task": self.stored["task"]}, self.path)
        try:
            return _without_places(from_layers(self.stored["experiment"], [layer]))
        except ConfigError as error:
            registry.experiments.names()  # Loads the installed plugins.
            missing = [name for name in self.stored["plugins"] if name not in plugins.loaded]
            advice = f" It was trained with the plugins {json.dumps(missing)}. If you trust them, "
            advice += "install them or give --plugin."
            raise ConfigError(
                f"{self.path}: cannot be used.{advice * bool(missing)}\n{error}"
            ) from error

    def weights(self) -> dict[str, np.ndarray]:
        return hub.read_safetensors(os.path.join(os.path.dirname(self.path), hub.HUB_FILE))


def is_packed_weights(path: str) -> bool:
    return MARK.items() <= hub.read_metadata(path).items()


def write_packed(
    folder: str, config: ExperimentConfig, step: int, weights: Mapping[str, np.ndarray]
) -> None:
    import safetensors.numpy

    stored = {
        "format_version": FORMAT_VERSION,
        "experiment": config.experiment,
        "step": step,
        "plugins": list(plugins.loaded),
        "task": _without_places(checked_copy(config)).task.as_dict(),
    }
    files.write_atomically(os.path.join(folder, SETTINGS), json.dumps(stored, indent=2) + "\n")
    content = safetensors.numpy.save({k: np.array(v, order="C") for k, v in weights.items()}, MARK)
    files.write_atomically(os.path.join(folder, hub.HUB_FILE), content)


def _without_places(config: ExperimentConfig) -> ExperimentConfig:
    listed(config.task.train_data.parser).clear()  # They may be a plugin's.
    config.task.train_data.weights = None
    for _, group in walk(config.task):
        for name, field in fields_of(group).items():
            if getattr(group, name) and (rules_of(field).is_path or name in _ADDRESSES):
                setattr(group, name, None if type(group)().as_dict()[name] is None else "")
    return config
