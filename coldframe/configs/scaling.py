"""Keeps a schedule's effect when its batch becomes k times as large.

| A setting that `scales` as | becomes | so that |
|---|---|---|
| steps | steps / k | it covers the same examples |
| warm-up | as steps, but a larger batch keeps it, up to a third of the run | see below |
| rate | rate * k for SGD, rate * sqrt(k) for others | the updates are as noisy as before |
| decay | whatever makes rate * decay k times as large | an example shrinks weights as much |
| average | share ** k | the average reaches back over as many examples |

A new network needs a number of small updates, however many examples each has. With the warm-up cut
and the rate raised at once, the first steps can leave a head's units dead.
"""

import copy
import itertools
import math
from typing import Any

from coldframe.configs.base import fields_of, rules_of, walk
from coldframe.configs.experiment import ExperimentConfig, TrainerConfig
from coldframe.configs.optimization import SGD
from coldframe.errors import ConfigError

Changes = dict[str, tuple[Any, Any]]


def scale_to_batch(config: ExperimentConfig) -> Changes:
    """Rewrites `config` for its `global_batch_size`, and gives each old and new value."""
    data = config.task.train_data
    # It is cleared, so that settings which are stored or copied are not scaled twice.
    written, data.reference_batch_size = data.reference_batch_size or data.batch_size, None
    factor = data.batch_size / written
    if factor == 1:
        return {}
    schedule = config.trainer.optimizer_config.learning_rate
    if not any(rules_of(field).scales == "rate" for field in fields_of(schedule.get()).values()):
        raise ConfigError(
            f'The schedule {schedule.type} marks no setting with scales="rate", so it cannot '
            f"follow the batch from {written} to {data.batch_size}. Mark one, or "
            "set a number as global_batch_size and null as reference_batch_size."
        )
    power, changes = _power_of_rate(config), {}
    third = (config.trainer.train_steps or math.inf) / factor / 3
    for prefix, group in walk(config):
        for name, field in fields_of(group).items():
            kind, old = rules_of(field).scales, getattr(group, name)
            new = _scaled(old, kind, factor, power) if kind and old else old
            if kind == "warm-up" and old:
                new = max(new, round(min(old, third)))
            if new != old:
                setattr(group, name, new)
                changes[prefix + name] = old, new
    return changes


def stretch(trainer: TrainerConfig, written: TrainerConfig, steps: int) -> None:
    """Gives `trainer` the schedule of `written`, over this many steps.

    A warm-up keeps its length, up to a third of the run. Intervals keep theirs.
    """
    factor, schedule = (
        steps / (written.train_steps or steps),
        copy.deepcopy(written.optimizer_config),
    )
    for _, group in walk(schedule) if factor != 1 else ():
        for name, field in fields_of(group).items():
            kind, old = rules_of(field).scales, getattr(group, name)
            if old and kind == "steps":
                setattr(group, name, _scaled(old, kind, factor, 1))
            elif old and kind == "warm-up":
                setattr(group, name, min(old, max(steps // 3, round(old * factor))))
    trainer.train_steps, trainer.optimizer_config = steps, schedule
    if trainer.num_evaluations:
        trainer.validation_interval = math.ceil(steps / trainer.num_evaluations)


def _power_of_rate(config: ExperimentConfig) -> float:
    if not isinstance(config.trainer.optimizer_config.optimizer.get(), SGD):
        return 0.5
    return 0 if config.task.loss_grows_with_batch else 1  # Then the gradient has grown already.


def _scaled(value: Any, kind: str, factor: float, power: float) -> Any:
    if isinstance(value, list):
        scaled = [_scaled(entry, kind, factor, power) for entry in value]
        if kind == "steps":  # Rounding must not make two boundaries one.
            return list(itertools.accumulate(scaled, lambda last, step: max(step, last + 1)))
        return scaled
    if kind in ("steps", "warm-up"):
        return max(round(value / factor), 1)
    exact = {"rate": value * factor**power, "decay": value * factor ** (1 - power)}
    return float(f"{value**factor if kind == 'average' else exact[kind]:.6g}")
