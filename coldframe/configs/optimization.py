"""Settings of the optimiser, its learning rate, and the moving average of weights."""

import fnmatch
from collections.abc import Iterator
from itertools import pairwise

from coldframe.configs.base import Config, OneOf, Problem, setting


class OptimizerSettings(Config):
    """What every optimiser shares."""

    clipnorm: float | None = setting(None, "Limit on the norm of each gradient.", above=0)
    clipvalue: float | None = setting(None, "Limit on each element of a gradient.", above=0)
    global_clipnorm: float | None = setting(None, "Limit on the norm of all gradients.", above=0)


class SGD(OptimizerSettings):
    momentum: float = setting(0.0, "Share of the last update kept.", at_least=0, at_most=1)
    nesterov: bool = setting(False, "Use Nesterov's form of momentum.")


class SGDTorch(SGD):
    """SGD that applies the rate after momentum, with decay in the gradient, as PyTorch does."""

    momentum_start: float = setting(0.9, "Momentum at step 0.", at_least=0, at_most=1)
    warmup_steps: int = setting(
        0, "Steps until `momentum` is reached.", at_least=0, scales="warm-up"
    )
    weight_decay: float = setting(
        0.0, "Added, times each kernel, to its gradient.", at_least=0, scales="decay"
    )


class AdamW(OptimizerSettings):
    beta_1: float = setting(0.9, "Decay of the mean gradient.", at_least=0, at_most=1)
    beta_2: float = setting(0.999, "Decay of the mean squared gradient.", at_least=0, at_most=1)
    epsilon: float = setting(1e-7, "Added to the divisor.", above=0)
    weight_decay_rate: float = setting(
        0.0, "Decoupled decay of kernels.", at_least=0, scales="decay"
    )


class Muon(AdamW):
    """AdamW, but the update of a hidden kernel is its momentum made orthogonal (Jordan 2024)."""

    pattern: str | list[str] = setting(
        "*", "Names of the kernels to treat so, with * for anything."
    )
    update_size: float = setting(
        0.4, "Root mean square of such an update, in learning rates.", above=0
    )

    def suits(self, name: str) -> bool:
        return ParameterGroup(pattern=self.pattern).matches(name)


class RMSProp(OptimizerSettings):
    rho: float = setting(0.9, "Decay of the mean squared gradient.", at_least=0, at_most=1)
    momentum: float = setting(0.0, "Share of the last update kept.", at_least=0, at_most=1)
    epsilon: float = setting(
        1e-7, "Added to the mean square; without momentum, to its root.", above=0
    )


class Stepwise(Config):
    boundaries: list[int] = setting(
        [], "Last step of each value but the final one.", at_least=0, scales="steps"
    )
    values: list[float] = setting(
        [0.01], "Rates: one more than the boundaries.", at_least=0, scales="rate"
    )

    @property
    def peak(self) -> float:
        return max(self.values)

    def problems(self) -> Iterator[Problem]:
        if len(self.values) != len(self.boundaries) + 1:
            yield "values", f"must hold {len(self.boundaries) + 1} rates, one more than boundaries."
        if any(a >= b for a, b in pairwise(self.boundaries)):
            yield "boundaries", "must increase."


class Cosine(Config):
    initial_learning_rate: float = setting(0.1, "The rate at step 0.", at_least=0, scales="rate")
    decay_steps: int | None = setting(
        None, "Length; null is the whole run.", at_least=1, scales="steps"
    )
    alpha: float = setting(0.0, "Final rate, as a share of the first.", at_least=0, at_most=1)

    @property
    def peak(self) -> float:
        return self.initial_learning_rate


class Polynomial(Config):
    initial_learning_rate: float = setting(0.1, "The rate at step 0.", at_least=0, scales="rate")
    decay_steps: int | None = setting(
        None, "Length; null is the whole run.", at_least=1, scales="steps"
    )
    end_learning_rate: float = setting(1e-4, "The rate from then on.", at_least=0, scales="rate")
    power: float = setting(1.0, "Of the share of the length that is left.", at_least=0)

    @property
    def peak(self) -> float:
        return self.initial_learning_rate


class Exponential(Config):
    initial_learning_rate: float = setting(0.1, "The rate at step 0.", at_least=0, scales="rate")
    decay_steps: int = setting(1000, "Steps for one decay_rate.", at_least=1, scales="steps")
    decay_rate: float = setting(0.9, "Multiplies the rate each decay_steps.", above=0, at_most=1)
    staircase: bool = setting(False, "Fall at once each time, and not steadily.")

    @property
    def peak(self) -> float:
        return self.initial_learning_rate


class Constant(Config):
    learning_rate: float = setting(0.1, "The rate at every step.", at_least=0, scales="rate")

    @property
    def peak(self) -> float:
        return self.learning_rate


class LinearWarmup(Config):
    warmup_learning_rate: float = setting(0.0, "The rate at step 0.", at_least=0, scales="rate")
    warmup_steps: int = setting(
        0, "Steps until the schedule's own rate is reached.", at_least=0, scales="warm-up"
    )


class EMA(Config):
    average_decay: float = setting(
        0.99, "Share of the average kept.", at_least=0, at_most=1, scales="average"
    )
    dynamic_decay: bool = setting(True, "Keep at most (1 + n) / (10 + n) after n updates.")
    start_step: int = setting(
        0, "Before this step the average equals the weights.", at_least=0, scales="steps"
    )
    trainable_weights_only: bool = setting(True, "Leave batch-norm statistics unaveraged.")


class ParameterGroup(Config):
    """Every group that matches a weight applies to it, so multipliers multiply."""

    pattern: str | list[str] = setting("*", "Names of weights, with * for anything: backbone/*.")
    rate_multiplier: float = setting(1.0, "Multiplies their learning rate.", at_least=0)
    decay_multiplier: float = setting(1.0, "Multiplies their weight decay.", at_least=0)
    frozen: bool = setting(False, "Keep them fixed, and the statistics of wholly matched layers.")
    warmup_learning_rate: float | None = setting(
        None,
        "Their rate at step 0 of a linear warm-up; null follows the others.",
        at_least=0,
        scales="rate",
    )

    def matches(self, name: str) -> bool:
        patterns = [self.pattern] if isinstance(self.pattern, str) else self.pattern
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


class Optimizer(OneOf):
    family = "optimizer"
    default_type = "sgd"


class LearningRate(OneOf):
    family = "learning rate"
    default_type = "constant"


class Warmup(OneOf):
    family = "warm-up"


class OptimizationConfig(Config):
    optimizer: Optimizer = setting(Optimizer, "The update rule.")
    learning_rate: LearningRate = setting(LearningRate, "The schedule.")
    warmup: Warmup = setting(Warmup, "A ramp at the start of the schedule.")
    ema: EMA | None = setting(None, "Evaluate and export a moving average of the weights.")
    parameter_groups: list[ParameterGroup] = setting([], "Other rates, decay or none, by name.")


def adamw_with_cosine(adamw: AdamW, rate: float, *, warmup_steps: int) -> OptimizationConfig:
    return OptimizationConfig(
        optimizer=Optimizer(adamw=adamw),
        learning_rate=LearningRate(cosine=Cosine(initial_learning_rate=rate)),
        warmup=Warmup(linear=LinearWarmup(warmup_steps=warmup_steps)),
    )
