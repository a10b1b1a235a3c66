"""What we need of TensorFlow's and Keras's private parts. pyproject.toml caps their versions."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2, trackable_object_graph_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.data.ops import multi_device_iterator_ops
from tensorflow.python.eager import context
from tensorflow.python.framework import config, convert_to_constants
from tensorflow.python.util import _pywrap_util_port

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


@contextlib.contextmanager
def brief_optimisation(is_wanted: bool = True) -> Iterator[None]:
    """Functions that are called within this are only inlined and fused, once.

    On a CPU the other passes take seconds over a network, and gain nothing that can be measured.
    """
    usual = context.context().function_call_options
    settings = config_pb2.ConfigProto.FromString(usual.config_proto_serialized)
    rewriting = settings.graph_options.rewrite_options
    rewriting.meta_optimizer_iterations, rewriting.disable_tfg_optimizer = rewriting.ONE, True
    rewriting.optimizers[:] = ["function", "remap"]
    if is_wanted:
        context.context().function_call_options = type(usual)(usual.executor_type, settings)
    try:
        yield
    finally:
        context.context().function_call_options = usual


@contextlib.contextmanager
def plain_eager_ops() -> Iterator[None]:
    """Each new kind of eager op is otherwise wrapped in a function, and that is optimised.

    A variable is a new kind, by its name. Accelerators need the wrapping.
    """
    is_cpu = all(device.device_type == "CPU" for device in tf.config.list_logical_devices())
    handle = context.context()._handle
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(handle, not is_cpu)
    try:
        yield
    finally:
        pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(handle, True)


def frozen(concrete: Any) -> Callable[[Any], Any]:
    """A concrete function of one argument, with the present values of its variables built in."""
    flat = convert_to_constants.convert_variables_to_constants_v2(
        concrete, lower_control_flow=False, aggressive_inlining=True
    )
    outputs, flatten = concrete.structured_outputs, tf.nest.flatten
    return lambda given: tf.nest.pack_sequence_as(outputs, flatten(flat(*flatten(given))))


def uses_onednn() -> bool:
    return bool(_pywrap_util_port.IsMklEnabled())


def is_deterministic() -> bool:
    """It holds for the whole process, once a run or TF_DETERMINISTIC_OPS has asked for it."""
    return bool(config.is_op_determinism_enabled())
