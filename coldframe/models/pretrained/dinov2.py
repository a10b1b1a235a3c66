"""DINOv2's weights, in the layout of Hugging Face's transformers."""

import keras
import numpy as np

from coldframe.configs.models import DINOV2_WEIGHTS
from coldframe.errors import ConfigError, UserError
from coldframe.models.pretrained import hub
from coldframe.models.weights import named_weights

_LAYERS = {
    "patches": "embeddings.patch_embeddings.projection",
    "norm": "layernorm",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "mix": "attention.output.dense",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}
_WEIGHTS = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "scale1": "layer_scale1.lambda1",
    "scale2": "layer_scale2.lambda1",
    "tokens": "embeddings",
    "class_token": "cls_token",
    "positions": "position_embeddings",
}


def read_dinov2(trunk: keras.Model, source: str) -> dict[str, np.ndarray]:
    """An array for each of the transformer's `named_weights`."""
    if source == "imagenet":
        raise ConfigError(
            f'"imagenet" is for ResNets. For DINOv2, set init_checkpoint to {DINOV2_WEIGHTS}.'
        )
    stored, arrays = hub.read_safetensors(hub.locate(source)), {}
    for name, weight in named_weights(trunk).items():
        value = stored.get(key := _stored_key(name), np.zeros(0))
        if name.endswith("kernel") and value.ndim > 1:  # Stored as [out, in, ...].
            value = value.transpose(*range(2, value.ndim), 1, 0)
        elif name.startswith("tokens/"):
            value = value.squeeze()
        if value.shape != tuple(weight.shape):
            raise UserError(
                f"{source}: does not hold this DINOv2: {key} is missing or of another shape. Set "
                f"backbone.dinov2.width and blocks to fit these weights, or use {DINOV2_WEIGHTS}."
            )
        arrays[name] = value
    return arrays


def _stored_key(name: str) -> str:
    """For example, "block1/widen/kernel" is "encoder.layer.0.mlp.fc1.weight"."""
    parts = name.split("/")
    if parts[0].startswith("block"):
        parts[0] = f"encoder.layer.{int(parts[0].removeprefix('block')) - 1}"
    return ".".join((_LAYERS | _WEIGHTS).get(part, part) for part in parts)
