"""RetinaNet with attention over a memory bank, after that of Context R-CNN (Beery et al. 2020)."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from coldframe.models import layers
from coldframe.ops.tuning import devices
from coldframe.tasks.context.config import ContextAttention

MASKED = -1e9


def with_context(detector: keras.Model, config: ContextAttention) -> keras.Model:
    """The parts of a RetinaNet, with a layer named "context" between its neck and its head.

    The inputs are `image`, `context_features` [B, C, D] and `valid_context_size` [B].
    """
    backbone, neck, head = map(detector.get_layer, ("backbone", "decoder", "head"))
    bank_shape = (config.max_num_context_features, config.feature_length)
    image = layers.feature_input(3, "image", detector.input.shape[1:3])
    bank = keras.Input(bank_shape, dtype="float32", name="context_features")
    size = keras.Input((), dtype="int32", name="valid_context_size")
    attention = BankAttention(config.width, config.temperature, name="context")
    outputs = head(attention(neck(backbone(image)), bank, size))
    inputs = {tensor.name: tensor for tensor in (image, bank, size)}
    return keras.Model(inputs, outputs, name="context_retinanet")


class BankAttention(keras.Layer):
    """Adds to every position of a feature pyramid what it reads from the bank's real rows.

    Each row and position is normalised on its own. Batch statistics would let padding, and the
    banks of other cameras in the batch, change an image's result. The last projection starts at
    zero and has no bias, so a new layer and an empty bank both leave the features as they are.
    """

    def __init__(self, width: int, temperature: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.temperature = width, temperature
        self.query, self.key, self.value = (
            _UnitProjection(width, name=name) for name in ("query", "key", "value")
        )

    def build(self, pyramid_shape: Mapping[str, tuple], bank_shape: tuple) -> None:
        [channels] = {shape[-1] for shape in pyramid_shape.values()}
        self.query.build((None, None, channels))
        self.key.build(bank_shape)
        self.value.build(bank_shape)
        self.kernel = self.add_weight((self.width, channels), "zeros", name="kernel")

    def call(
        self, pyramid: Mapping[str, tf.Tensor], bank: tf.Tensor, size: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        is_real = devices.indices(bank.shape[1]) < devices.as_index(size)[:, None]
        # Chosen rather than multiplied away, since padding may hold anything, even NaN.
        bank = tf.where(is_real[..., None], bank, tf.zeros_like(bank))
        keys = self.key(bank)
        values = self.value(bank) * tf.cast(is_real, bank.dtype)[..., None]

        cells = [x.shape[1] * x.shape[2] for x in pyramid.values()]
        flat = [tf.reshape(x, [-1, x.shape[1] * x.shape[2], x.shape[3]]) for x in pyramid.values()]
        likeness = tf.matmul(self.query(tf.concat(flat, axis=1)), keys, transpose_b=True)
        logits = tf.cast(likeness, tf.float32) / self.temperature
        weights = tf.nn.softmax(tf.where(is_real[:, None], logits, MASKED))
        read = tf.matmul(tf.cast(weights, bank.dtype), keras.ops.matmul(values, self.kernel))
        return {
            level: x + tf.reshape(part, [-1, *x.shape[1:]])
            for (level, x), part in zip(pyramid.items(), tf.split(read, cells, 1), strict=True)
        }

    def compute_output_shape(self, pyramid_shape: Mapping[str, tuple]) -> Mapping[str, tuple]:
        return pyramid_shape


class _UnitProjection(keras.Layer):
    """A dense layer, normalisation, ReLU6, and scaling to length 1."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(width, name="dense")
        self.norm = keras.layers.LayerNormalization(epsilon=0.001, name="norm")

    def build(self, shape: tuple) -> None:
        self.dense.build(shape)
        self.norm.build(self.dense.compute_output_shape(shape))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = tf.nn.relu6(self.norm(self.dense(x)))
        return tf.cast(tf.math.l2_normalize(tf.cast(x, tf.float32), -1, epsilon=1e-6), x.dtype)
