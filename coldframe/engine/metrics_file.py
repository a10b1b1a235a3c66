"""`metrics.jsonl`: one JSON object a line, shared by a trainer and an evaluator beside it."""

import contextlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import filelock

from coldframe import files

Line = dict[str, Any]


class MetricsFile:
    def __init__(self, model_dir: str) -> None:
        self.path = os.path.join(model_dir, "metrics.jsonl")
        lock = os.path.join(model_dir, ".metrics.lock")
        self._lock = contextlib.nullcontext() if files.is_remote(lock) else filelock.FileLock(lock)

    def read(self, split: str | None = None) -> list[Line]:
        """The whole lines. One that a kill or a full disk cut short is left out."""
        lines = []
        for text in files.read_bytes(self.path).splitlines() if files.exists(self.path) else []:
            with contextlib.suppress(ValueError):
                lines.append(json.loads(text))
        return [line for line in lines if split in (None, line["split"])]

    def append(self, line: Mapping[str, Any]) -> None:
        line = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in line.items()
        }
        with self._lock:
            if files.is_remote(self.path):
                return self._write([*self.read(), line])
            with open(self.path, "a", encoding="utf-8") as stream:
                stream.write(json.dumps(line) + "\n")

    def forget_after(self, step: int) -> None:
        """Drops the lines of steps that a resumed run is about to take again."""
        with self._lock:
            self._write([line for line in self.read() if line["step"] <= step])

    def _write(self, lines: list[Line]) -> None:
        files.write_atomically(self.path, "".join(json.dumps(line) + "\n" for line in lines))


def curve(history: Sequence[Line], split: str, name: str) -> tuple[list[float], list[float]]:
    """The steps at which `name` was recorded, and its values there."""
    lines = [line for line in history if line["split"] == split and line.get(name) is not None]
    return [line["step"] for line in lines], [line[name] for line in lines]
