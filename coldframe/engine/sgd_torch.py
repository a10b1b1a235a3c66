"""The optimiser that YOLO's recipes are tuned for."""

from collections.abc import Sequence

import tensorflow as tf

from coldframe.configs.darknet import SGDTorch
from coldframe.engine.update_rules import Moment, UpdateRule, is_kernel


class SGDTorchRule(UpdateRule):
    """Momentum gathers gradients rather than updates, so a new rate takes hold at once."""

    config: SGDTorch
    slots = ("momentum",)

    def apply(
        self,
        name: str,
        weight: tf.Variable,
        gradient: tf.Tensor,
        slots: Sequence[tf.Variable],
        now: Moment,
    ) -> None:
        config = self.config
        if config.weight_decay and is_kernel(weight):
            gradient += config.weight_decay * weight
        momentum = config.momentum
        if momentum and config.warmup_steps:
            to_go = tf.maximum(1 - now.step / config.warmup_steps, 0.0)
            momentum += to_go * (config.momentum_start - config.momentum)
        tf.raw_ops.ResourceApplyMomentum(
            var=weight.handle,
            accum=slots[0].handle,
            lr=now.bias_rate if name.endswith(("/bias", "/beta")) else now.rate,
            grad=gradient,
            momentum=momentum,
            use_nesterov=config.nesterov,
        )
