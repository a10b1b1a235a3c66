import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from coldframe.models.upsampling import Upsample

FEATURES = np.random.default_rng(0).normal(size=(2, 3, 5, 4)).astype("float32")
DOUBLED = FEATURES.repeat(2, axis=1).repeat(2, axis=2)


def test_values_are_repeated_when_the_size_is_unknown_until_the_call():
    signature = [tf.TensorSpec([None, None, None, 4])]
    layer = Upsample()
    assert_array_equal(tf.function(lambda x: layer(x), signature)(FEATURES), DOUBLED)


@pytest.mark.parametrize("xla", [False, True])
def test_each_value_gets_the_gradient_of_its_four_copies(xla):
    upstream = np.random.default_rng(1).normal(size=DOUBLED.shape).astype("float32")
    layer = Upsample()

    @tf.function(jit_compile=xla)
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
        return y, tape.gradient(y, x, tf.constant(upstream))

    y, gradient = step(tf.constant(FEATURES))
    assert_allclose(y, DOUBLED)
    assert_allclose(gradient, upstream.reshape(2, 3, 2, 5, 2, 4).sum((2, 4)), atol=1e-5)
