import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from coldframe.configs.models import NormActivation
from coldframe.models import layers

FORMULAS = {
    "leaky": lambda x: np.maximum(x, 0.1 * x),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_an_activation_after_a_convolution_and_batch_norm_runs_in_a_graph(name):
    norm = NormActivation(activation=name, norm_epsilon=1e-9)
    conv = layers.conv(1, 1, "conv", use_bias=False, kernel_initializer="ones")
    block = keras.Sequential([conv, layers.batch_norm(norm, "norm"), layers.activation(norm, "a")])
    values = np.float32([-200, -5, -1, 0, 0.5, 3, 30, 200]).reshape(1, 2, 4, 1)
    assert_allclose(tf.function(block)(values), FORMULAS[name](values), rtol=1e-4, atol=1e-7)
