"""The detector's network, and the cells that its outputs stand for."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.configs.models import NormActivation
from coldframe.models import layers
from coldframe.models.retinanet import INITIAL_SCORE
from coldframe.tasks.detector.config import DetectorHead, DetectorModel

FIRST_FALLOFF = 0.4
"""Each further stride starts this much less likely in logits, so that first boxes span about four
strides. Then every level begins with the objects of its own size."""
Levels = dict[str, keras.KerasTensor]


class Cells(NamedTuple):
    """All N cells, level by level and row by row."""

    centres: np.ndarray
    """[N, 2] y, x in pixels."""
    strides: np.ndarray
    """[N, 1]."""

    @classmethod
    def of(cls, size: tuple[int, int], strides: list[int]) -> "Cells":
        grids = [np.indices(np.array(size) // s).reshape(2, -1).T for s in strides]
        steps = np.repeat(strides, list(map(len, grids)))[:, None].astype(np.float32)
        return cls((np.concatenate(grids).astype(np.float32) + 0.5) * steps, steps)


def build_detector(config: DetectorModel, num_classes: int) -> keras.Model:
    """From normalised images to the outputs of `build_head`, through "backbone" and "decoder"."""
    images, _, pyramid = build_pyramid(config, settled(config.min_level))
    head = build_head(config.head, layers.channels_of(pyramid), config.norm_activation, num_classes)
    return keras.Model(images, head(pyramid), name="detector")


def build_pyramid(config: DetectorModel, finest: int) -> tuple[keras.KerasTensor, Levels, Levels]:
    """The input, the backbone's features from the level `finest`, and the neck's."""
    norm, images = config.norm_activation, layers.feature_input(3, "images", config.size)
    levels = settled(config.min_level), config.max_level
    features = layers.up_to_level(config.backbone.build(norm), config.max_level, finest)(images)
    own = {level: x for level, x in features.items() if int(level) >= levels[0]} or features
    return images, features, config.decoder.build(layers.channels_of(own), *levels, norm)(own)


def build_head(
    config: DetectorHead,
    channels: Mapping[str, int],
    norm: NormActivation,
    num_classes: int,
    more: Callable[[list[Levels]], dict[str, Any]] = lambda towers: {},
    other_inputs: Levels | None = None,
) -> keras.Model:
    """To logits by level: "classes" [B, h, w, C], and "sides" [B, h, w, 4 * distances].

    `more` adds outputs, given the features of the shared, the class and the box tower. The head
    also takes any `other_inputs` that it uses.
    """

    def tower(features: Mapping[str, keras.KerasTensor], name: str, depth: int) -> dict:
        """Levels share the convolutions but not the normalisation: their statistics differ."""
        features = dict(features)
        for index in range(depth):
            conv = layers.conv(config.num_filters, 3, f"{name}{index}_conv", use_bias=False)
            for level, x in features.items():
                label = f"{name}{index}_level{level}"
                x = layers.batch_norm(norm, f"{label}_norm")(conv(x))
                features[level] = layers.activation(norm, f"{label}_activation")(x)
        return features

    inputs = layers.level_inputs(channels)
    shared, outputs = tower(inputs, "shared", config.num_shared_convs), {}
    towers = [shared]
    biases = {
        "classes": [math.log(INITIAL_SCORE / (1 - INITIAL_SCORE))] * num_classes,
        "sides": [-FIRST_FALLOFF * abs(distance - 1) for distance in config.distances] * 4,
    }
    for name, bias in biases.items():
        start = keras.initializers.RandomNormal(stddev=0.01)
        first = keras.initializers.Constant(bias)
        output = layers.conv(
            len(bias), 1, f"{name}_output", kernel_initializer=start, bias_initializer=first
        )
        towers.append(tower(shared, name, config.num_convs))
        outputs[name] = {level: output(x) for level, x in towers[-1].items()}
    return keras.Model(inputs | (other_inputs or {}), outputs | more(towers), name="head")


def by_cell(levels: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Outputs by level as float32 [B, N, channels], in the order of `Cells`."""
    maps = [levels[level] for level in sorted(levels, key=int)]
    rows = [tf.reshape(x, [-1, x.shape[1] * x.shape[2], x.shape[3]]) for x in maps]
    return tf.cast(tf.concat(rows, axis=1), tf.float32)


def decode(sides: tf.Tensor, centres: tf.Tensor, strides: tf.Tensor, distances: range) -> tf.Tensor:
    """[B, K, 4] pixel boxes of K cells: each side lies at the mean of its distribution."""
    shares = tf.nn.softmax(tf.reshape(sides, [-1, len(distances)]))
    means = shares @ tf.constant(list(distances), tf.float32)[:, None]
    reach = tf.reshape(means, [-1, sides.shape[1], 4]) * strides
    return tf.concat([centres - reach[..., :2], centres + reach[..., 2:]], axis=-1)
