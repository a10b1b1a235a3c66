import numpy as np
import pytest
import tensorflow as tf

from coldframe.tasks.context.model import BankAttention


@pytest.fixture(scope="module")
def given():
    random = np.random.default_rng(0)
    shapes = {"3": (2, 2, 3, 6), "4": (2, 1, 2, 6)}
    pyramid = {k: tf.constant(random.normal(size=shape), tf.float32) for k, shape in shapes.items()}
    bank = random.normal(size=(2, 4, 5)).astype(np.float32)
    layer = BankAttention(8, 0.5)
    layer(pyramid, bank, tf.constant([4, 4]))
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    return layer, pyramid, bank


def test_each_position_gains_a_softmax_weighted_sum_of_the_real_rows(given):
    layer, pyramid, bank = given

    def unit(part, x):
        kernel, bias, gamma, beta = part.get_weights()
        x = x @ kernel + bias
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.001)
        x = (x * gamma + beta).clip(0, 6)
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    feature, rows = pyramid["4"].numpy()[1, 0, 1], bank[1, :3]
    weights = np.exp(unit(layer.key, rows) @ unit(layer.query, feature) / 0.5)
    gain = weights / weights.sum() @ unit(layer.value, rows) @ layer.kernel.numpy()
    actual = layer(pyramid, bank, tf.constant([1, 3]))["4"][1, 0, 1]
    np.testing.assert_allclose(actual, feature + gain, atol=1e-4)


@pytest.mark.parametrize("filler", [1e30, np.nan])
def test_padding_changes_nothing_and_an_empty_bank_adds_nothing(given, filler):
    layer, pyramid, bank = given

    def run(bank):
        with tf.GradientTape() as tape:
            outputs = layer(pyramid, bank, tf.constant([0, 2]))
        return [outputs["3"], *tape.gradient(outputs["3"], layer.trainable_weights)]

    spoilt = bank.copy()
    spoilt[0] = spoilt[1, 2:] = filler
    for expected, actual in zip(run(bank), results := run(spoilt), strict=True):
        assert np.isfinite(actual).all()
        np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(results[0][0], pyramid["3"][0])
    assert not np.allclose(results[0][1], pyramid["3"][1])
