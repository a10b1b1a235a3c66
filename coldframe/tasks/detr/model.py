"""DETR's network: a backbone, a transformer, and a head that reads each query."""

from typing import Any

import keras
import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.errors import ConfigError
from coldframe.models import layers
from coldframe.ops.tuning import devices
from coldframe.tasks.detr.config import DetrModel
from coldframe.tasks.detr.transformer import EncoderDecoder


class Detr(keras.Model):
    """Takes normalised [B, H, W, 3] canvases, and the [B, 2] height and width of their images.

    For each of L decoder layers it gives [B, L, Q, C + 1] "logits", the last for no object, and
    [B, L, Q, 4] "boxes": centre y, x and height, width, as shares of the image.
    """

    def __init__(self, config: DetrModel, num_classes: int) -> None:
        super().__init__(name="detr", autocast=False)
        self._level, width = str(config.level), config.transformer.width
        self._trims = bool(config.short_side) and config.backbone.size_multiple == 1
        backbone = config.backbone.build(config.norm_activation)
        self.backbone = layers.up_to_level(backbone, config.level, config.level)
        channels = layers.channels_of(self.backbone(layers.feature_input(3, "images", config.size)))
        if self._level not in channels:
            levels = ", ".join(channels)
            raise ConfigError(f"task.model.level is {config.level}; the backbone has {levels}.")
        self.decoder = EncoderDecoder(
            config.transformer, channels[self._level], settled(config.num_queries), name="decoder"
        )
        self.head = build_head(width, num_classes)
        self._shape = config.transformer.num_decoder_layers, settled(config.num_queries)
        self._sizes = {"logits": num_classes + 1, "boxes": 4}
        self.built = True

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> dict[str, Any]:
        if training or not self._trims or devices.is_compiled():
            return self._read(*inputs, training)
        if inputs[0].shape[0] == 1:
            return self._alone(*inputs)
        kinds = {k: tf.TensorSpec([1, *self._shape, n]) for k, n in self._sizes.items()}
        rows = tuple(values[:, None] for values in inputs)
        found = tf.map_fn(lambda row: self._alone(*row), rows, fn_output_signature=kinds)
        return {name: values[:, 0] for name, values in found.items()}

    def _alone(self, canvas: tf.Tensor, extent: tf.Tensor) -> dict[str, tf.Tensor]:
        """Padding would be half of the work, and convolutions see it beside the image's edges."""
        height, width = tf.unstack(tf.cast(extent[0], tf.int32))
        return self._read(canvas[:, :height, :width], extent, training=False)

    def _read(self, images: tf.Tensor, extents: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        features = self.backbone(images, training=training)[self._level]
        cells, pixels = (tf.cast(tf.shape(x)[1:3], tf.float32) for x in (features, images))
        filled = tf.math.ceil(extents * cells / pixels - 1e-4)
        queries = tf.stack(self.decoder(features, filled, training=training), axis=1)
        found = self.head(tf.reshape(queries, [-1, queries.shape[3]]))
        return {
            name: tf.reshape(values, [-1, *self._shape, self._sizes[name]])
            for name, values in found.items()
        }


def build_head(width: int, num_classes: int) -> keras.Model:
    """No object has a layer of its own, so that classes carry over between runs by name."""
    queries = x = keras.Input((width,), dtype=keras.config.dtype_policy().compute_dtype)
    counts = {"classes": num_classes, "no_object": 1}
    logits = [keras.layers.Dense(n, name=name, dtype="float32")(x) for name, n in counts.items()]
    for number in range(2):
        x = keras.layers.Dense(width, "relu", name=f"box{number}")(x)
    # In 16 bits, a side could be several pixels off.
    boxes = keras.layers.Dense(4, "sigmoid", name="box2", dtype="float32")(x)
    joined = keras.layers.Concatenate(name="logits", dtype="float32")(logits)
    return keras.Model(queries, {"logits": joined, "boxes": boxes}, name="head")
