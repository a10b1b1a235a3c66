"""Which source each example of a mixed stream comes from.

The choice is a function of the place in the stream, so a mix resumes as exactly as one source.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.streams import ENDLESS, as_graph, epoch_key

BLOCK = 4096
"""Choices are made about this many at a time."""
MAX_BATCHES_PER_PERIOD = 1000


class ExactTurns:
    """One pattern of source indices, over and over."""

    def __init__(self, pattern: np.ndarray) -> None:
        self._pattern = np.asarray(pattern, np.int64)

    @classmethod
    def by_share(
        cls, weights: Sequence[float], batch_size: int, pipeline: int = 0, pipelines: int = 1
    ) -> "ExactTurns":
        """One pipeline's turns, such that every global batch holds each source's share.

        A share that is no whole number of rows is met over several batches.
        """
        rows = np.asarray(weights) / np.sum(weights) * batch_size
        for batches in range(1, MAX_BATCHES_PER_PERIOD + 1):
            if np.allclose(rows * batches, np.round(rows * batches), rtol=1e-3, atol=0):
                break
        counts = np.maximum(np.round(rows * batches), 1).astype(int)
        counts[counts.argmax()] += batches * batch_size - counts.sum()
        due = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
        spread = np.repeat(np.arange(len(counts)), counts)[np.argsort(due, kind="stable")]
        # Pipelines swap their parts of the batch, or one might never read its shard of a source.
        parts = np.array_split(spread.reshape(batches, batch_size), pipelines, axis=1)
        return cls(np.concatenate([part.ravel() for part in parts[pipeline:] + parts[:pipeline]]))

    def choices(self, start: int = 0) -> tf.data.Dataset:
        """The index of a source for every place from `start` on."""
        block = np.tile(np.roll(self._pattern, -start), -(-BLOCK // len(self._pattern)))
        return tf.data.Dataset.range(ENDLESS).map(as_graph(lambda _: block)).unbatch()

    def taken(self, end: int) -> list[int]:
        """How many of the places before `end` each source has filled."""
        periods, rest = divmod(end, len(self._pattern))
        whole = np.bincount(self._pattern)
        return (periods * whole + np.bincount(self._pattern[:rest], minlength=len(whole))).tolist()


class RandomTurns:
    """Each place draws its source, so shares hold only on average."""

    def __init__(self, weights: Sequence[float], seed: int, pipeline: int = 0) -> None:
        self._bounds = np.cumsum(weights)[:-1] / np.sum(weights)
        self._key = epoch_key(0, seed, pipeline, source=len(weights))  # No source has this one.

    def choices(self, start: int = 0) -> tf.data.Dataset:
        blocks = tf.data.Dataset.range(start // BLOCK, ENDLESS)
        return blocks.map(as_graph(lambda at: self._block(at))).unbatch().skip(start % BLOCK)

    def taken(self, end: int) -> list[int]:
        sources = len(self._bounds) + 1

        def add(counts: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
            chosen = self._block(number)[: end - number * BLOCK]
            return counts + tf.reduce_sum(tf.one_hot(chosen, sources, dtype=tf.int64), axis=0)

        blocks = tf.data.Dataset.range(-(-end // BLOCK))
        return blocks.reduce(tf.zeros([sources], tf.int64), as_graph(add)).numpy().tolist()

    def _block(self, number: tf.Tensor) -> tf.Tensor:
        seed = tf.stack([self._key, number])
        draws = tf.random.stateless_uniform([BLOCK], seed, dtype=tf.float64, alg="philox")
        return tf.searchsorted(self._bounds, draws, side="right", out_type=tf.int64)


Turns = ExactTurns | RandomTurns


def mixed(datasets: Sequence[tf.data.Dataset], turns: Turns, start: int = 0) -> tf.data.Dataset:
    """Takes from `datasets` by turns. One that has ended drops out, and the rest go on."""
    if len(datasets) == 1:
        return datasets[0]
    return tf.data.Dataset.choose_from_datasets(
        list(datasets), turns.choices(start), stop_on_empty_dataset=False
    )
