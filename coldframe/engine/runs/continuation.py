"""Whether a config may go on with the run in a directory, and what is recorded if it does."""

import datetime
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coldframe import files
from coldframe.configs.compare import differences, flatten
from coldframe.configs.effects import effect_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import log
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import CALLBACKS, RunDirectory
from coldframe.engine.runs.fingerprints import Fingerprint, fingerprint, names_and_sizes
from coldframe.errors import ConfigError

Changes = Mapping[str, tuple[Any, Any]]
MODEL_KEYS = ("task.model.", "task.classes", "task.skeleton")
FREE_MODEL_KEYS = ("task.model.detection_generator.", "task.model.norm_activation.use_sync_bn")
TRAINING_KEYS = ("trainer.optimizer_config.optimizer.type", "task.train_data.tfds_split")
START_KEYS = ("task.init_checkpoint", "task.init_checkpoint_modules")
LENGTH_KEYS = ("trainer.train_steps", "trainer.train_epochs")
DATA_KEY = "task.train_data.input_path"
LINES_SHOWN = 20


class Continuation:
    """Compares `config` with a run that has a checkpoint."""

    def __init__(self, directory: RunDirectory, config: ExperimentConfig) -> None:
        self._directory, self._config = directory, config
        self._changes: dict[str, tuple[Any, Any]] = {}
        if files.exists(directory.params_path):
            old = directory.settings()
            if config.experiment:
                old = directory.config(without=[CALLBACKS]).as_dict()
            self._changes = differences(old, config.as_dict())
            self._changes.pop(CALLBACKS, None)

    def check_model(self) -> None:
        keys = [key for key in self._changes if key.startswith(MODEL_KEYS)]
        self._refuse([key for key in keys if not key.startswith(FREE_MODEL_KEYS)], "another model")

    def check_training(self, paths: Sequence[str]) -> Fingerprint:
        """Refuses another model, optimiser or training data, and gives the data's fingerprint."""
        self.check_model()
        keys = [key for key in self._changes if key.startswith(TRAINING_KEYS)]
        self._refuse(keys, "another optimiser or other data")
        data, is_same = same_data(self._directory, paths)
        if not is_same:
            keys = [key for key in self._changes if key.startswith(DATA_KEY)]
            lines = describe(self._changes, keys) or f"  {DATA_KEY}: the files there have changed"
            raise refusal(self._directory.path, "holds a run with other data", lines)
        return data

    def settle(self, step: int, *, is_over: bool) -> list[str]:
        """Lets the config go on from `step`, and gives the changed keys that matter.

        A setting that comes too late to act gets its stored value back, so that params.yaml never
        credits the weights to it. If the run `is_over`, others that would alter them are refused.
        """
        config, changes = self._config, self._changes
        late = [key for key in (*START_KEYS, *LENGTH_KEYS * is_over) if key in changes]
        effects = {key: effect_of(key, config.task) for key in changes if key not in late}
        if is_over and (keys := [key for key in effects if effects[key] == "weights"]):
            problem = f"has ended at step {step}, so it would take no step with these settings"
            raise refusal(self._directory.path, problem, describe(changes, keys))
        if late:
            log.warning(f"At step {step} these come too late to act:\n{describe(changes, late)}")
        for key in late:
            group, name = key.split(".")
            setattr(getattr(config, group), name, changes[key][0])
        if effects:
            log.warning(f"The run goes on with changed settings:\n{describe(changes, effects)}")
        return [key for key in effects if effects[key] != "nothing" and key not in LENGTH_KEYS]

    def _refuse(self, keys: Sequence[str], what: str) -> None:
        if keys:
            lines = describe(self._changes, keys)
            raise refusal(self._directory.path, f"holds a run with {what}", lines)


def begun_with(model_dir: str, trains: bool) -> dict[str, Any]:
    """The stored settings by dotted keys; none if training there would start afresh."""
    run = RunDirectory(model_dir)
    if not files.exists(run.params_path) or (trains and not Checkpoints(model_dir).steps()):
        return {}
    return flatten(run.settings())


def same_data(directory: RunDirectory, paths: Sequence[str]) -> tuple[Fingerprint, bool]:
    """The fingerprint of training data, and whether it is the run's own."""
    info = directory.info()
    if not isinstance(stored := info.get("data"), str):
        data = fingerprint(paths, stored)
        return data, stored is None or stored["content"] == data["content"]
    data, is_same = fingerprint(paths), stored == names_and_sizes(paths)
    # The cache never changes a folder, so what the run read there may still be compared.
    read = str(directory.settings()["task"]["train_data"]["input_path"])
    if (
        read.startswith(str(files.cache_dir()))
        and fingerprint(files.glob(read))["content"] == data["content"]
    ):
        return data, is_same
    launched = datetime.datetime.fromisoformat(info["launches"][-1]["time"]).timestamp()
    if is_same and any(files.signature(path)[1] / 1e9 > launched + 1 for path in paths):
        log.warning(
            "The training files were written or copied after this run's last launch, which kept "
            "only their names and sizes. If labels were mended since, use a new --model_dir."
        )
    return data, is_same


def describe(changes: Changes, keys: Iterable[str]) -> str:
    lines = []
    for key in list(keys)[:LINES_SHOWN]:
        before, after = (json.dumps(value, ensure_ascii=False)[:200] for value in changes[key])
        lines.append(f"  {key}: was {before}, now {after}")
    return "\n".join(lines)


def refusal(model_dir: str, problem: str, lines: str) -> ConfigError:
    return ConfigError(
        f"{model_dir}: {problem}:\n{lines}\nUse a new --model_dir. To start from this run's "
        f"weights, also set task.init_checkpoint to {model_dir}."
    )
