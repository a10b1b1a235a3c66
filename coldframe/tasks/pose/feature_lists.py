"""Many numeric features of many tf.Examples in a few tensors, whatever their lengths.

Parsing to fixed shapes would fail for a whole batch without telling which record was to blame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from coldframe.dataloaders.faults import attempt
from coldframe.dataloaders.streams import as_graph


class Lists(NamedTuple):
    """The features of one type in a batch of records."""

    values: tf.Tensor
    """Key by key, and within a key record by record."""
    lengths: tf.Tensor
    """[keys, B]; 0 where a record lacks the key."""

    @classmethod
    def parse(
        cls, serialized: tf.Tensor, int_keys: Sequence[str], float_keys: Sequence[str]
    ) -> tuple["Lists", "Lists"]:
        """Fails if any record is no tf.Example, or has a feature of another type."""
        keys = [*int_keys, *float_keys]
        # The raw op, since the wrapper adds nodes for every key.
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=serialized,
            names=[],
            sparse_keys=[],
            dense_keys=[],
            ragged_keys=keys,
            dense_defaults=[],
            num_sparse=0,
            sparse_types=[],
            ragged_value_types=[tf.int64] * len(int_keys) + [tf.float32] * len(float_keys),
            ragged_split_types=[tf.int64] * len(keys),
            dense_shapes=[],
        )
        splits = tf.stack(parsed.ragged_row_splits)
        lengths, at = splits[:, 1:] - splits[:, :-1], len(int_keys)
        ints = tf.concat([tf.zeros([0], tf.int64), *parsed.ragged_values[:at]], axis=0)
        floats = tf.concat([tf.zeros([0]), *parsed.ragged_values[at:]], axis=0)
        return cls(ints, lengths[:at]), cls(floats, lengths[at:])

    def fixed(self, first: int, count: int, length: int | tf.Tensor) -> tf.Tensor:
        """[count, B, length] values of consecutive keys. Past a list's end they mean nothing."""
        places = self._starts()[first:][:count, :, None] + tf.range(length, dtype=tf.int64)
        values = tf.concat([self.values, [0]], axis=0)
        if values.dtype.is_floating:
            values = tf.where(tf.math.is_finite(values), values, 0.0)
        return tf.gather(values, tf.minimum(places, tf.size(self.values, tf.int64)))

    def is_finite(self) -> tf.Tensor:
        """[keys, B]: whether all of a list is."""
        before = tf.cumsum(tf.concat([[0], tf.cast(~tf.math.is_finite(self.values), tf.int32)], 0))
        starts = self._starts()
        return tf.gather(before, starts) == tf.gather(before, starts + self.lengths)

    def _starts(self) -> tf.Tensor:
        starts = tf.cumsum(tf.reshape(self.lengths, [-1]), exclusive=True)
        return tf.reshape(starts, tf.shape(self.lengths))


def read_lists(
    serialized: tf.Tensor, int_keys: Sequence[str], float_keys: Sequence[str]
) -> tuple[Lists, Lists, tf.Tensor]:
    """`Lists.parse` that never fails, and [B] flags of the records that it could not read."""
    parse = as_graph(lambda records: Lists.parse(records, int_keys, float_keys))
    rows = tf.size(serialized)
    nothing = tuple(
        Lists(tf.zeros([0], dtype), tf.zeros([len(keys), rows], tf.int64))
        for dtype, keys in ((tf.int64, int_keys), (tf.float32, float_keys))
    )
    tried = as_graph(lambda records: (parse(records), False))
    lists, failed = attempt(tried, serialized, (nothing, True))

    def one_by_one() -> tuple[Lists, Lists, tf.Tensor]:
        numbered = tf.data.Dataset.from_tensor_slices((tf.range(rows), serialized))
        read = numbered.map(as_graph(lambda row, record: (row, parse(record[None]))))
        is_unread = read.ignore_errors().reduce(
            tf.ones_like(serialized, tf.bool),
            as_graph(lambda flags, item: flags & (tf.range(rows) != item[0])),
        )
        return *parse(tf.where(is_unread, "", serialized)), is_unread

    return tf.cond(failed, one_by_one, lambda: (*lists, tf.zeros_like(serialized, tf.bool)))
