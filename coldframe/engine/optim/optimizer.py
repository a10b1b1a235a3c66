"""Everything between a gradient and a changed weight: scaling, decay, clipping, rule and EMA."""

import contextlib
from collections.abc import Iterator, Sequence

import keras
import tensorflow as tf

from coldframe.configs.optimization import OptimizationConfig, ParameterGroup
from coldframe.engine.optim.groups import Treatment
from coldframe.engine.optim.schedules import build_schedule
from coldframe.engine.optim.update_rules import UpdateContext, is_kernel
from coldframe.models.weights import named_weights
from coldframe.ops.tuning.internals import layers_in

INITIAL_LOSS_SCALE = 2.0**15
STEPS_TO_DOUBLE_SCALE = 2000


class Optimizer:
    """Create it in the strategy's scope. Each replica applies the same update to its own copy."""

    def __init__(
        self,
        model: keras.Model,
        config: OptimizationConfig,
        *,
        train_steps: int,
        l2_weight_decay: float = 0.0,
        loss_scale: float | str | None = None,
        task_groups: Sequence[ParameterGroup] = (),
    ) -> None:
        named = named_weights(model)
        trainable = {id(weight) for weight in model.trainable_weights}
        self.weights = {name: w.value for name, w in named.items() if id(w) in trainable}
        groups = [*task_groups, *config.parameter_groups]
        self._treatments = {name: Treatment.of(name, groups) for name in self.weights}
        self.set_schedule(config, train_steps)
        self._settings, self._rule = config.optimizer.get(), config.optimizer.build()
        self._l2_weight_decay = l2_weight_decay
        self._is_dynamic = loss_scale == "dynamic"

        self.step, self._updates, self._calm_steps = (_variable(tf.int64) for _ in range(3))
        self.loss_scale = _variable(tf.float32)
        self.loss_scale.assign(INITIAL_LOSS_SCALE if self._is_dynamic else loss_scale or 1.0)
        self._is_scaled = loss_scale is not None
        self._slots = {
            name: [_variable(weight.dtype, weight.shape) for _ in self._rule.slots]
            for name, weight in self.weights.items()
        }
        # Nothing in a frozen layer changes, so it needs neither an average nor an exchange.
        fixed = {id(w) for layer in layers_in(model) if not layer.trainable for w in layer.weights}
        floats = {
            name: w.value
            for name, w in named.items()
            if w.value.dtype.is_floating and (id(w) in trainable or id(w) not in fixed)
        }
        only_trainable = self._ema is None or self._ema.trainable_weights_only
        self._averaged = {} if self._ema is None else self.weights if only_trainable else floats
        self.averages = {name: _variable(w.dtype, w.shape) for name, w in self._averaged.items()}
        self.statistics = [
            variable
            for values in (floats, self.averages)
            for name, variable in values.items()
            if name not in self.weights
        ]
        """What the forward pass updates, and so may differ between replicas."""
        self.restart_averages()

    def set_schedule(self, config: OptimizationConfig, train_steps: int) -> None:
        """Functions that were traced before keep the old one."""
        self.schedule, self._ema = build_schedule(config, train_steps), config.ema
        kinds = dict.fromkeys(self._treatments.values())
        self._schedules = {kind: kind.schedule(config, train_steps) for kind in kinds}

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """All state besides the model's, as a checkpoint names it."""
        state = {"optimizer/step": self.step, "optimizer/updates": self._updates}
        if self._is_dynamic:
            state |= {"loss_scale/scale": self.loss_scale, "loss_scale/calm": self._calm_steps}
        for name, slots in self._slots.items():
            state |= {
                f"optimizer/{s}/{name}": v for s, v in zip(self._rule.slots, slots, strict=True)
            }
        return state | {f"ema/{name}": average for name, average in self.averages.items()}

    def apply(self, gradients: Sequence[tf.Tensor]) -> None:
        """One step, in a replica, from that replica's gradients of the scaled loss."""
        gradients = tf.distribute.get_replica_context().all_reduce("SUM", list(gradients))
        if self._is_scaled:
            gradients = [gradient / self.loss_scale for gradient in gradients]
        if self._is_dynamic:
            # Every replica holds the same sums, so all take the same branch.
            is_finite = tf.math.is_finite(tf.add_n([tf.reduce_sum(0.0 * g) for g in gradients]))
            tf.cond(is_finite, lambda: self._update(gradients), lambda: None)
            self._adjust_scale(is_finite)
        else:
            self._update(gradients)
        self._update_averages()
        self.step.assign_add(1)

    def restart_averages(self) -> None:
        for name, average in self.averages.items():
            average.assign(self._averaged[name])

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """The model holds its averaged weights within this block."""
        live = {name: weight.numpy() for name, weight in self._averaged.items()}
        try:
            for name, weight in self._averaged.items():
                weight.assign(self.averages[name].numpy())
            yield
        finally:
            for name, weight in self._averaged.items():
                weight.assign(live[name])

    def _update(self, gradients: Sequence[tf.Tensor]) -> None:
        step = tf.cast(self.step, tf.float32)
        updates = tf.cast(self._updates + 1, tf.float32)
        contexts = {
            kind: UpdateContext(schedule(step), step, updates, kind.decay_multiplier)
            for kind, schedule in self._schedules.items()
        }
        rows = [(name, w, contexts[self._treatments[name]]) for name, w in self.weights.items()]
        if decay := self._l2_weight_decay:
            gradients = [
                gradient + decay * now.decay_multiplier * weight if is_kernel(weight) else gradient
                for gradient, (_, weight, now) in zip(gradients, rows, strict=True)
            ]
        for gradient, (name, weight, now) in zip(self._clip(gradients), rows, strict=True):
            self._rule.apply(name, weight, gradient, self._slots[name], now)
        self._updates.assign_add(1)

    def _clip(self, gradients: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        settings = self._settings
        if limit := getattr(settings, "clipvalue", None):
            gradients = [tf.clip_by_value(gradient, -limit, limit) for gradient in gradients]
        if limit := getattr(settings, "clipnorm", None):
            gradients = [tf.clip_by_norm(gradient, limit) for gradient in gradients]
        if limit := getattr(settings, "global_clipnorm", None):
            gradients = tf.clip_by_global_norm(gradients, limit)[0]
        return gradients

    def _adjust_scale(self, is_finite: tf.Tensor) -> None:
        calm = tf.where(is_finite, self._calm_steps + 1, 0)
        grow = calm >= STEPS_TO_DOUBLE_SCALE
        factor = tf.where(is_finite, tf.where(grow, 2.0, 1.0), 0.5)
        self.loss_scale.assign(tf.maximum(self.loss_scale * factor, 1.0))
        self._calm_steps.assign(tf.where(grow, tf.zeros_like(calm), calm))

    def _update_averages(self) -> None:
        if self._ema is None:
            return
        since = tf.cast(self.step + 1 - self._ema.start_step, tf.float32)
        decay = tf.constant(self._ema.average_decay, tf.float32)
        if self._ema.dynamic_decay:
            decay = tf.minimum(decay, (1 + since) / (10 + since))
        share = tf.where(since < 0, 1.0, 1.0 - decay)
        for name, average in self.averages.items():
            average.assign_add(share * (self._averaged[name] - average))


def _variable(dtype: tf.DType, shape: Sequence[int] = ()) -> tf.Variable:
    return tf.Variable(tf.zeros(shape, dtype), trainable=False)
