"""Mirrors a run in an experiment tracker, on a thread that training never waits for.

What is sent is read from the run directory, so a tracker that was down, or is switched on late,
catches up.
"""

import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import Any

from coldframe import files
from coldframe.configs.compare import flatten
from coldframe.console import log
from coldframe.engine.callbacks.base import Callback, RunState
from coldframe.engine.callbacks.report import PICTURE, REPORT
from coldframe.engine.runs.directory import CALLBACKS
from coldframe.engine.runs.metrics_file import Line, MetricsFile

FORMAT_VERSION = 1
RETRY_SECONDS, LAST_WAIT_SECONDS = 60, 60


class RunMirror(Callback):
    """Subclasses write the last four methods, which are called on one thread and may raise."""

    title: str

    def on_start(self, run: RunState) -> None:
        self._run, self._path = run, os.path.join(run.model_dir, f"{self.title.lower()}.json")
        self._wake, self._status = threading.Event(), ""
        self._settings = _settings_of(run)
        self._evaluations = self._uploaded = 0
        self._is_open = self._is_down = False
        self._thread = threading.Thread(target=self._follow, name=self.title, daemon=True)
        if self.takes(run):
            self._thread.start()

    def takes(self, run: RunState) -> bool:
        """Whether anything of this launch is to be sent."""
        return True

    def on_summary(self, run: RunState, line: Line) -> None:
        self._wake.set()

    def on_evaluation(self, run: RunState, line: Line) -> None:
        self._evaluations += 1
        self._wake.set()

    def on_end(self, run: RunState) -> None:
        self._end("finished")

    def on_failure(self, run: RunState, error: BaseException) -> None:
        self._end("failed" if isinstance(error, Exception) else "killed")

    def stored(self) -> dict[str, Any]:
        """What `store` left in the run directory, by which a resumed run finds its tracked run."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            return dict(json.loads(files.read_bytes(self._path)))
        return {}

    def store(self, **values: Any) -> None:
        files.write_atomically(self._path, json.dumps({"format_version": FORMAT_VERSION, **values}))

    def _end(self, status: str) -> None:
        if self._thread.ident is None:
            return
        self._settings = _settings_of(self._run)  # A budget changes the schedule on the way.
        self._status = status
        self._wake.set()
        self._thread.join(LAST_WAIT_SECONDS / (1 if status == "finished" else 6))
        if self._thread.is_alive() or self._is_down:
            log.warning(f"{self.title} lacks part of this run. The same command sends the rest.")

    def _follow(self) -> None:
        retry_at = 0.0
        while True:
            self._wake.clear()
            if (status := self._status) or time.monotonic() >= retry_at:
                try:
                    self._send(status)
                    self._is_down = False
                except Exception as error:
                    if not self._is_down:
                        said = f"{type(error).__name__}: {str(error)[:300]}"
                        log.warning(f"{self.title} cannot be reached, and the run goes on. {said}")
                    self._is_down, retry_at = True, time.monotonic() + RETRY_SECONDS
            if status:
                return
            self._wake.wait()

    def _send(self, status: str) -> None:
        run, evaluations = self._run, self._evaluations
        if not self._is_open or self._is_down:
            self.open(run, self._settings)
            self._is_open = True
        # A trainer and an evaluator beside it each send their own.
        splits = ["train"] * run.trains + ["validation"] * (run.mode != "train")
        lines = [line for line in MetricsFile(run.model_dir).read() if line["split"] in splits]
        self.send_lines(sorted(lines, key=lambda line: line["step"]))
        scored = [line["step"] for line in lines if line["split"] == "validation"]
        if scored and evaluations > self._uploaded:
            with tempfile.TemporaryDirectory() as folder:
                for name in (PICTURE, REPORT):
                    if files.exists(path := os.path.join(run.model_dir, name)):
                        files.write_atomically(os.path.join(folder, name), files.read_bytes(path))
                        self.send_file(os.path.join(folder, name), scored[-1])
            self._uploaded = evaluations
        if status:
            self.close(status, self._settings)

    def open(self, run: RunState, settings: dict[str, Any]) -> None:
        """Starts the tracked run, or finds it again. It is called anew after any failure."""
        raise NotImplementedError

    def send_lines(self, lines: Sequence[Line]) -> None:
        """Given all of the run's lines each time, it sends those that the tracker lacks."""
        raise NotImplementedError

    def send_file(self, path: str, step: int) -> None:
        raise NotImplementedError

    def close(self, status: str, settings: dict[str, Any]) -> None:
        """`status` is finished, failed or killed."""
        raise NotImplementedError


def numbers_of(line: Line) -> dict[str, float]:
    """Under names such as train/loss."""
    own = {key: value for key, value in line.items() if isinstance(value, int | float)}
    return {f"{line['split']}/{key}": value for key, value in own.items() if key != "step"}


def run_name(run: RunState) -> str:
    return os.path.basename(os.path.abspath(run.model_dir))


def _settings_of(run: RunState) -> dict[str, Any]:
    """Without the callbacks' own, which may hold a password."""
    settings = flatten(run.config.as_dict())
    return {key: value for key, value in settings.items() if not key.startswith(CALLBACKS)}
