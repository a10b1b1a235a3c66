"""Reads DETR's weights in the layout of Hugging Face's transformers."""

import re
from typing import Any

import keras

from coldframe.configs.detection import ImageModelConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.models import Backbone
from coldframe.errors import ConfigError, UserError
from coldframe.models.pretrained import hub, timm
from coldframe.models.pretrained.loaders import StoredWeights
from coldframe.models.weights import named_weights
from coldframe.records.coco_classes import COCO_CLASSES, COCO_OUTPUTS
from coldframe.tasks.detr.config import DetrTaskConfig

_BACKBONE = "model.backbone.conv_encoder.model."
_STEPS = [
    (r"decoder/(encoder|decoder)(\d+)", r"model.\1.layers.\2"),
    ("decoder/projection", "model.input_projection"),
    ("decoder/norm", "model.decoder.layernorm"),
    ("decoder/queries", "model.query_position_embeddings.weight"),
    ("head/(classes|no_object)", "class_labels_classifier"),
    (r"head/box(\d)", r"bbox_predictor.layers.\1"),
    ("/self", "/self_attn"),
    ("/cross", "/encoder_attn"),
    ("/last", "/final"),
    ("_norm/", "_layer_norm/"),
    ("/(q|k|v)(uery|ey|alue)/", r"/\1_proj/"),
    ("/mix/", "/out_proj/"),
    ("/widen/", "/fc1/"),
    ("/narrow/", "/fc2/"),
    ("/(kernel|gamma)$", "/weight"),
    ("/beta$", "/bias"),
    ("/", "."),
]
"""From the name of one of our weights to theirs."""
_ROWS: dict[str, Any] = {"classes": slice(-1), "no_object": slice(-1, None), "box2": [1, 0, 3, 2]}
"""Their classes end with no object, and their boxes have x before y."""


def adapt_to_detr(source: str, config: TaskConfig) -> None:
    timm.adopt_convention(_backbone(source, config), source)


def read_detr(source: str, model: keras.Model, config: TaskConfig) -> StoredWeights:
    """Those of `model`'s weights that the file holds. Another task's model gets the ResNet's."""
    stored, settings = hub.read_safetensors(hub.locate(source)), _backbone(source, config)
    if "class_labels_classifier.bias" not in stored:
        raise UserError(f"{source}: does not hold DETR's weights as transformers saves them.")
    resnet = {k.removeprefix(_BACKBONE): v for k, v in stored.items() if k.startswith(_BACKBONE)}
    resnet = timm.renamed(model.get_layer("backbone"), settings, resnet, source)
    arrays = {f"backbone/{name}": value for name, value in resnet.items()}
    if not isinstance(config, DetrTaskConfig):
        return StoredWeights(arrays, modules=["backbone"])
    for name in named_weights(model):
        if (value := stored.get(_their_name(name))) is not None:
            value = value[_ROWS.get(name.split("/")[1], slice(None))]
            arrays[name] = value.reshape(len(value), -1).T if name.endswith("kernel") else value
    is_coco = len(arrays.get("head/classes/bias", ())) == COCO_OUTPUTS
    outputs = [COCO_CLASSES.get(id) for id in range(COCO_OUTPUTS)] if is_coco else None
    return StoredWeights(arrays, outputs=outputs)


def _backbone(source: str, config: TaskConfig) -> Backbone:
    if not isinstance(config.model, ImageModelConfig):
        raise ConfigError(f'task.init_checkpoint is "{source}", but the model has no backbone.')
    return config.model.backbone


def _their_name(name: str) -> str:
    for pattern, replacement in _STEPS:
        name = re.sub(pattern, replacement, name)
    return name
