"""DETR's encoder and decoder (Carion et al. 2020). Each part adds to its input, then normalises.

Positions join the queries and the keys of every attention, and never the values.
"""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.tasks.detr.config import USUAL_QUERIES, Transformer

EPSILON, LONGEST_WAVE = 1e-5, 10000
UNSEEN = -3e4
"""Added to the logits of padding. It is within float16's range."""


def sine_positions(filled: tf.Tensor, grid: tf.Tensor, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, h * w, width] codes, and [B, h * w] marks of the cells that hold pixels.

    Images fill [B, 2] rows and columns of a `grid` of h by w. Each of their sides is one turn.
    """
    channels = np.arange(width // 2)
    rates = np.float32(2 * math.pi / LONGEST_WAVE ** (4 * (channels // 2) / width))
    phases = np.float32(channels % 2 * math.pi / 2)  # Sines and cosines by turns.
    cells, columns = tf.range(grid[0] * grid[1]), grid[1]
    places = tf.stack([cells // columns, cells - cells // columns * columns], axis=1) + 1
    shares = places / filled[:, None]
    codes = tf.sin(shares[..., None] * rates + phases)
    is_inside = tf.reduce_max(shares, axis=2) < 1 + 1e-4
    return tf.reshape(codes, [tf.shape(filled)[0], -1, width]), is_inside


class EncoderDecoder(keras.Layer):
    """From a map and how much of it is filled, to each decoder layer's [B, Q, width] queries."""

    def __init__(self, config: Transformer, channels: int, queries: int, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self._width, start = config.width, keras.initializers.RandomNormal(stddev=1.0)
        self.projection = _dense(channels, config.width, "projection")
        self.encoder = [
            _Layer(config, ["self"], name=f"encoder{n}") for n in range(config.num_encoder_layers)
        ]
        self.decoder = [
            _Layer(config, ["self", "cross"], name=f"decoder{n}")
            for n in range(config.num_decoder_layers)
        ]
        self.norm = _norm(config.width, "norm")
        # Apart, so that the usual ones keep their weights when there are more.
        counts = {"queries": min(queries, USUAL_QUERIES), "more_queries": queries - USUAL_QUERIES}
        self.queries = [
            self.add_weight((count, config.width), start, name=name)
            for name, count in counts.items()
            if count > 0
        ]
        self.built = True

    def call(self, features: tf.Tensor, filled: tf.Tensor, training: bool = False) -> list[Any]:
        batch, dtype = features.shape[0] or tf.shape(features)[0], self.compute_dtype
        grid = tf.cast(tf.shape(features)[1:3], tf.float32)
        codes, is_inside = sine_positions(filled, grid, self._width)
        codes, bias = tf.cast(codes, dtype), UNSEEN * tf.cast(~is_inside, dtype)[:, None, None]
        tokens = tf.reshape(self.projection(features), [batch, -1, self._width])
        for layer in self.encoder:
            tokens = layer(tokens, codes, bias, training=training)
        places = tf.concat([tf.cast(part, dtype) for part in self.queries], axis=0)
        x, results = tf.zeros([batch, *places.shape], dtype), []
        memory = tokens + codes, tokens, bias
        for layer in self.decoder:
            x = layer(x, places, None, memory, training=training)
            results.append(self.norm(x))
        return results


class _Layer(keras.Layer):
    def __init__(self, config: Transformer, attentions: list[str], **options: Any) -> None:
        super().__init__(**options)
        self.attentions = [_Attention(config, name=name) for name in attentions]
        self.norms = [_norm(config.width, f"{name}_norm") for name in (*attentions, "last")]
        self.widen = _dense(config.width, config.hidden_width, "widen")
        self.narrow = _dense(config.hidden_width, config.width, "narrow")
        self.dropout = keras.layers.Dropout(config.dropout_rate, name="dropout")
        self.built = True

    def call(
        self, x: tf.Tensor, places: tf.Tensor, bias: Any, memory: Any = None, training: bool = False
    ) -> tf.Tensor:
        """`memory` is the keys, values and bias of the image, for a decoder's layer."""
        sources = [(x + places, x, bias), memory]
        for attend, norm, source in zip(self.attentions, self.norms, sources, strict=False):
            found = attend(x + places, *source, training=training)
            x = norm(x + self.dropout(found, training=training))
        wide = self.dropout(tf.nn.relu(self.widen(x)), training=training)
        return self.norms[-1](x + self.dropout(self.narrow(wide), training=training))


class _Attention(keras.Layer):
    def __init__(self, config: Transformer, **options: Any) -> None:
        super().__init__(**options)
        self._heads, width = config.num_heads, config.width
        self.projections = [_dense(width, width, name) for name in ("query", "key", "value")]
        self.mix = _dense(width, width, "mix")
        self.dropout = keras.layers.Dropout(config.dropout_rate, name="dropout")
        self.built = True

    def call(
        self, query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, bias: Any, training: bool = False
    ) -> tf.Tensor:
        batch, width = query.shape[0] or tf.shape(query)[0], query.shape[2]
        by_head = [batch, -1, self._heads, width // self._heads]
        query, key, value = (
            tf.transpose(tf.reshape(project(x), by_head), [0, 2, 1, 3])
            for project, x in zip(self.projections, (query, key, value), strict=True)
        )
        logits = tf.matmul(query * by_head[3] ** -0.5, key, transpose_b=True)
        shares = tf.nn.softmax(logits if bias is None else logits + bias)
        found = self.dropout(shares, training=training) @ value
        return self.mix(tf.reshape(tf.transpose(found, [0, 2, 1, 3]), [batch, -1, width]))


def _dense(inputs: int, units: int, name: str) -> keras.Layer:
    layer = keras.layers.Dense(units, name=name)
    layer.build((None, inputs))
    return layer


def _norm(width: int, name: str) -> keras.Layer:
    layer = keras.layers.LayerNormalization(epsilon=EPSILON, name=name)
    layer.build((None, None, width))
    return layer
