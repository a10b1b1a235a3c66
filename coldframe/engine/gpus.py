"""Takes only the GPUs, and only the memory, that a process needs, so that others can share them."""

import contextlib

import tensorflow as tf

from coldframe import machine
from coldframe.console import log
from coldframe.errors import ConfigError


def claim(count: int = 0, *, at_most: int | None = None) -> list[str]:
    """The names of the first `count` GPUs, or with 0 of all. The rest are hidden from this process.

    Their memory is taken as it is needed; TensorFlow would take it all at once. Both settings are
    fixed by its first operation, after which they stay as the program has made them.
    """
    present = tf.config.get_visible_devices("GPU")
    if count > len(present):
        raise ConfigError(
            f"runtime.num_gpus is {count}, but TensorFlow sees {len(present)}. Set it to 0 to use "
            f"what there is. {why_none() or '`coldframe doctor` lists the devices.'}"
        )
    taken = present[: count or None][:at_most]
    with contextlib.suppress(RuntimeError, ValueError):
        if len(taken) < len(present):
            tf.config.set_visible_devices(taken, "GPU")
        for gpu in taken:
            tf.config.experimental.set_memory_growth(gpu, True)
    return [f"GPU:{index}" for index in range(len(taken))]


def note_if_unused() -> None:
    if reason := why_none():
        log.warning(reason)


def why_none() -> str | None:
    """Why TensorFlow sees no GPU, if it sees none although there is a driver."""
    if tf.config.list_physical_devices("GPU"):
        return None
    return machine.why_no_gpu(is_cuda_build=tf.test.is_built_with_cuda())
