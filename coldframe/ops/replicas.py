"""Exchanges between replicas, for a task that sets `gathers_batch`."""

import tensorflow as tf


def global_batch(rows: tf.Tensor) -> tf.Tensor:
    """The [B, ...] float rows of every replica, in order. Gradients go back to their owners."""
    replica = tf.distribute.get_replica_context()
    if replica is None or replica.num_replicas_in_sync == 1:
        return rows
    # Unlike all_gather, a sum keeps shapes static and has the right gradient on every strategy.
    own = tf.one_hot(replica.replica_id_in_sync_group, replica.num_replicas_in_sync)
    slots = tf.reshape(own, [-1] + [1] * rows.shape.rank) * rows
    return tf.reshape(replica.all_reduce("SUM", slots), [-1, *rows.shape[1:]])
