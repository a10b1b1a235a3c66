import keras
import numpy as np
import pytest
import tensorflow as tf

from coldframe.models import layers
from coldframe.ops.tuning import devices


@pytest.mark.parametrize(
    ("channels", "size", "options", "kind"),
    [
        (256, 3, {}, "BatchMatMulV2"),
        (256, 3, {"use_bias": False, "activation": "tanh"}, "BatchMatMulV2"),
        (256, 3, {"strides": 2}, "GatherV2"),
        (256, 3, {"strides": (1, 2), "use_bias": False}, "GatherV2"),
        (256, 3, {"padding": "valid"}, "Conv2D"),
        (5, 3, {}, "Conv2D"),
    ],
)
def test_training_forms_equal_the_standard_convolution(channels, size, options, kind):
    keras.utils.set_random_seed(0)
    layer = layers.conv(channels + 2, size, "conv", bias_initializer="random_normal", **options)
    inputs = tf.random.normal([3, 17, 22, channels])
    upstream = tf.random.normal(layer(inputs).shape)

    @tf.function
    def outputs_and_gradients(inputs, training):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=training)
        sources = [inputs, *(weight.value for weight in layer.weights)]
        return outputs, *map(tf.convert_to_tensor, tape.gradient(outputs, sources, upstream))

    def kinds(training):
        graph = outputs_and_gradients.get_concrete_function(inputs, training).graph
        return {op.type for op in graph.get_operations()}

    assert kind in kinds(True) and "Conv2D" in kinds(False)
    pairs = zip(*(outputs_and_gradients(inputs, mode) for mode in (True, False)), strict=True)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=3e-5 * np.abs(expected).max())


@pytest.mark.parametrize("accelerator", ["xla", "gpu"])
@pytest.mark.slow
def test_accelerators_train_with_the_standard_convolution(accelerator, monkeypatch):
    keras.utils.set_random_seed(0)
    layer, inputs = layers.conv(256, 3, "conv"), tf.random.normal([1, 25, 40, 256])
    expected = layer(inputs, training=True)
    if accelerator == "gpu":
        monkeypatch.setattr(devices.tf.config, "get_visible_devices", lambda kind: [kind])
    step = tf.function(lambda x: layer(x, training=True), jit_compile=accelerator == "xla")
    kinds = {op.type for op in step.get_concrete_function(inputs).graph.get_operations()}
    assert "Conv2D" in kinds and "BatchMatMulV2" not in kinds
    np.testing.assert_allclose(step(inputs), expected, atol=2e-4)
