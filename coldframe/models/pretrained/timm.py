"""ImageNet weights for ResNets, in timm's layout, from Hugging Face or a `.safetensors` file."""

import logging
import os
import re
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from coldframe import files
from coldframe.configs.models import Backbone, ResNet
from coldframe.console import log
from coldframe.errors import ConfigError, UserError
from coldframe.models.weights import named_weights

IMAGENET = {18: "timm/resnet18.a1_in1k", 50: "timm/resnet50.a1_in1k"}
HUB_PREFIX = "hf://"
HUB_FILE = "model.safetensors"
TIMM_WEIGHTS = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


class Pin(NamedTuple):
    """The commit of a hub model, and the SHA-256 of its `HUB_FILE` there."""

    revision: str
    sha256: str


PINS = {
    IMAGENET[18]: Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    IMAGENET[50]: Pin(
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}


def is_pretrained(source: str) -> bool:
    """Whether `source` is "imagenet", a hub name or a `.safetensors` file, not a checkpoint.

    A name such as "runs/first" reads as a path, so owners other than timm need "hf://".
    """
    if source == "imagenet" or source.startswith(HUB_PREFIX) or source.endswith(".safetensors"):
        return True
    return bool(re.fullmatch(r"timm/[\w.-]+(@[\w.-]+)?", source)) and not os.path.exists(source)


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
    resnet = _resnet(backbone_config, source)
    if resnet.convention != "timm":
        raise ConfigError(
            f'The weights "{source}" need timm\'s padding and shortcuts. '
            "Set backbone.resnet.convention to timm."
        )
    stored = _read(locate(source, resnet.model_id))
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
    """The path of the weights, which are downloaded if they are not on this machine yet.

    A hub name is OWNER/NAME[@REVISION][/FILE]. Without a revision it takes its pin, or else main.
    """
    if source.endswith(".safetensors") and not source.startswith(HUB_PREFIX):
        return source
    model = IMAGENET[model_id] if source == "imagenet" else source.removeprefix(HUB_PREFIX)
    name = HUB_FILE
    if model.endswith(".safetensors"):
        *parts, name = model.split("/", 2)
        model = "/".join(parts)
    repository, _, revision = model.partition("@")
    if not revision and name == HUB_FILE and repository in PINS:
        return _pinned(repository, PINS[repository])
    path = _from_hub(repository, name, revision or "main")
    if not revision:
        # The cache keeps a file as snapshots/COMMIT/FILE.
        commit = Path(path).parents[name.count("/")].name
        fixed = f"{HUB_PREFIX}{repository}@{commit}/{name}"
        log.info(f"{source} may change on the hub. These very weights are {fixed}")
    return path


def _pinned(repository: str, pin: Pin) -> str:
    path = _from_hub(repository, HUB_FILE, pin.revision)
    if (found := files.sha256(path)) != pin.sha256:
        raise UserError(
            f"{os.path.realpath(path)}: is not the published {HUB_FILE} of {repository}: its "
            f"SHA-256 is {found}, not {pin.sha256}. Delete it, and it is downloaded again. If it "
            "still differs, check the mirror or proxy that serves it (HF_ENDPOINT)."
        )
    return path


def _from_hub(repository: str, name: str, revision: str) -> str:
    import huggingface_hub
    from huggingface_hub import errors

    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # It logs each retry, and advertises accounts.
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return cached
        return huggingface_hub.hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
        wrong_name = errors.RepositoryNotFoundError, errors.HFValidationError
        if isinstance(error, wrong_name):
            problem = "Hugging Face has no public model of this name. Check the spelling"
        elif isinstance(error, errors.RevisionNotFoundError):
            problem = f"the model has no revision {revision}. Name another after the @"
        elif isinstance(error, errors.EntryNotFoundError) and not isinstance(
            error, errors.LocalEntryNotFoundError
        ):
            problem = f"the model has no file {name}. Choose another model"
        else:
            problem = (
                f"cannot be downloaded ({type(error).__name__}). Check the network, or fetch "
                f"https://huggingface.co/{repository}/resolve/{revision}/{name} on another machine "
                "and set init_checkpoint to that file"
            )
        raise UserError(
            f"{repository}: {problem}, or set init_checkpoint to null to train from scratch."
        ) from error
    finally:
        hub_log.setLevel(level)


def _read(path: str) -> dict[str, np.ndarray]:
    import safetensors.numpy

    try:
        with files.reading(path):
            return safetensors.numpy.load(files.read_bytes(path))
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{path}: is not a whole safetensors file ({error}). Delete it and fetch it again."
        ) from error
    except KeyError as error:
        raise UserError(f"{path}: holds {error} values. Save the weights as float32.") from error
