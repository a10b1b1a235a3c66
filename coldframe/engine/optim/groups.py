"""Applies parameter groups to a model: which weights stay fixed, and each one's rate and decay."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import keras

from coldframe.configs.optimization import OptimizationConfig, ParameterGroup
from coldframe.engine.optim.schedules import Schedule, build_schedule
from coldframe.errors import ConfigError
from coldframe.models.weights import named_weights
from coldframe.ops.tuning.internals import layers_in


class Treatment(NamedTuple):
    """What the groups that match a weight come to."""

    rate_multiplier: float
    decay_multiplier: float
    warmup_learning_rate: float | None

    @classmethod
    def of(cls, name: str, groups: Sequence[ParameterGroup]) -> "Treatment":
        own = [group for group in groups if group.matches(name)]
        starts = [g.warmup_learning_rate for g in own if g.warmup_learning_rate is not None]
        return cls(
            math.prod(group.rate_multiplier for group in own),
            math.prod(group.decay_multiplier for group in own),
            starts[-1] if starts else None,
        )

    def schedule(self, config: OptimizationConfig, train_steps: int) -> Schedule:
        if self.warmup_learning_rate is not None and config.warmup.type == "linear":
            config = copy.deepcopy(config)
            config.warmup.linear.warmup_learning_rate = self.warmup_learning_rate
        rate = build_schedule(config, train_steps)
        return lambda step: self.rate_multiplier * rate(step)


def check_patterns(model: keras.Model, groups: Sequence[ParameterGroup]) -> None:
    names = list(named_weights(model))
    for index, group in enumerate(groups):
        for pattern in [group.pattern] if isinstance(group.pattern, str) else group.pattern:
            if not any(map(ParameterGroup(pattern=pattern).matches, names)):
                firsts = {name.partition("/")[0]: name for name in names}
                raise ConfigError(
                    f'trainer.optimizer_config.parameter_groups.{index}.pattern "{pattern}" '
                    f"matches no weight. Names are like {', '.join([*firsts.values()][:4])}, and "
                    "* stands for anything."
                )


def freeze(model: keras.Model, groups: Sequence[ParameterGroup]) -> None:
    """A layer whose weights all match is frozen as a layer, which also fixes its statistics."""
    frozen = [group for group in groups if group.frozen]
    named = named_weights(model).items()
    fixed = {id(w): w for name, w in named if any(group.matches(name) for group in frozen)}
    for layer in layers_in(model) if fixed else ():
        if layer.weights and all(id(weight) in fixed for weight in layer.weights):
            layer.trainable = False
    for weight in fixed.values():
        weight.trainable = False
    if fixed and not model.trainable_weights:
        raise ConfigError("Every weight is frozen, so none can learn. Narrow the patterns.")
