"""Small look-up tables as constants, which travel with a dataset's graph."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

MISSING = -1


def lookup_ids(table: Mapping[int, int], keys: tf.Tensor) -> tf.Tensor:
    """The int64 value of each of the [N] int64 `keys`, or MISSING."""
    return _search(tf.constant(list(table), tf.int64), list(table.values()), keys)


def lookup_names(table: Mapping[str, int], names: tf.Tensor) -> tf.Tensor:
    """The int64 value of each of the [N] `names`, or MISSING."""
    with tf.init_scope():
        known = fingerprint(tf.constant(list(table), tf.string))
    return _search(known, list(table.values()), fingerprint(names))


def fingerprint(texts: tf.Tensor) -> tf.Tensor:
    """A 63-bit hash of each string."""
    return tf.strings.to_hash_bucket_fast(texts, 2**63 - 1)


def _search(known: tf.Tensor, values: list[int], keys: tf.Tensor) -> tf.Tensor:
    known = tf.get_static_value(known)
    order = np.argsort(known)
    # One more entry, for keys that sort after all the known ones.
    sorted_keys = tf.constant(np.append(known[order], np.iinfo(np.int64).max))
    sorted_values = tf.constant(np.append(np.array(values, np.int64)[order], MISSING))
    place = tf.searchsorted(sorted_keys, keys)
    found = tf.gather(sorted_keys, place) == keys
    return tf.where(found, tf.gather(sorted_values, place), tf.constant(MISSING, tf.int64))
