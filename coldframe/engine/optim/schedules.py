"""Learning rates as functions of the step, which is a float32 tensor counted from 0."""

from collections.abc import Callable

import tensorflow as tf
from keras.optimizers.schedules import (
    CosineDecay,
    ExponentialDecay,
    PiecewiseConstantDecay,
    PolynomialDecay,
)

from coldframe.configs.optimization import (
    Constant,
    Cosine,
    Exponential,
    LinearWarmup,
    OptimizationConfig,
    Polynomial,
    Stepwise,
)

Schedule = Callable[[tf.Tensor], tf.Tensor]


def build_schedule(config: OptimizationConfig, train_steps: int) -> Schedule:
    schedule = config.learning_rate.build(train_steps)
    return config.warmup.build(schedule) if config.warmup.type else schedule


def constant(config: Constant, train_steps: int) -> Schedule:
    return lambda step: tf.constant(config.learning_rate, tf.float32)


def stepwise(config: Stepwise, train_steps: int) -> Schedule:
    if not config.boundaries:  # Keras needs at least one.
        return constant(Constant(learning_rate=config.values[0]), train_steps)
    return PiecewiseConstantDecay(config.boundaries, [float(rate) for rate in config.values])


def cosine(config: Cosine, train_steps: int) -> Schedule:
    steps = config.decay_steps or train_steps
    return CosineDecay(float(config.initial_learning_rate), steps, config.alpha)


def polynomial(config: Polynomial, train_steps: int) -> Schedule:
    first, last = float(config.initial_learning_rate), float(config.end_learning_rate)
    return PolynomialDecay(first, config.decay_steps or train_steps, last, config.power)


def exponential(config: Exponential, train_steps: int) -> Schedule:
    first = float(config.initial_learning_rate)
    return ExponentialDecay(first, config.decay_steps, config.decay_rate, config.staircase)


def linear_warmup(config: LinearWarmup, schedule: Schedule) -> Schedule:
    """A straight line up to the rate that `schedule` has where the warm-up ends.

    That is Model Garden's. Keras's own warm-up serves only the cosine, and delays its start.
    """

    def rate(step: tf.Tensor) -> tf.Tensor:
        start, end = config.warmup_learning_rate, schedule(tf.cast(config.warmup_steps, tf.float32))
        ramp = start + (end - start) * step / max(config.warmup_steps, 1)
        return tf.where(step < config.warmup_steps, ramp, schedule(step))

    return rate
