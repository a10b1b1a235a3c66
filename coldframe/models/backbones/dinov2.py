"""DINOv2's vision transformer (Oquab et al. 2023), under a pyramid of levels 2 to 5."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.models import DINOv2, NormActivation
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.models.backbones.pyramid import STRIDE, pyramid

PATCH, HEAD_WIDTH, EPSILON = 14, 64, 1e-6
GRID = 37
"""Patches along a side of the images for which the positions were learnt."""


def build_dinov2(config: DINOv2, norm: NormActivation) -> keras.Model:
    """Its part "trunk" holds all that is pretrained."""
    images = layers.feature_input(3, "images")
    given = layers.feature_input(3, "images")
    maps = transformer(_Shrink(name="shrink")(given), config)
    trunk = keras.Model(given, keras.layers.Concatenate(name="join")(maps), name="trunk")
    levels = pyramid(images, trunk(images), config.pyramid, norm)
    return keras.Model(images, levels, name="backbone")


def build_pooled_dinov2(config: DINOv2) -> keras.Model:
    """Without the pyramid: one vector for each image, which is all that a cache need hold."""
    images, given = layers.feature_input(3, "images"), layers.feature_input(3, "images")
    vectors = transformer(_Shrink(name="shrink")(given), config, is_pooled=True)
    trunk = keras.Model(given, keras.layers.Concatenate(name="join")(vectors), name="trunk")
    return keras.Model(images, trunk(images), name="backbone")


def transformer(
    images: keras.KerasTensor, config: DINOv2, *, is_pooled: bool = False
) -> list[keras.KerasTensor]:
    """The [B, H / 14, W / 14, width] map after each of `config.blocks`, normalised.

    Pooled, each is [B, 2 * width]: the class token, and the mean of the map.
    """
    start = keras.initializers.TruncatedNormal(stddev=0.02)
    patches = _Patches(config.width, PATCH, PATCH, kernel_initializer=start, name="patches")(images)
    x, maps = _Tokens(name="tokens")(patches), []
    last_norm = keras.layers.LayerNormalization(epsilon=EPSILON, name="norm")
    for number in range(1, max(config.blocks) + 1):
        x = _Block(name=f"block{number}")(x)
        if number in config.blocks and is_pooled:
            maps.append(_Pooled(name=f"pooled{number}")(last_norm(x)))
        elif number in config.blocks:
            maps.append(_Map(name=f"map{number}")(last_norm(x), patches))
    return maps


def cubic_weights(size: int, source: int) -> np.ndarray:
    """[size, source]: PyTorch's bicubic resizing of one axis. TensorFlow's has another kernel."""
    places = (np.arange(size) + 0.5) * source / size - 0.5
    taps = np.floor(places)[:, None] + np.arange(-1, 3)
    distance, a = np.abs(places[:, None] - taps), -0.75
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    chosen = np.eye(source)[taps.clip(0, source - 1).astype(int)]
    return np.einsum("ot,ots->os", np.where(distance <= 1, near, far), chosen).astype(np.float32)


class _Shrink(keras.Layer):
    """Makes a patch cover 16 pixels of the input, so that strides are powers of two."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        size = self.compute_output_shape(tuple(images.shape))[1:3]
        return tf.cast(tf.image.resize(images, size), images.dtype)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        if any(side and side % (2 * STRIDE) for side in shape[1:3]):
            raise ConfigError(f"task.model.input_size must be in multiples of {2 * STRIDE}.")
        return shape[0], *(side and side // STRIDE * PATCH for side in shape[1:3]), shape[3]


class _Patches(keras.layers.Conv2D):
    """As a matrix product: oneDNN takes seconds for a convolution with so large a kernel."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        height, width = (side // PATCH for side in images.shape[1:3])
        pixels = tf.transpose(tf.reshape(images, [-1, PATCH, width, 3 * PATCH]), [0, 2, 1, 3])
        kernel = tf.reshape(self.kernel, [-1, self.filters])
        rows = tf.reshape(pixels, [-1, 3 * PATCH**2]) @ kernel + self.bias
        return tf.reshape(rows, [-1, height, width, self.filters])


class _Tokens(keras.Layer):
    """From a map of patches to the class token and the patches in rows, each with its position."""

    def build(self, shape: tuple[Any, ...]) -> None:
        start = keras.initializers.TruncatedNormal(stddev=0.02)
        self.first = self.add_weight((shape[3],), start, name="class_token")
        self.positions = self.add_weight((1 + GRID**2, shape[3]), start, name="positions")

    def call(self, patches: tf.Tensor) -> tf.Tensor:
        _, height, width, channels = patches.shape
        down, across = (tf.cast(cubic_weights(n, GRID), patches.dtype) for n in (height, width))
        positions = tf.reshape(self.positions[1:], [GRID, GRID, channels])
        for weights in (across, down):  # Each resizes the second axis, and makes it the first.
            rows = weights @ tf.reshape(tf.transpose(positions, [1, 0, 2]), [GRID, -1])
            positions = tf.reshape(rows, [weights.shape[0], -1, channels])
        tokens = tf.reshape(patches + positions, [-1, height * width, channels])
        first = tf.zeros_like(tokens[:, :1]) + self.first + self.positions[0]
        return tf.concat([first, tokens], axis=1)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape[0], None, shape[3]


class _Block(keras.Layer):
    def build(self, shape: tuple[Any, ...]) -> None:
        width, dense, norm = shape[2], keras.layers.Dense, keras.layers.LayerNormalization
        self.norms = [norm(epsilon=EPSILON, name=f"norm{n}") for n in (1, 2)]
        self.scales = [self.add_weight((width,), "ones", name=f"scale{n}") for n in (1, 2)]
        self.projections = [dense(width, name=name) for name in ("query", "key", "value")]
        self.mix, self.widen = dense(width, name="mix"), dense(4 * width, name="widen")
        self.narrow = dense(width, name="narrow")
        for layer in (*self.norms, *self.projections, self.mix, self.widen):
            layer.build((None, width))
        self.narrow.build((None, 4 * width))

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        # As rows, every dense layer is one plain matrix product.
        _, count, width = tokens.shape
        x = tf.reshape(tokens, [-1, width])
        x += self.scales[0] * self.mix(self._attend(self.norms[0](x), count))
        wide = self.widen(self.norms[1](x))
        # GELU, spelt as TFLite and ONNX know it.
        wide = 0.5 * wide * (1 + tf.math.erf(wide * math.sqrt(0.5)))
        return tf.reshape(x + self.scales[1] * self.narrow(wide), [-1, count, width])

    def _attend(self, rows: tf.Tensor, count: int) -> tf.Tensor:
        by_head = [-1, count, rows.shape[1] // HEAD_WIDTH, HEAD_WIDTH]
        query, key, value = (
            tf.transpose(tf.reshape(project(rows), by_head), [0, 2, 1, 3])
            for project in self.projections
        )
        shares = tf.nn.softmax(tf.matmul(query * HEAD_WIDTH**-0.5, key, transpose_b=True))
        return tf.reshape(tf.transpose(shares @ value, [0, 2, 1, 3]), [-1, rows.shape[1]])

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape


class _Pooled(keras.Layer):
    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.concat([tokens[:, 0], tf.reduce_mean(tokens[:, 1:], axis=1)], axis=1)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape[0], 2 * shape[2]


class _Map(keras.Layer):
    """Drops the class token, and gives the others the shape of `patches`."""

    def call(self, tokens: tf.Tensor, patches: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tokens[:, 1:], [-1, *patches.shape[1:]])

    def compute_output_shape(self, tokens_shape: Any, patches_shape: Any) -> Any:
        return patches_shape
