"""What the engine needs of TensorFlow's private functions. pyproject.toml caps its version."""

import threading

import tensorflow as tf
from tensorflow.python.data.ops import multi_device_iterator_ops
from tensorflow.python.framework import config

from coldframe.dataloaders.streams import untuned

_patching = threading.Lock()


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
