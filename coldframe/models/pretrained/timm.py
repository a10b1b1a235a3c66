"""ImageNet weights for ResNets, in timm's layout, from Hugging Face or a `.safetensors` file."""

import os
import re

import keras
import numpy as np

from coldframe.configs.models import Backbone, ResNet
from coldframe.errors import ConfigError, UserError
from coldframe.models.pretrained import hub
from coldframe.models.pretrained.hub import HUB_FILE as HUB_FILE, HUB_PREFIX, IMAGENET
from coldframe.models.weights import named_weights

TIMM_WEIGHTS = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def is_pretrained(source: str) -> bool:
    """Whether `source` is "imagenet", a hub name or a `.safetensors` file, not a checkpoint.

    A name such as "runs/first" reads as a path, so all but timm's and DINOv2 need "hf://".
    """
    if source == "imagenet" or source.startswith(HUB_PREFIX) or source.endswith(".safetensors"):
        return True
    is_known = re.fullmatch(r"(timm/|facebook/dinov2-)[\w.-]+(@[\w.-]+)?", source)
    return bool(is_known) and not os.path.exists(source)


def adopt_convention(backbone_config: Backbone, source: str) -> None:
    """Makes a ResNet with no stated convention fit `source`. Call it before building."""
    resnet = _resnet(backbone_config, source)
    if resnet.convention is None:
        resnet.convention = "timm"


def load_pretrained(backbone_model: keras.Model, backbone_config: Backbone, source: str) -> None:
    """Sets every weight of the backbone, or none if `source` does not fit it."""
    weights = named_weights(backbone_model)
    for name, value in read_pretrained(backbone_model, backbone_config, source).items():
        weights[name].assign(value)


def read_pretrained(
    backbone_model: keras.Model, backbone_config: Backbone, source: str
) -> dict[str, np.ndarray]:
    resnet = _timm_resnet(backbone_config, source)
    stored = hub.read_safetensors(locate(source, resnet.model_id))
    return renamed(backbone_model, backbone_config, stored, source)


def _timm_resnet(backbone: Backbone, source: str) -> ResNet:
    resnet = _resnet(backbone, source)
    if resnet.convention != "timm":
        raise ConfigError(
            f'The weights "{source}" need timm\'s padding and shortcuts. '
            "Set backbone.resnet.convention to timm."
        )
    return resnet


def renamed(
    backbone_model: keras.Model, backbone: Backbone, stored: dict[str, np.ndarray], source: str
) -> dict[str, np.ndarray]:
    """From timm's names and layout to those of `named_weights`."""
    resnet = _timm_resnet(backbone, source)
    weights = {_timm_key(key): weight for key, weight in named_weights(backbone_model).items()}
    # Kernels are stored as [out, in, h, w].
    values = {k: v.transpose(2, 3, 1, 0) if v.ndim == 4 else v for k, v in stored.items()}
    stages = {key.partition(".")[0] for key in weights}
    # A deeper ResNet holds every key of a shallower one, so leftovers are a mismatch too.
    leftovers = [k for k in values if k.partition(".")[0] in stages and k not in weights]
    misfits = [k for k, w in weights.items() if k not in values or values[k].shape != w.shape]
    misfits += [key for key in leftovers if not key.endswith("num_batches_tracked")]
    if misfits:
        raise UserError(
            f"{source}: does not hold a plain ResNet-{resnet.model_id}: {len(misfits)} weights "
            f"differ, such as {misfits[0]}. Set backbone.resnet.model_id to the depth of these "
            "weights, or choose other weights."
        )
    return {name: values[_timm_key(name)] for name in named_weights(backbone_model)}


def _resnet(backbone: Backbone, source: str) -> ResNet:
    if backbone.type != "resnet":
        raise ConfigError(
            f'The weights "{source}" are for a ResNet, but the backbone is {backbone.type}. '
            "Set backbone.type to resnet, or set init_checkpoint to null to train from scratch."
        )
    resnet = backbone.get()
    if source == "imagenet" and resnet.model_id not in IMAGENET:
        raise ConfigError(
            f'"imagenet" has weights for ResNet-18 and ResNet-50, not ResNet-{resnet.model_id}. '
            "Choose one of those, name a timm model or a .safetensors file, or set "
            "init_checkpoint to null to train from scratch."
        )
    return resnet


def _timm_key(key: str) -> str:
    """For example, "level3_block0_step2_norm/gamma" is "layer2.0.bn2.weight"."""
    layer, weight = key.split("/")
    *place, kind = layer.split("_")
    module = "conv" if kind == "conv" else "bn"
    if place == ["stem"]:
        return f"{module}1.{TIMM_WEIGHTS[weight]}"
    level, block, step = place
    if step == "shortcut":
        module = "downsample.0" if kind == "conv" else "downsample.1"
    else:
        module += step.removeprefix("step")
    stage = int(level.removeprefix("level")) - 1
    return f"layer{stage}.{block.removeprefix('block')}.{module}.{TIMM_WEIGHTS[weight]}"


def locate(source: str, model_id: int) -> str:
    """The path of the weights, which are downloaded if they are not on this machine yet."""
    return hub.locate(IMAGENET[model_id] if source == "imagenet" else source)
