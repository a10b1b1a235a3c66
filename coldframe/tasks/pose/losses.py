"""Losses on embeddings. Each gives one value per anchor.

An embedding is [S, D] samples of its distribution; a point is one sample.
"""

import math
from typing import NamedTuple

import tensorflow as tf

FAR = 1e9


class Match(NamedTuple):
    """Two samples match with probability sigmoid(offset - scale * their distance)."""

    scale: tf.Tensor
    offset: tf.Tensor

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """Minus the logarithm of the mean over all pairs of samples. Both are [B, S, D]."""
        logs = tf.math.log_sigmoid(self._logits(first, second))
        return math.log(first.shape[1] * second.shape[1]) - tf.reduce_logsumexp(logs, axis=[1, 2])

    def rough_distances(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """`distance` of each of [A, S, D] to each of [B, S, D], from S pairs instead of S²."""
        logits = self._logits(tf.transpose(first, [1, 0, 2]), tf.transpose(second, [1, 0, 2]))
        return -tf.math.log(tf.maximum(tf.reduce_mean(tf.sigmoid(logits), axis=0), 1e-37))

    def _logits(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        # The floor keeps the root's gradient finite where two samples coincide.
        squares = tf.maximum(squared_distances(first, second), 1e-8)
        return self.offset - self.scale * tf.sqrt(squares)


def squared_distances(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[..., A, B] from [..., A, D] and [..., B, D]."""
    norms = [tf.reduce_sum(tf.square(points), axis=-1) for points in (first, second)]
    products = tf.matmul(-2 * first, second, transpose_b=True)
    return products + norms[0][..., None] + norms[1][..., None, :]


def triplet_loss(
    match: Match,
    anchors: tf.Tensor,
    positive_distances: tf.Tensor,
    candidates: tf.Tensor,
    is_negative: tf.Tensor,
    margin: float,
) -> tf.Tensor:
    """The hinge on each anchor's semi-hard negative among `candidates`; 0 if it has no negative.

    That is the nearest which is farther than the positive or, with none such, the farthest.
    """
    distances = tf.stop_gradient(match.rough_distances(anchors, candidates))
    is_beyond = is_negative & (distances > positive_distances[:, None])
    chosen = tf.where(
        tf.reduce_any(is_beyond, axis=1),
        tf.argmin(tf.where(is_beyond, distances, FAR), axis=1),
        tf.argmax(tf.where(is_negative, distances, -FAR), axis=1),
    )
    negatives = tf.tensordot(tf.one_hot(chosen, tf.shape(candidates)[0]), candidates, 1)
    hinge = tf.nn.relu(positive_distances - match.distance(anchors, negatives) + margin)
    return tf.where(tf.reduce_any(is_negative, axis=1), hinge, 0.0)


def contrastive_loss(
    pairs: tf.Tensor, candidates: tf.Tensor, is_negative: tf.Tensor, temperature: float
) -> tf.Tensor:
    """InfoNCE of [B, 2, D] points: each view against the other and the negatives in [G, 2, D].

    Logits are minus half the squared distance, which for unit vectors is the cosine less 1.
    """
    views = tf.transpose(pairs, [1, 0, 2])
    positive = tf.reduce_sum(tf.square(views[0] - views[1]), axis=-1, keepdims=True)
    others = squared_distances(views, tf.concat(tf.unstack(candidates, 2, axis=1), axis=0))
    barred = tf.tile(tf.where(is_negative, 0.0, FAR), [1, 2])
    squares = tf.concat([tf.stack([positive, positive]), others + barred], axis=-1)
    return -tf.reduce_mean(tf.nn.log_softmax(squares / (-2 * temperature))[..., 0], axis=0)


def unit_gaussian_kl(mean: tf.Tensor, stddev: tf.Tensor) -> tf.Tensor:
    """The divergence of [..., D] diagonal Gaussians from the standard one."""
    terms = (tf.square(mean) + tf.square(stddev) - 1) / 2 - tf.math.log(stddev)
    return tf.reduce_sum(terms, axis=-1)
