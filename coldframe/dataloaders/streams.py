"""Small tf.data transformations that the reader is built from."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def as_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    """Skips AutoGraph, whose rewriting of source takes longer than the tracing that it serves."""
    return tf.autograph.experimental.do_not_convert(function)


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


def groups(dataset: tf.data.Dataset, size: int) -> tf.data.Dataset:
    """Tuples of `size` consecutive tuples, whose tensors may differ in shape."""

    def together(*windows: Any) -> tf.data.Dataset:
        window = tf.data.Dataset.zip(windows)
        return tf.data.Dataset.zip(tuple(window.skip(index).take(1) for index in range(size)))

    return dataset.window(size, drop_remainder=True).flat_map(as_graph(together))
