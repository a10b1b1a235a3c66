"""The fully connected network that embeds a 2D pose."""

import functools
from typing import Any

import keras
import tensorflow as tf

from coldframe.models.batch_norm import BatchNorm
from coldframe.tasks.pose.config import PoseModel

MIN_STDDEV = 1e-4


class PoseEmbedder(keras.Model):
    """[..., K, 3] poses to a float32 [..., D] `mean` and, if Gaussian, `stddev`.

    The scalars `match_scale` and `match_offset` turn a distance into a match probability.
    """

    def __init__(self, config: PoseModel, num_keypoints: int) -> None:
        super().__init__(name="pose_embedder", autocast=False)
        self._width = 3 * num_keypoints
        self.backbone = _backbone(config, self._width)
        self.head = _Head(config, name="head", dtype="float32")
        self.head.build((None, config.num_units))
        self.built = True

    def call(self, poses: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        features = self.backbone(tf.reshape(poses, [-1, self._width]), training=training)
        outputs = self.head(features)
        for name in outputs.keys() & {"mean", "stddev"}:
            shape = tf.concat([tf.shape(poses)[:-2], outputs[name].shape[-1:]], axis=0)
            outputs[name] = tf.reshape(outputs[name], shape)
        return dict(outputs)


class _Head(keras.Layer):
    def __init__(self, config: PoseModel, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._unit_length = config.unit_length
        dense = functools.partial(keras.layers.Dense, config.embedding_size, dtype="float32")
        self.mean, self.stddev = dense(name="mean"), None
        if config.embedding_type == "gaussian":
            # Narrow at first, so that sampling noise does not drown the means.
            narrow = keras.initializers.Constant(-3.0)
            self.stddev = dense(kernel_initializer="zeros", bias_initializer=narrow, name="stddev")

    def build(self, shape: Any) -> None:
        for layer in filter(None, (self.mean, self.stddev)):
            layer.build(shape)
        self.log_scale = self.add_weight(shape=(), initializer="zeros", name="log_match_scale")
        self.offset = self.add_weight(shape=(), initializer="zeros", name="match_offset")

    def call(self, features: tf.Tensor) -> dict[str, tf.Tensor]:
        mean = self.mean(features)
        outputs = {
            "mean": tf.math.l2_normalize(mean, axis=-1) if self._unit_length else mean,
            "match_scale": tf.exp(self.log_scale),
            "match_offset": tf.identity(self.offset),
        }
        if self.stddev is not None:
            outputs["stddev"] = tf.nn.elu(self.stddev(features)) + (1 + MIN_STDDEV)
        return outputs


def _backbone(config: PoseModel, width: int) -> keras.Model:
    def layer(features: Any, name: str) -> Any:
        units, is_normed = config.num_units, config.use_batch_norm
        features = keras.layers.Dense(units, use_bias=not is_normed, name=name)(features)
        if is_normed:
            norm = BatchNorm(momentum=0.99, synchronized=True, name=f"{name}_norm")
            features = norm(keras.ops.reshape(features, (-1, 1, 1, units)))
            features = keras.ops.reshape(features, (-1, units))
        features = keras.ops.relu(features)
        if config.dropout_rate:
            features = keras.layers.Dropout(config.dropout_rate, name=f"{name}_dropout")(features)
        return features

    poses = keras.Input((width,))
    features = layer(poses, "stem")
    for block in range(config.num_blocks):
        branch = features
        for index in range(config.layers_per_block):
            branch = layer(branch, f"block{block}_layer{index}")
        features = keras.layers.Add(name=f"block{block}_sum")([features, branch])
    return keras.Model(poses, features, name="backbone")
