"""Where the function being traced will run, for ops whose cheapest form depends on it.

Every form gives the same result on every device, so a wrong guess costs only time.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

import tensorflow as tf

_stated: list[str] = []
"""Not local to a thread, since a mirrored strategy traces each replica on a thread of its own."""


@contextlib.contextmanager
def tracing_for(kind: Literal["CPU", "GPU", "export"]) -> Iterator[None]:
    """Outside this, a function is traced for a GPU if one is visible."""
    _stated.append(kind)
    try:
        yield
    finally:
        _stated.pop()


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Traces for the CPU and runs there, whatever other devices there are."""
    with tracing_for("CPU"), tf.device("CPU:0"):
        yield


def is_compiled() -> bool:
    """By XLA, as on a TPU or with `enable_xla`. Shapes must then be static."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def is_export() -> bool:
    """For a CPU that may not be this one, so the graph must be the same on every machine."""
    return _stated[-1:] == ["export"]


def is_plain_gpu() -> bool:
    is_gpu = _stated[-1] == "GPU" if _stated else bool(tf.config.get_visible_devices("GPU"))
    return is_gpu and not is_compiled()


def is_plain_cpu() -> bool:
    return not (is_compiled() or is_plain_gpu())


def index_type() -> tf.DType:
    """For large tensors of integers.

    TensorFlow takes int32 for shapes, and so computes most of it in the host's memory. A TPU has
    no int64 of its own, and neither have many runtimes of exports.
    """
    return tf.int64 if is_plain_gpu() else tf.int32


def indices(count: int | tf.Tensor) -> tf.Tensor:
    """`tf.range`, in the `index_type`."""
    return tf.range(as_index(count))


def columns(values: tf.Tensor) -> list[tf.Tensor]:
    """`tf.unstack` along the last axis, which a GPU leaves to the host for any integers."""
    if is_plain_gpu():
        return [values[..., column] for column in range(values.shape[-1])]
    return tf.unstack(values, axis=-1)


def as_index(values: Any) -> tf.Tensor:
    return tf.cast(values, index_type())
