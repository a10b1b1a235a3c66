"""Repeat-factor sampling (Gupta et al., 2019): images of rare classes come more than once an epoch.

A class in the share f of the images has the factor sqrt(threshold / f), and an image has the
largest of its classes', or 1. That is rounded up or down by lot, the same way every epoch, so that
all epochs are of one length and a position in the stream is enough to resume from.
"""

import functools
import math
from collections import Counter

import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import ConfigError, plural
from coldframe.ops.lookup import fingerprint

CLASSES, KEY = "groundtruth_classes", "task.train_data.repeat_factor_threshold"


def repeat_factors(examples: tf.data.Dataset, threshold: float) -> dict[int, float]:
    """Those above 1, by class id, from one pass over the parsed examples."""
    if not {CLASSES, "source_id"} <= examples.element_spec.keys():
        raise ConfigError(f"{KEY} is set, but this task's examples have no classes. Remove it.")
    images: Counter[int] = Counter()
    total = 0
    for ids in examples.map(as_graph(lambda example: example[CLASSES])).as_numpy_iterator():
        images.update(set(ids.tolist()))
        total += 1
    factors = {id: math.sqrt(threshold * total / count) for id, count in images.items()}
    rare = {id: factor for id, factor in factors.items() if factor > 1}
    if rare:
        most = f"up to {max(rare.values()):.1f} times as often"
        _say(f"By {KEY}, {len(rare):,} of {len(images):,} classes are drawn {most}.")
    elif images:
        rarest = f"{plural(min(images.values()), 'image')} of {total:,}"
        _say(
            f"{KEY} does nothing: even the rarest class is in {rarest}. Raise it above that share."
        )
    return rare


def repeated(examples: tf.data.Dataset, factors: dict[int, float]) -> tf.data.Dataset:
    def copies(example: Example) -> tf.data.Dataset:
        ids = tf.cast(example[CLASSES], tf.int64)[:, None]
        is_there = tf.reduce_any(ids == tf.constant(list(factors), tf.int64), axis=0)
        factor = tf.reduce_max(tf.where(is_there, list(factors.values()), 1.0))
        lot = tf.random.stateless_uniform(
            [], [fingerprint(example["source_id"]), example["record"]]
        )
        return tf.data.Dataset.from_tensors(example).repeat(tf.cast(factor + lot, tf.int64))

    return examples.flat_map(as_graph(copies)) if factors else examples


@functools.cache
def _say(sentence: str) -> None:
    """Once, though a run builds several readers of its data."""
    log.info(sentence)
