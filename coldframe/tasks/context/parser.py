"""The parser of the detector that takes a memory bank beside each image."""

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES, count
from coldframe.dataloaders.parser import Parsed
from coldframe.errors import ConfigError
from coldframe.ops.padding import pad_max_instances
from coldframe.tasks.context.config import ContextModel
from coldframe.tasks.retinanet.config import RetinaNetParserConfig
from coldframe.tasks.retinanet.parser import RetinaNetParser

BANK, BANK_SIZE, BANK_IDS = (
    "context_features",
    "valid_context_size",
    "context_features_image_id_list",
)


def pad_context(example: Example, max_num_context_features: int) -> Example:
    """The example with its bank, and the bank's ids, cut or padded to a fixed number of rows.

    Adds `valid_context_size`, the int32 number of real rows that are left.
    """
    limit, bank = max_num_context_features, example[BANK]
    rows = tf.minimum(tf.shape(bank)[0], limit)
    valid = tf.clip_by_value(tf.cast(example.get(BANK_SIZE, rows), tf.int32), 0, rows)
    padded = example | {BANK: pad_max_instances(bank, limit), BANK_SIZE: valid}
    if BANK_IDS in example:
        ids = tf.concat([example[BANK_IDS], tf.fill([limit], "")], axis=0)
        padded[BANK_IDS] = tf.ensure_shape(ids[:limit], [limit])
    return padded


class ContextParser(RetinaNetParser):
    """RetinaNet's labels, for inputs of `image`, `context_features` and `valid_context_size`.

    An example without a bank gets an empty one.
    """

    def __init__(
        self,
        model: ContextModel,
        config: RetinaNetParserConfig | None = None,
        *,
        is_training: bool = False,
        dtype: str = "bfloat16",
    ) -> None:
        super().__init__(model, config, is_training=is_training, dtype=dtype)
        if model.context.feature_length is None:
            raise ConfigError("model.context.feature_length is not set. Give the bank's columns.")
        self.feature_length = model.context.feature_length
        self._limit = model.context.max_num_context_features

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        image, labels = super().parse(example, seed)
        limit, length = self._limit, self.feature_length
        bank = example[BANK] if BANK in example else tf.zeros([0, length])
        padded = pad_context(example | {BANK: tf.ensure_shape(bank, [None, length])}, limit)
        cut = {"banks cut by max_num_context_features": count(tf.shape(bank)[0] > limit)}
        labels[NOTES] = labels.get(NOTES, {}) | cut
        return {"image": image, BANK: padded[BANK], BANK_SIZE: padded[BANK_SIZE]}, labels
