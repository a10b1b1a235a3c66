import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from coldframe.configs.models import FPN, Backbone, MobileNet, Neck, NormActivation, RetinaNetHead
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.models.retinanet import build_retinanet

IMAGES = np.random.default_rng(0).normal(size=(2, 64, 128, 3)).astype("float32")


class TinyBackbone:
    """One convolution a level, which keeps compiling and converting quick."""

    def build(self, norm):
        x = images = layers.feature_input(3, "images")
        features = {}
        for level in range(1, 6):
            x = features[str(level)] = layers.conv(4, 3, f"level{level}", strides=2)(x)
        return keras.Model(images, features, name="backbone")


def retinanet(separable=False, **changes):
    settings = {
        "input_size": (64, 128),
        "backbone": TinyBackbone(),
        "neck": Neck(fpn=FPN(num_filters=8, use_separable_conv=separable)),
        "head": RetinaNetHead(num_convs=1, num_filters=8, use_separable_conv=separable),
        "norm": NormActivation(),
        "min_level": 4,
        "max_level": 6,
        "num_classes": 5,
        "anchors_per_cell": 3,
    }
    return build_retinanet(**settings | changes)


def gradients(model, images):
    with tf.GradientTape() as tape:
        outputs = tf.nest.flatten(model(images, training=True))
        loss = sum(tf.reduce_mean(tf.cast(x, tf.float32) ** 2) for x in outputs)
    return tape.gradient(loss, model.trainable_weights)


@pytest.mark.parametrize("separable", [False, True])
def test_every_anchor_starts_with_a_score_of_one_in_a_hundred(separable):
    outputs = retinanet(separable)(IMAGES)
    for level, cells in {"4": (4, 8), "5": (2, 4), "6": (1, 2)}.items():
        assert outputs["box_outputs"][level].shape == (2, *cells, 12)
        scores = tf.sigmoid(outputs["cls_outputs"][level])
        assert_allclose(scores, np.full((2, *cells, 15), 0.01), atol=1e-3)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_named_parts_compose_to_the_whole():
    model = retinanet()
    x = IMAGES
    for name in ("backbone", "decoder", "head"):
        x = model.get_layer(name)(x)
    assert_allclose(x["box_outputs"]["4"], model(IMAGES)["box_outputs"]["4"])


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_mixed_precision_computes_in_half_and_learns_in_full(set_policy, dtype):
    set_policy(f"mixed_{dtype}")
    model = retinanet()
    assert {x.dtype.name for x in tf.nest.flatten(model(IMAGES))} == {dtype}
    for gradient in gradients(model, IMAGES):
        assert gradient.dtype == tf.float32
        assert np.isfinite(gradient).all()


def test_backbone_stages_above_the_last_level_are_left_out():
    backbone = Backbone(mobilenet=MobileNet(filter_size_scale=0.25))
    model = retinanet(backbone=backbone, min_level=2, max_level=3)
    assert all(gradient is not None for gradient in gradients(model, IMAGES))


def test_a_level_that_the_backbone_lacks_is_refused():
    with pytest.raises(ConfigError, match=r"min_level is 6.*1, 2, 3, 4, 5"):
        retinanet(min_level=6, max_level=7)


@pytest.mark.slow
def test_xla_gives_the_same_gradients():
    model = retinanet(max_level=5)
    compiled = tf.function(lambda images: gradients(model, images), jit_compile=True)
    for ours, eager in zip(compiled(IMAGES), gradients(model, IMAGES), strict=True):
        assert_allclose(ours, eager, rtol=1e-2, atol=1e-5)
