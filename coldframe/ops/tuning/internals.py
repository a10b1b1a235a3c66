"""What we need of TensorFlow's private functions. pyproject.toml caps its version."""

import threading

import tensorflow as tf
from tensorflow.python.data.ops import multi_device_iterator_ops
from tensorflow.python.framework import config

_patching = threading.Lock()


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Without the thread that tunes an iterator. Give it to any that may live for seconds.

    That thread sleeps ever longer, up to a minute, and can miss the call to stop. Dropping the
    iterator then halts Python until it wakes, in whatever code the garbage collector interrupts.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def iterate(batches: tf.distribute.DistributedDataset) -> tf.distribute.DistributedIterator:
    """`iter(batches)`, without the tuner that TensorFlow starts for each device.

    A dataset's own options do not reach those. See `untuned` for the stall that they cause.
    """
    with _patching:
        create = multi_device_iterator_ops._create_device_dataset
        multi_device_iterator_ops._create_device_dataset = lambda *args: untuned(create(*args))
        try:
            return iter(batches)
        finally:
            multi_device_iterator_ops._create_device_dataset = create


def is_deterministic() -> bool:
    """It holds for the whole process, once a run or TF_DETERMINISTIC_OPS has asked for it."""
    return bool(config.is_op_determinism_enabled())
