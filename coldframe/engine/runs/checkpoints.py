"""Checkpoints: one `.npz` file each, which appears whole or not at all and carries checksums."""

import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coldframe import files
from coldframe.console import log
from coldframe.errors import UserError

FORMAT_VERSION = 1
_STATE = "state.json"


class Damaged(UserError):
    """A checkpoint cannot be read."""


class Checkpoint(NamedTuple):
    path: str
    arrays: dict[str, np.ndarray]
    """Under `model/`, `ema/`, `optimizer/` and `loss_scale/`."""
    state: dict[str, Any]
    """`step`, and whatever else the trainer noted."""

    def weights(self) -> dict[str, np.ndarray]:
        """The model's weights for inference: averaged, where an average was kept."""
        return {
            name.removeprefix(prefix): value
            for prefix in ("model/", "ema/")
            for name, value in self.arrays.items()
            if name.startswith(prefix)
        }


def write_checkpoint(path: str, arrays: Mapping[str, np.ndarray], state: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    text = json.dumps({"format_version": FORMAT_VERSION, **state})
    entries: dict[str, Any] = {**arrays, _STATE: np.array(text)}
    np.savez(buffer, **entries)
    files.write_atomically(path, buffer.getbuffer())


def read_checkpoint(path: str) -> Checkpoint:
    content = files.read_bytes(path)
    try:
        with np.load(io.BytesIO(content)) as stored:
            arrays = {name: stored[name] for name in stored.files}
        state = json.loads(str(arrays.pop(_STATE)))
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, OSError, RuntimeError) as error:
        raise Damaged(f"{path}: is damaged, or is not a coldframe checkpoint.") from error
    if state["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path}: was written by a newer coldframe. Upgrade to read it.")
    return Checkpoint(path, arrays, state)


class Checkpoints:
    """The `checkpoints` folder of a run."""

    def __init__(self, model_dir: str) -> None:
        self._model_dir = model_dir
        self._folder = os.path.join(model_dir, "checkpoints")
        self.best_path = os.path.join(self._folder, "best.npz")

    def path(self, step: int) -> str:
        return os.path.join(self._folder, f"ckpt-{step}.npz")

    def former_best_path(self, step: int) -> str:
        """For a checkpoint that was the best by another yardstick."""
        return os.path.join(self._folder, f"former-best-{step}.npz")

    def steps(self) -> list[int]:
        names = map(os.path.basename, files.glob(os.path.join(self._folder, "ckpt-*.npz")))
        return sorted(int(m[1]) for name in names if (m := re.fullmatch(r"ckpt-(\d+)\.npz", name)))

    def save(self, arrays: Mapping[str, np.ndarray], state: Mapping[str, Any], keep: int) -> str:
        """Older checkpoints go only once the new one is complete."""
        step = state["step"]
        write_checkpoint(self.path(step), arrays, state)
        for old in [other for other in self.steps() if other <= step][:-keep]:
            files.remove(self.path(old))
        for abandoned in files.glob(os.path.join(self._folder, "ckpt-*.partial")):
            files.remove(abandoned)
        return self.path(step)

    def latest(self) -> Checkpoint | None:
        """The newest that can be read; None only if there are none at all."""
        steps = self.steps()
        for step in reversed(steps):
            try:
                return read_checkpoint(self.path(step))
            except Damaged as error:
                log.warning(f"{error} Falling back to the one before.")
            except FileNotFoundError:
                continue  # A trainer in another process has just rotated it out.
        if steps:
            raise UserError(
                f"{self._folder}: every checkpoint is damaged. Restore one, or use a new model_dir."
            )
        return None

    def best(self) -> Checkpoint | None:
        try:
            return read_checkpoint(self.best_path) if files.exists(self.best_path) else None
        except Damaged as error:
            log.warning(f"{error} It is ignored.")
            return None

    def require(self, *, prefer_best: bool = False) -> Checkpoint:
        """A checkpoint to score or ship. Random weights never stand in for one."""
        if found := (prefer_best and self.best()) or self.latest():
            return found
        raise UserError(
            f"{self._model_dir}: holds no checkpoint. Train first, or check --model_dir."
        )
