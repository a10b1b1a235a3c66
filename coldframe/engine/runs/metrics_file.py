"""`metrics.jsonl`: one JSON object a line, shared by a trainer and an evaluator beside it.

A bucket can neither append nor lock, so there the file is rewritten whole, and one writer may undo
another's line. Each therefore also keeps its lines in a journal of its own, under `.metrics/`, and
rewrites the file until it holds every journal's lines.
"""

import contextlib
import json
import math
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import filelock

from coldframe import files

Line = dict[str, Any]
NAME = "metrics.jsonl"


class MetricsFile:
    def __init__(self, model_dir: str) -> None:
        self.path = os.path.join(model_dir, NAME)
        self._is_remote = files.is_remote(model_dir)
        lock = os.path.join(model_dir, ".metrics.lock")
        self._lock = contextlib.nullcontext() if self._is_remote else filelock.FileLock(lock)
        self._journals = os.path.join(model_dir, ".metrics", "*.jsonl")
        self._journal = os.path.join(model_dir, ".metrics", f"{uuid.uuid4().hex}.jsonl")

    def read(self, split: str | None = None) -> list[Line]:
        """The whole lines. One that a kill or a full disk cut short is left out."""
        return [line for line in _read(self.path) if split in (None, line["split"])]

    def append(self, line: Mapping[str, Any]) -> None:
        line = plain(line)
        if self._is_remote:
            _write(self._journal, [*_read(self._journal), line])
            return self._merge_journals()
        with self._lock, open(self.path, "a", encoding="utf-8") as stream:
            stream.write(json.dumps(line) + "\n")

    def forget_after(self, step: int) -> None:
        """Drops the lines of steps that a resumed run is about to take again."""
        with self._lock:
            for path in files.glob(self._journals):
                lines = _read(path)
                if any(line["step"] > step for line in lines):
                    _write(path, [line for line in lines if line["step"] <= step])
            _write(self.path, [line for line in self.read() if line["step"] <= step])
        if self._is_remote:
            self._merge_journals()

    def _merge_journals(self) -> None:
        while True:
            lines = self.read()
            known = set(map(json.dumps, lines))
            journalled = (line for path in files.glob(self._journals) for line in _read(path))
            if not (missing := [line for line in journalled if json.dumps(line) not in known]):
                return
            _write(self.path, lines + missing)


def plain(line: Mapping[str, Any]) -> Line:
    """With null for the values that JSON cannot hold."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in line.items()
    }


def curve(history: Sequence[Line], split: str, name: str) -> tuple[list[float], list[float]]:
    """The steps at which `name` was recorded, and its values there."""
    lines = [line for line in history if line["split"] == split and line.get(name) is not None]
    return [line["step"] for line in lines], [line[name] for line in lines]


def _read(path: str) -> list[Line]:
    lines = []
    for text in files.read_bytes(path).splitlines() if files.exists(path) else []:
        with contextlib.suppress(ValueError):
            lines.append(json.loads(text))
    return lines


def _write(path: str, lines: Sequence[Line]) -> None:
    files.write_atomically(path, "".join(json.dumps(line) + "\n" for line in lines))
