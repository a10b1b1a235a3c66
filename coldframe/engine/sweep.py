"""Runs trials one after another, each in a process and a run directory of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence

from coldframe import files
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loader import to_yaml
from coldframe.console import log
from coldframe.engine import locks

FINISHED = "finished.yaml"
"""In a trial's folder once it has ended well: the settings that it was given."""


def run_trials(
    trials: Mapping[str, ExperimentConfig], sweep_dir: str, plugins: Sequence[str] = ()
) -> list[str]:
    """Skips finished trials, resumes an interrupted one, and gives the names of those that fail."""
    failed = []
    with locks.hold(sweep_dir, "sweeping"):
        for number, (name, config) in enumerate(trials.items(), 1):
            model_dir, settings = os.path.join(sweep_dir, name), to_yaml(config)
            marker = os.path.join(model_dir, FINISHED)
            if files.exists(marker) and files.read_bytes(marker) == settings.encode():
                log.info(f"Trial {number} of {len(trials)}, {name}, is already finished.")
                continue
            log.info(f"Trial {number} of {len(trials)}: {name}")
            if status := _train(settings, model_dir, plugins):
                log.warning(f"{name} failed with exit status {status}. The sweep goes on.")
                failed.append(name)
            else:
                files.write_atomically(marker, settings)
    return failed


def _train(settings: str, model_dir: str, plugins: Sequence[str]) -> int:
    """A process of its own frees a trial's memory, and survives its crash."""
    with tempfile.TemporaryDirectory() as folder:
        config_file = os.path.join(folder, "trial.yaml")
        files.write_atomically(config_file, settings)
        flags = [f"--config_file={config_file}", f"--model_dir={model_dir}"]
        flags += [f"--plugin={plugin}" for plugin in plugins]
        with subprocess.Popen([sys.executable, "-m", "coldframe", "train", *flags]) as process:
            try:
                return process.wait()
            except (KeyboardInterrupt, SystemExit) as stop:
                # Ctrl-C reaches the trial by itself; a second signal would cut its saving short.
                if isinstance(stop, SystemExit):
                    process.terminate()
                process.wait()
                raise
