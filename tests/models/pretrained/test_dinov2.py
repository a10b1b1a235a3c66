"""The network and its loader, offline. `benchmarks/dinov2_features.py` uses the real weights."""

import math

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from coldframe import UserError, named_weights
from coldframe.configs.models import DINOv2, NormActivation
from coldframe.engine.optim.groups import Treatment
from coldframe.models.backbones.dinov2 import build_dinov2, cubic_weights, transformer
from coldframe.models.pretrained.dinov2 import read_dinov2

WIDTH = 128
CONFIG = DINOv2(width=WIDTH, blocks=[1, 2])


@pytest.fixture(scope="module")
def state():
    """Random values under the names and shapes of transformers' Dinov2Model."""
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    shapes = {"embeddings.cls_token": (1, 1, WIDTH)}
    shapes["embeddings.position_embeddings"] = (1, 1370, WIDTH)
    for block in ("encoder.layer.0.", "encoder.layer.1."):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}attention.{name}"] = WIDTH, WIDTH
        layers |= {f"{block}mlp.fc1": (4 * WIDTH, WIDTH), f"{block}mlp.fc2": (WIDTH, 4 * WIDTH)}
        for n in (1, 2):
            layers[f"{block}norm{n}"] = shapes[f"{block}layer_scale{n}.lambda1"] = (WIDTH,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    return {
        name: np.float32(random.normal(0, 1 if len(shape) % 2 else 0.1, shape))
        for name, shape in shapes.items()
    }


def as_in_the_paper(state, image):
    def dense(x, name):
        return x @ state[f"{name}.weight"].reshape(-1, x.shape[1]).T + state[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * state[f"{name}.weight"] + state[f"{name}.bias"]

    rows, columns = (side // 14 for side in image.shape[:2])
    patches = [
        image[14 * y :, 14 * x :][:14, :14].transpose(2, 0, 1).ravel()
        for y, x in np.ndindex(rows, columns)
    ]
    first, *grid = state["embeddings.position_embeddings"][0]
    resizing = np.kron(cubic_weights(rows, 37), cubic_weights(columns, 37))
    x = dense(np.float64(patches), "embeddings.patch_embeddings.projection") + resizing @ grid
    x, maps = np.vstack([state["embeddings.cls_token"][0] + first, x]), []
    for block in ("encoder.layer.0.", "encoder.layer.1."):
        names = (f"{block}attention.attention.{name}" for name in ("query", "key", "value"))
        parts = (np.split(dense(norm(x, f"{block}norm1"), name), 2, 1) for name in names)
        heads = [(np.exp(q @ k.T / 8), v) for q, k, v in zip(*parts, strict=True)]
        seen = np.hstack([shares @ v / shares.sum(1, keepdims=True) for shares, v in heads])
        x = x + state[f"{block}layer_scale1.lambda1"] * dense(
            seen, f"{block}attention.output.dense"
        )
        wide = dense(norm(x, f"{block}norm2"), f"{block}mlp.fc1")
        wide *= (1 + np.vectorize(math.erf)(wide / 2**0.5)) / 2
        x = x + state[f"{block}layer_scale2.lambda1"] * dense(wide, f"{block}mlp.fc2")
        maps.append(norm(x, "layernorm")[1:].reshape(rows, columns, WIDTH))
    return maps


def trunk(config):
    images = keras.Input((None, None, 3))
    return keras.Model(images, transformer(images, config))


def test_loaded_weights_give_the_features_of_a_plain_transformer(state, tmp_path):
    save_file(state, path := str(tmp_path / "model.safetensors"))
    model = trunk(CONFIG)
    for name, array in read_dinov2(model, path).items():
        named_weights(model)[name].assign(array)
    images = np.random.default_rng(1).normal(size=(2, 28, 42, 3)).astype(np.float32)
    found = np.array(model(images))
    np.testing.assert_allclose(found[:, 1], as_in_the_paper(state, images[1]), atol=1e-4)
    with pytest.raises(UserError, match=r"encoder\.layer\.2\..* is missing.*blocks"):
        read_dinov2(trunk(DINOv2(width=WIDTH, blocks=[3])), path)


def test_positions_are_resized_as_pytorch_resizes():
    """The expected values are from torch.nn.functional.interpolate, with mode="bicubic"."""
    shrunk, grown = cubic_weights(3, 5) @ [0, 1, 4, 9, 16], cubic_weights(5, 3) @ [0, 1, 4]
    np.testing.assert_allclose(shrunk, [0.1481, 4, 14.0741], atol=1e-4)
    np.testing.assert_allclose(grown, [-0.096, 0.172, 1, 2.908, 4.288], atol=1e-4)


def test_the_pyramid_has_the_strides_of_any_backbone_and_rates_fall_towards_the_input():
    backbone = build_dinov2(CONFIG, NormActivation())
    features = backbone(np.zeros((1, 64, 96, 3), np.float32))
    sizes = {level: tuple(x.shape[1:3]) for level, x in features.items()}
    assert sizes == {"2": (16, 24), "3": (8, 12), "4": (4, 6), "5": (2, 3)}
    groups = DINOv2(blocks=[2], rate_multiplier=0.1, layer_decay=0.5).parameter_groups()
    rates = {
        name.removeprefix("trunk/").split("/")[0]: Treatment.of(
            f"backbone/{name}", groups
        ).rate_multiplier
        for name in named_weights(backbone)
    }
    expected = {"patches": 0.025, "block1": 0.05, "block2": 0.1, "norm": 0.1, "pyramid_up": 1}
    assert {name: rates[name] for name in expected} == expected
