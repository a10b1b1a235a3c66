"""How one weight moves, given its gradient summed over all replicas.

These stand in for Keras's optimisers, which sum gradients themselves: inside the conditional that
loss scaling needs, that collective cannot run. Those also take one rate for all weights, where
parameter groups need several, and have no SGD in PyTorch's form. The arithmetic is the same, in
fused kernels, and checkpoints store each slot under its name here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.configs.optimization import SGD, AdamW, Muon, RMSProp, SGDTorch

Slots = Sequence[tf.Variable]
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
"""An odd quintic that takes values from 0.002 to 1 to within about a third of 1 in five steps."""


class UpdateContext(NamedTuple):
    """Where training stands, for one weight. The tensors are float32 scalars."""

    rate: tf.Tensor
    step: tf.Tensor
    """Steps before this one."""
    updates: tf.Tensor
    """Updates including this one. It lags behind where loss scaling has skipped a step."""
    decay_multiplier: float = 1.0

    @property
    def bias_rate(self) -> tf.Tensor:
        """For rules written against version 1. `rate` is now each weight's own."""
        return self.rate


class UpdateRule:
    """Built from its settings. The trainer keeps one zeroed variable per weight for each slot."""

    slots: tuple[str, ...] = ()

    def __init__(self, config: Any) -> None:
        self.config = config

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        """Changes this replica's copy of `weight` and `slots`, with no collective."""
        raise NotImplementedError


class SGDRule(UpdateRule):
    config: SGD
    slots = ("momentum",)

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=weight.handle,
            accum=slots[0].handle,
            lr=now.rate,
            grad=gradient,
            momentum=self.config.momentum,
            use_nesterov=self.config.nesterov,
        )


class AdamWRule(UpdateRule):
    config: AdamW
    slots = ("mean", "variance")

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        config = self.config
        if config.weight_decay_rate and is_kernel(weight):
            weight.assign_sub(now.rate * config.weight_decay_rate * now.decay_multiplier * weight)
        tf.raw_ops.ResourceApplyAdam(
            var=weight.handle,
            m=slots[0].handle,
            v=slots[1].handle,
            beta1_power=config.beta_1**now.updates,
            beta2_power=config.beta_2**now.updates,
            lr=now.rate,
            beta1=config.beta_1,
            beta2=config.beta_2,
            epsilon=config.epsilon,
            grad=gradient,
        )


class MuonRule(AdamWRule):
    """Every direction of a kernel moves equally far, so a new layer needs far fewer steps."""

    config: Muon

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        config = self.config
        if not (is_kernel(weight) and config.suits(name)):
            return super().apply(name, weight, gradient, slots, now)
        momentum = slots[0].assign(config.beta_1 * slots[0] + gradient)
        matrix = tf.reshape(gradient + config.beta_1 * momentum, [-1, weight.shape[-1]])
        update = config.update_size * max(matrix.shape) ** 0.5 * orthogonalised(matrix)
        decay = config.weight_decay_rate * now.decay_multiplier
        weight.assign_sub(now.rate * (tf.reshape(update, weight.shape) + decay * weight))


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """With the same singular vectors, and singular values near 1, by Newton-Schulz steps."""
    if matrix.shape[0] < matrix.shape[1]:
        return tf.transpose(orthogonalised(tf.transpose(matrix)))
    (a, b, c), matrix = NEWTON_SCHULZ, matrix / (tf.norm(matrix) + 1e-12)
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = a * matrix + matrix @ (b * gram + c * gram @ gram)
    return matrix


class RMSPropRule(UpdateRule):
    """As in Keras 2, where momentum moves epsilon under the root."""

    config: RMSProp
    slots = ("variance", "momentum")

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        config, (variance, momentum) = self.config, slots
        squares = variance.assign(config.rho * variance + (1 - config.rho) * tf.square(gradient))
        if config.momentum:
            step = now.rate * gradient * tf.math.rsqrt(squares + config.epsilon)
            weight.assign_sub(momentum.assign(config.momentum * momentum + step))
        else:
            weight.assign_sub(now.rate * gradient / (tf.sqrt(squares) + config.epsilon))


class SGDTorchRule(UpdateRule):
    """Momentum gathers gradients rather than updates, so a new rate takes hold at once."""

    config: SGDTorch
    slots = ("momentum",)

    def apply(
        self, name: str, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, now: UpdateContext
    ) -> None:
        config = self.config
        if config.weight_decay and is_kernel(weight):
            gradient += config.weight_decay * now.decay_multiplier * weight
        momentum = config.momentum
        if momentum and config.warmup_steps:
            to_go = tf.maximum(1 - now.step / config.warmup_steps, 0.0)
            momentum += to_go * (config.momentum_start - config.momentum)
        tf.raw_ops.ResourceApplyMomentum(
            var=weight.handle,
            accum=slots[0].handle,
            lr=now.rate,
            grad=gradient,
            momentum=momentum,
            use_nesterov=config.nesterov,
        )


def is_kernel(weight: tf.Variable) -> bool:
    """Decay spares biases and the scales of normalisation."""
    return bool(weight.shape.rank > 1)
