import keras
import numpy as np
import pytest
import tensorflow as tf

from coldframe.ops.losses import focal_loss, huber_loss

GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize("gamma", [0.0, 1.5, 2.0])
def test_focal_loss_and_its_gradient_equal_keras(gamma):
    logits = tf.constant(GENERATOR.normal(0, 3, (2, 6, 3)), tf.float32)
    classes = tf.constant(GENERATOR.integers(-1, 3, (2, 6)), tf.int32)
    weights = tf.constant(GENERATOR.uniform(size=(2, 6)), tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        ours = focal_loss(logits, classes, weights, 0.25, gamma) * [1, 3]
        mean = keras.losses.binary_focal_crossentropy(
            tf.one_hot(classes, 3), logits, True, 0.25, gamma, from_logits=True
        )
        theirs = tf.reduce_sum(3 * mean * weights, axis=1) * [1, 3]
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(v, logits) for v in (ours, theirs)), atol=1e-5)


def test_focal_loss_stays_finite_at_extreme_logits():
    logits = tf.constant([[[-200.0, 200.0]]])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = focal_loss(logits, tf.constant([[0]]), tf.ones([1, 1]), 0.25, 1.5)
    assert float(loss[0]) == pytest.approx(200)
    np.testing.assert_allclose(tape.gradient(loss, logits), [[[-0.25, 0.75]]])


def test_huber_loss_is_quadratic_near_zero_and_linear_beyond():
    loss = huber_loss(tf.constant([[[0.05, -1.0, 0, 0]]]), 0.0, tf.constant([[2.0]]), 0.1)
    assert float(loss[0]) == pytest.approx(2 * (0.00125 + 0.095) / 4)
