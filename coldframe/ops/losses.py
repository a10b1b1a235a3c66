"""Detection losses, summed per image."""

from collections.abc import Callable

import tensorflow as tf


def focal_loss(
    logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor, alpha: float, gamma: float
) -> tf.Tensor:
    """Sigmoid focal loss of [B, N, C] logits, as [B]. `classes` [B, N] is -1 for background.

    The gradient is written out, so the forward pass leaves one tensor for the backward pass, and
    XLA makes of both a single sweep with no one-hot targets in memory.
    """

    @tf.custom_gradient
    def loss(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        total, slope = _focal_loss_and_slope(logits, classes, weights, alpha, gamma)
        return total, lambda upstream: upstream[:, None, None] * slope

    return loss(logits)


@tf.function(jit_compile=True, autograph=False)
def _focal_loss_and_slope(
    logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor, alpha: float, gamma: float
) -> tuple[tf.Tensor, tf.Tensor]:
    is_target = classes[..., None] == tf.range(logits.shape[-1], dtype=classes.dtype)
    # With the sign of targets turned, `miss` is the logit of the wrong answer.
    miss = tf.where(is_target, -logits, logits)
    small = tf.exp(-tf.abs(miss))
    entropy = tf.maximum(miss, 0.0) + tf.math.log1p(small)
    wrong = tf.where(miss >= 0, 1.0, small) / (1.0 + small)
    focus = weights[..., None] * tf.where(is_target, alpha, 1.0 - alpha) * _power(wrong, gamma)
    slope = focus * (gamma * (1.0 - wrong) * entropy + wrong)
    return tf.reduce_sum(focus * entropy, axis=[1, 2]), tf.where(is_target, -slope, slope)


def _power(base: tf.Tensor, exponent: float) -> tf.Tensor:
    """`pow` is several times slower than the square root and product of the usual exponents."""
    if exponent == 1.5:
        return base * tf.sqrt(base)
    return base * base if exponent == 2 else base**exponent


def huber_loss(
    offsets: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, delta: float
) -> tf.Tensor:
    """Huber loss of [B, N, 4] offsets, averaged over the coordinates and weighted, as [B]."""
    error = tf.abs(offsets - targets)
    quadratic = tf.minimum(error, delta)
    loss = quadratic * (error - 0.5 * quadratic)
    return tf.reduce_sum(tf.reduce_mean(loss, axis=-1) * weights, axis=1)
