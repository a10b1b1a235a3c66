"""YOLO: a backbone, a neck, and one output convolution for each level."""

import math
from collections.abc import Mapping

import keras
import numpy as np

from coldframe.models import layers
from coldframe.models.backbones.darknet import small_uniform
from coldframe.tasks.yolo.config import YoloModel


def build_yolo(config: YoloModel, num_classes: int) -> keras.Model:
    """From images [B, H, W, 3] to logits by level, [B, h, w, A * (5 + classes)].

    Each anchor has x, y, width, height, objectness and the classes. The parts of the model are
    "backbone", "decoder" and "head".
    """
    norm, first, last = config.norm_activation, config.levels[0], config.levels[-1]
    images = layers.feature_input(3, "images", config.size)
    features = layers.up_to_level(config.backbone.build(norm), last)(images)
    pyramid = config.decoder.build(layers.channels_of(features), first, last, norm)(features)
    head = _build_head(config, layers.channels_of(pyramid), num_classes)
    return keras.Model(images, head(pyramid), name="yolo")


def _build_head(config: YoloModel, channels: Mapping[str, int], num_classes: int) -> keras.Model:
    anchors = 1 if config.is_anchor_free else config.anchor_boxes.anchors_per_scale
    inputs, outputs = layers.level_inputs(channels), {}
    for level, x in inputs.items():
        name = f"level{level}_output"
        conv = layers.conv(anchors * (5 + num_classes), 1, name, kernel_initializer=small_uniform())
        outputs[level] = conv(x)
        if config.head.smart_bias:
            conv.bias.assign(np.tile(_priors(2 ** int(level), num_classes), anchors))
    return keras.Model(inputs, outputs, name="head")


def _priors(stride: int, num_classes: int) -> list[float]:
    """Logits that expect eight objects in 640 x 640 pixels, and no class above another."""
    objectness = math.log(8 / (640 / stride) ** 2)
    return [0.0, 0.0, 0.0, 0.0, objectness, *[math.log(0.6 / (num_classes - 0.99))] * num_classes]
