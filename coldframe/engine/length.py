"""Settles how many steps a run takes at first. A budget may change that on the way."""

import copy
import math
from collections.abc import Mapping
from typing import Any

from coldframe.configs.auto import AUTO, derive, settled
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.scaling import stretch
from coldframe.tasks import resolution
from coldframe.tasks.base import Task

FEWEST_EPOCHS, EPOCHS_OF_ONE = 24, 1500
"""With n examples, `auto` is EPOCHS_OF_ONE / sqrt(n) epochs, and no fewer than FEWEST_EPOCHS."""


def count_steps(config: ExperimentConfig, task: Task[Any], *, says_why: bool = True) -> None:
    """Turns epochs into steps, and evaluations into an interval."""
    trainer, data = config.trainer, config.task.train_data
    if trainer.train_epochs is not None:
        if not data.num_examples and (trainer.train_epochs != AUTO or resolution.is_present(data)):
            data.num_examples = task.build_reader(data).count()
        examples = task.epoch_size(data) if resolution.is_present(data) else data.num_examples or 1
        if trainer.train_epochs == AUTO:
            trainer.train_epochs = epochs = max(round(EPOCHS_OF_ONE / examples**0.5), FEWEST_EPOCHS)
            if says_why:
                reason = f"enough for {examples:,} examples, time allowing"
                derive(trainer, "train_epochs", epochs, reason, "trainer.")
        steps = math.ceil(settled(trainer.train_epochs) * examples / config.examples_per_step)
        trainer.train_steps, trainer.train_epochs = steps, None
    stretch(trainer, trainer, trainer.train_steps or 1)


def take_stored_length(config: ExperimentConfig, stored: Mapping[str, Any]) -> None:
    """For a run whose length followed the clock. `stored` are its settings, by dotted keys."""
    trainer = config.trainer
    if trainer.num_evaluations:
        trainer.num_evaluations = stored.get("trainer.num_evaluations") or trainer.num_evaluations
    stretch(trainer, copy.deepcopy(trainer), stored["trainer.train_steps"])
