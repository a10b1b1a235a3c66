"""Learning rates as functions of the step, which is a float32 tensor counted from 0."""

import math
from collections.abc import Callable

import tensorflow as tf

from coldframe.configs.optimization import (
    Constant,
    Cosine,
    LinearWarmup,
    OptimizationConfig,
    Stepwise,
)

Schedule = Callable[[tf.Tensor], tf.Tensor]


def build_schedule(config: OptimizationConfig, train_steps: int) -> Schedule:
    schedule = config.learning_rate.build(train_steps)
    return config.warmup.build(schedule) if config.warmup.type else schedule


def constant(config: Constant, train_steps: int) -> Schedule:
    return lambda step: tf.constant(config.learning_rate, tf.float32)


def stepwise(config: Stepwise, train_steps: int) -> Schedule:
    def rate(step: tf.Tensor) -> tf.Tensor:
        passed = tf.cast(step > tf.constant(config.boundaries, tf.float32), tf.int32)
        return tf.gather(tf.constant(config.values, tf.float32), tf.reduce_sum(passed))

    return rate


def cosine(config: Cosine, train_steps: int) -> Schedule:
    def rate(step: tf.Tensor) -> tf.Tensor:
        done = tf.minimum(step / (config.decay_steps or train_steps), 1.0)
        share = config.alpha + (1 - config.alpha) * 0.5 * (1 + tf.cos(math.pi * done))
        return config.initial_learning_rate * share

    return rate


def linear_warmup(config: LinearWarmup, schedule: Schedule) -> Schedule:
    """A straight line up to the rate that `schedule` has where the warm-up ends."""

    def rate(step: tf.Tensor) -> tf.Tensor:
        start, end = config.warmup_learning_rate, schedule(tf.cast(config.warmup_steps, tf.float32))
        ramp = start + (end - start) * step / max(config.warmup_steps, 1)
        return tf.where(step < config.warmup_steps, ramp, schedule(step))

    return rate
