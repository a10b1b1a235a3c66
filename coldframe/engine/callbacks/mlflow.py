"""`trainer.callbacks: [mlflow]`."""

import json
import os
import re
import time
import zlib
from collections.abc import Sequence
from typing import Any

from coldframe.configs.trackers import MlflowConfig
from coldframe.engine.callbacks.base import RunState
from coldframe.engine.callbacks.tracking import RunMirror, numbers_of, run_name
from coldframe.engine.runs.metrics_file import Line
from coldframe.errors import missing_extra

LONGEST_VALUE = 5000


class Mlflow(RunMirror):
    title = "MLflow"

    def __init__(self, config: MlflowConfig) -> None:
        # Its own retries take minutes, and `RunMirror` tries again anyway.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        try:
            import mlflow
        except ImportError as error:
            raise missing_extra("mlflow", "The callback mlflow") from error
        self._mlflow, self._config = mlflow, config

    def open(self, run: RunState, settings: dict[str, Any]) -> None:
        self._client = client = self._mlflow.MlflowClient(self._config.tracking_uri or None)
        if not (id := self.stored().get("run_id")) or not self._exists(id):
            name = self._config.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME", "coldframe")
            found = client.get_experiment_by_name(name)
            experiment = found.experiment_id if found else client.create_experiment(name)
            id = client.create_run(
                experiment, run_name=self._config.name or run_name(run)
            ).info.run_id
            self.store(run_id=id)
        self._id = id
        client.update_run(id, "RUNNING")
        self._send_settings(settings)
        # The store tells what it has, so no step is sent twice, wherever a kill fell.
        self._sent = {
            (split, metric.step)
            for split in ("train", "validation")
            for metric in client.get_metric_history(id, f"{split}/loss")
        }

    def send_lines(self, lines: Sequence[Line]) -> None:
        metric, now, batch = self._mlflow.entities.Metric, int(time.time() * 1000), []
        for line in lines:
            if (key := (line["split"], line["step"])) not in self._sent:
                numbers = {f"{key[0]}/loss": float("nan")} | numbers_of(line)
                batch += [metric(_allowed(k), value, now, key[1]) for k, value in numbers.items()]
                self._sent.add(key)
        if batch:
            self._client.log_batch(self._id, metrics=batch)

    def send_file(self, path: str, step: int) -> None:
        self._client.log_artifact(self._id, path)

    def close(self, status: str, settings: dict[str, Any]) -> None:
        self._send_settings(settings)
        self._client.set_terminated(self._id, status.upper())

    def _exists(self, id: str) -> bool:
        try:
            return bool(self._client.get_run(id).info.lifecycle_stage == "active")
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _send_settings(self, settings: dict[str, Any]) -> None:
        """MLflow never changes a parameter, so a later value becomes a tag."""
        known, entities = self._client.get_run(self._id).data.params, self._mlflow.entities
        texts = {
            _allowed(key): (value if isinstance(value, str) else json.dumps(value))[:LONGEST_VALUE]
            for key, value in settings.items()
        }
        new = [entities.Param(key, text) for key, text in texts.items() if key not in known]
        changed = [entities.RunTag(f"now.{k}", t) for k, t in texts.items() if known.get(k, t) != t]
        self._client.log_batch(self._id, params=new, tags=changed)


def _allowed(name: str) -> str:
    """MLflow takes few characters in a name. A checksum keeps changed names apart."""
    parts = [re.sub(r"[^\w. -]|^\.|^$", "_", part) for part in name.split("/", 2)]
    plain = "/".join(parts)[:200]
    return plain if plain == name else f"{plain}_{zlib.crc32(ascii(name).encode()):08x}"
