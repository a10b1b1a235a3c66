"""Small tf.data transformations that the reader is built from."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from coldframe.ops.tuning import devices

ENDLESS = 2**31
"""More epochs, or blocks, than any run reads."""


def as_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a pipeline, which runs on the CPU. AutoGraph would take longer than the tracing."""
    return tf.autograph.experimental.do_not_convert(devices.tracing_for("CPU")(function))


def length(dataset: tf.data.Dataset) -> int:
    return int(dataset.reduce(tf.constant(0, tf.int64), as_graph(lambda total, _: total + 1)))


def shuffled(dataset: tf.data.Dataset, buffer_size: int, seed: tf.Tensor) -> tf.data.Dataset:
    """An order that only `seed` decides. `Dataset.shuffle` mixes in the process's global seed."""
    specs = tf.nest.flatten(dataset.element_spec)
    variant = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(dataset),
        buffer_size=buffer_size,
        seed=seed,
        seed2=1,
        reshuffle_each_iteration=False,
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
    )
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


def seeds(key: tf.Tensor) -> tf.data.Dataset:
    """[key, 0], [key, 1], ... Made in blocks, since a function call costs more than a record."""
    size = 1024

    def block(number: tf.Tensor) -> tf.Tensor:
        places = number * size + tf.range(size, dtype=tf.int64)
        return tf.stack([tf.fill([size], key), places], axis=1)

    return tf.data.Dataset.range(ENDLESS).map(as_graph(block)).unbatch()


def epoch_key(number: tf.Tensor | int, seed: int, shard: int, source: int = 0) -> tf.Tensor:
    """What the order and augmentation of one pass over one shard of one source follow from."""
    counter = tf.stack([tf.constant(seed, tf.int64), (source << 48) + shard * ENDLESS + number])
    return tf.random.stateless_uniform([], counter, 0, 2**62, tf.int64, alg="philox")


def groups(dataset: tf.data.Dataset, size: int) -> tf.data.Dataset:
    """Tuples of `size` consecutive tuples, whose tensors may differ in shape."""

    def together(*windows: Any) -> tf.data.Dataset:
        window = tf.data.Dataset.zip(windows)
        return tf.data.Dataset.zip(tuple(window.skip(index).take(1) for index in range(size)))

    return dataset.window(size, drop_remainder=True).flat_map(as_graph(together))
