"""What we need of TensorFlow's and Keras's private parts. pyproject.toml caps their versions."""

import threading

import keras
import tensorflow as tf
from tensorflow.core.protobuf import trackable_object_graph_pb2
from tensorflow.python.data.ops import multi_device_iterator_ops
from tensorflow.python.framework import config

ObjectGraph = trackable_object_graph_pb2.TrackableObjectGraph
"""What a TensorFlow checkpoint stores of the objects that were saved."""
_patching = threading.Lock()


def layers_in(layer: keras.Layer, *, recursive: bool = True) -> list[keras.Layer]:
    """Keras has no public way to list the layers inside a layer that is not a model."""
    return list(layer._flatten_layers(include_self=False, recursive=recursive))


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
