"""Batch normalisation on TensorFlow's fused kernel, with optional statistics across replicas."""

from typing import Any

import keras
import tensorflow as tf


class BatchNorm(keras.layers.BatchNormalization):
    """Normalises [B, H, W, C] features, several times faster than its base class on a CPU.

    The moving variance is the unbiased estimate. Each replica updates its own copy of the moving
    statistics, so the copies stay equal only when `synchronized` is set.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not (self.axis == -1 and self.center and self.scale):
            raise ValueError("BatchNorm needs channels last, with `center` and `scale` on.")

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (training and self.trainable):
            return self._fused(inputs, self.moving_mean.value, self.moving_variance.value)[0]
        replica = tf.distribute.get_replica_context()
        if self.synchronized and replica is not None and replica.num_replicas_in_sync > 1:
            outputs, mean, variance = self._across_replicas(inputs, replica)
        else:
            outputs, mean, variance = self._fused(inputs)
        for moving, value in [(self.moving_mean, mean), (self.moving_variance, variance)]:
            moving.assign(moving.value * self.momentum + value * (1 - self.momentum))
        return outputs

    def _fused(
        self, inputs: tf.Tensor, mean: tf.Tensor | None = None, variance: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Outputs, mean and variance. Without given statistics, the batch's own are used."""
        return tf.raw_ops.FusedBatchNormV3(
            x=inputs,
            scale=self.gamma.value,
            offset=self.beta.value,
            mean=[] if mean is None else mean,
            variance=[] if variance is None else variance,
            epsilon=self.epsilon,
            is_training=mean is None,
        )[:3]

    def _across_replicas(
        self, inputs: tf.Tensor, replica: tf.distribute.ReplicaContext
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        x = tf.cast(inputs, tf.float32)
        axes = [0, 1, 2]
        total = tf.reduce_sum(x, axes)
        count = tf.fill(total.shape, tf.cast(tf.reduce_prod(tf.shape(x)[:-1]), tf.float32))
        # One tensor, so that each layer costs one exchange.
        sums = tf.stack([count, total, tf.reduce_sum(tf.square(x), axes)])
        count, total, squares = tf.unstack(replica.all_reduce("sum", sums), num=3)
        mean = total / count
        variance = tf.maximum(squares / count - tf.square(mean), 0.0)
        outputs = tf.nn.batch_normalization(
            x, mean, variance, self.beta.value, self.gamma.value, self.epsilon
        )
        return tf.cast(outputs, inputs.dtype), mean, variance * count / tf.maximum(count - 1, 1.0)
