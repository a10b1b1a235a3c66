import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from coldframe.models.batch_norm import BatchNorm

FEATURES = np.random.default_rng(0).normal(2, 3, (4, 3, 5, 2)).astype("float32")
UPSTREAM = np.random.default_rng(1).normal(size=FEATURES.shape).astype("float32")
AXES = (0, 1, 2)


def built(layer_class=BatchNorm, **options):
    layer = layer_class(momentum=0.75, epsilon=0.1, **options)
    layer.build(FEATURES.shape)
    layer.gamma.assign([2.0, 0.5])
    layer.beta.assign([1.0, -1.0])
    return layer


def step(layer, x, upstream):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, training=True)
    return y, *tape.gradient(y, [x, layer.gamma.value, layer.beta.value], upstream)


def on_replicas(strategy, function, first=2):
    """Each result of `function` per replica, the first replica taking `first` examples."""
    parts = [slice(0, first), slice(first, None)]

    def share(context):
        part = parts[context.replica_id_in_sync_group]
        return tf.constant(FEATURES[part]), tf.constant(UPSTREAM[part])

    shares = strategy.experimental_distribute_values_from_function(share)
    results = tf.function(lambda shares: strategy.run(function, shares))(shares)
    return [strategy.experimental_local_results(result) for result in results]


def test_outputs_and_gradients_equal_those_of_keras():
    arguments = tf.constant(FEATURES), tf.constant(UPSTREAM)
    expected = step(built(keras.layers.BatchNormalization), *arguments)
    for ours, theirs in zip(step(built(), *arguments), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)


def test_moving_statistics_step_towards_the_mean_and_the_unbiased_variance():
    layer = built()
    layer(FEATURES, training=True)
    assert_allclose(layer.moving_mean, 0.25 * FEATURES.mean(AXES), rtol=1e-5)
    assert_allclose(layer.moving_variance, 0.75 + 0.25 * FEATURES.var(AXES, ddof=1), rtol=1e-5)


@pytest.mark.parametrize(("trainable", "training"), [(False, True), (True, False)])
def test_a_frozen_or_predicting_layer_uses_its_moving_statistics(trainable, training):
    layer = built(trainable=trainable)
    layer.moving_mean.assign([1.0, 2.0])
    layer.moving_variance.assign([3.9, 0.9])
    expected = (FEATURES - [1, 2]) / [2, 1] * [2, 0.5] + [1, -1]
    assert_allclose(layer(FEATURES, training=training), expected, atol=1e-5)
    assert_allclose(layer.moving_mean, [1, 2])


@pytest.mark.parametrize("first", [2, 1], ids=["even", "uneven"])
def test_synchronised_replicas_act_as_one_with_the_whole_batch(two_cpus, first):
    single = built()
    y, dx, dgamma, dbeta = step(single, tf.constant(FEATURES), tf.constant(UPSTREAM))
    with two_cpus.scope():
        layer = built(synchronized=True)
    ys, dxs, dgammas, dbetas = on_replicas(two_cpus, lambda *args: step(layer, *args), first)
    assert_allclose(np.concatenate(ys), y, atol=1e-4)
    assert_allclose(np.concatenate(dxs), dx, atol=1e-4)
    assert_allclose(np.sum(dgammas, axis=0), dgamma, atol=1e-4)
    assert_allclose(np.sum(dbetas, axis=0), dbeta, atol=1e-4)
    for name in ("moving_mean", "moving_variance"):
        for copy in two_cpus.experimental_local_results(getattr(layer, name).value):
            assert_allclose(copy, getattr(single, name), rtol=1e-5)


def test_unsynchronised_replicas_keep_their_own_statistics_under_xla(two_cpus):
    with two_cpus.scope():
        layer = built()
    compiled = tf.function(lambda *args: step(layer, *args), jit_compile=True)
    # Handed a tf.function itself, `strategy.run` would compile both replicas as one program.
    on_replicas(two_cpus, lambda *args: compiled(*args))
    first, second = two_cpus.experimental_local_results(layer.moving_mean.value)
    assert_allclose(first, 0.25 * FEATURES[:2].mean(AXES), rtol=1e-5)
    assert_allclose(second, 0.25 * FEATURES[2:].mean(AXES), rtol=1e-5)


def test_one_value_per_channel_leaves_the_statistics_finite():
    layer = built()
    assert_allclose(layer(FEATURES[:1, :1, :1], training=True)[0, 0, 0], [1, -1], atol=1e-5)
    assert_allclose(layer.moving_variance, [0.75, 0.75])
