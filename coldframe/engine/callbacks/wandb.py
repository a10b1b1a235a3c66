"""`trainer.callbacks: [wandb]`."""

import os
import uuid
from collections.abc import Sequence
from typing import Any

from coldframe import files
from coldframe.configs.trackers import WandbConfig
from coldframe.console import log
from coldframe.engine.callbacks.base import RunState
from coldframe.engine.callbacks.tracking import RunMirror, numbers_of, run_name
from coldframe.engine.runs.metrics_file import Line
from coldframe.errors import missing_extra

START_SECONDS = 30


class Wandb(RunMirror):
    """W&B writes a step once a later one is logged, and takes no earlier step after that."""

    title = "wandb"

    def __init__(self, config: WandbConfig) -> None:
        try:
            import wandb
        except ImportError as error:
            raise missing_extra("wandb", "The callback wandb") from error
        self._wandb, self._config = wandb, config
        self._tracked: Any = None

    def takes(self, run: RunState) -> bool:
        if not run.trains:
            log.warning("wandb takes steps only in order, so only a run that trains is sent to it.")
        return run.trains

    def open(self, run: RunState, settings: dict[str, Any]) -> None:
        if self._tracked:
            return
        stored, config = self.stored(), self._config
        self._id = stored.get("run_id") or uuid.uuid4().hex[:12]
        self._written = stored.get("step", 0)
        self._step, self._splits = self._written, {"train", "validation"}
        self.store(run_id=self._id, step=self._written)
        is_local = not files.is_remote(run.model_dir) and "WANDB_DIR" not in os.environ
        self._tracked = self._wandb.init(
            id=self._id,
            resume="allow",
            reinit="create_new",
            project=config.project or os.environ.get("WANDB_PROJECT", "coldframe"),
            entity=config.entity or None,
            name=config.name or run_name(run),
            mode=config.mode,
            dir=run.model_dir if is_local else None,
            config=settings,
            allow_val_change=True,
            settings=self._wandb.Settings(console="off", quiet=True, init_timeout=START_SECONDS),
        )

    def send_lines(self, lines: Sequence[Line]) -> None:
        written = self._written
        for line in lines:
            if line["step"] > self._step:
                self._written, self._step, self._splits = self._step, line["step"], set()
            if line["step"] == self._step and line["split"] not in self._splits:
                self._tracked.log(numbers_of(line), step=self._step)
                self._splits.add(line["split"])
        if self._written != written:
            self.store(run_id=self._id, step=self._written)

    def send_file(self, path: str, step: int) -> None:
        if self._step == self._written:
            return
        if path.endswith(".png"):
            shown = {"predictions": self._wandb.Image(path)}
        else:
            shown = {"report": self._wandb.Html(files.read_bytes(path).decode(), inject=False)}
        self._tracked.log(shown, step=self._step)

    def close(self, status: str, settings: dict[str, Any]) -> None:
        self._tracked.config.update(settings, allow_val_change=True)
        self._tracked.finish(exit_code=int(status != "finished"))
        self._tracked = None
        self.store(run_id=self._id, step=self._step)
