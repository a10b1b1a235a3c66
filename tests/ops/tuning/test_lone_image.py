import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from coldframe import onednn
from coldframe.models import convolutions
from coldframe.ops.tuning import devices, internals

EVERY_KIND = """
import coldframe, tensorflow as tf
from coldframe.models.convolutions import Conv2D, SeparableConv2D
from coldframe.ops.tuning import devices, internals, lone_image

image = tf.ones([1, 24, 32, 16])
for kind, rate in (Conv2D, 1), (Conv2D, 2), (SeparableConv2D, 1):
    layer = kind(16, 3, padding="same", dilation_rate=rate)
    layer.build(image.shape)
    tf.function(lambda x: layer(x), autograph=False)(image)
    with devices.tracing_for("export"):
        exported = tf.function(lambda x: layer(x), autograph=False).get_concrete_function(image)
    internals.frozen(exported)(image)
"""


@pytest.mark.parametrize("kind", ["Conv2D", "SeparableConv2D"])
@pytest.mark.parametrize(("strides", "padding"), [(1, "same"), (2, "same"), (2, "valid")])
def test_it_equals_the_layer_of_keras_and_stays_out_of_exports(monkeypatch, kind, strides, padding):
    monkeypatch.setattr(onednn, "lacks_avx512", lambda: True)
    monkeypatch.setattr(internals, "uses_onednn", lambda: True)
    keras.utils.set_random_seed(0)
    image = tf.random.normal([1, 10, 13, 3])
    options = {"strides": strides, "padding": padding, "bias_initializer": "random_normal"}
    ours, theirs = (getattr(home, kind)(4, 3, **options) for home in (convolutions, keras.layers))
    ours.build(image.shape), theirs.build(image.shape)
    ours.set_weights(theirs.get_weights())

    def results(layer):
        with tf.GradientTape() as tape:
            outputs = layer(image)
            loss = tf.reduce_sum(outputs**2)
        return outputs, *tape.gradient(loss, [weight.value for weight in layer.weights])

    def kinds(inputs):
        graph = tf.function(lambda x: ours(x), autograph=False).get_concrete_function(inputs).graph
        return {op.type for op in graph.get_operations()} & {"Conv2D", "Conv3D"}

    for actual, expected in zip(results(ours), results(theirs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
    assert kinds(image) == {"Conv3D"} and kinds(tf.concat([image, image], 0)) == {"Conv2D"}
    with devices.tracing_for("export"):
        assert kinds(image) == {"Conv2D"}


@pytest.mark.slow
@pytest.mark.skipif("avx2" not in onednn._flags(), reason="oneDNN is off without AVX2")
def test_with_only_avx2_onednn_runs_no_convolution_in_plain_loops():
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ONEDNN_VERBOSE": "1"}
    said = subprocess.check_output([sys.executable, "-c", EVERY_KIND], env=env, text=True)
    kernels = [line.split(",")[6] for line in said.splitlines() if "exec,cpu,convolution" in line]
    assert len(kernels) >= 6 and not [name for name in kernels if name.startswith("ref")]
