"""Task-aligned assignment (Feng et al. 2021): the cells that already suit an object learn it.

1. An object's candidates are the cells whose centres lie in its box. A side shorter than the
   finest stride is widened to that, so every object has one.
2. It claims the `top_k` that suit it best, by score ^ alpha * IoU ^ beta.
3. A cell that several claim goes to one whose first choice it is, and then by the higher IoU.
4. A cell's quality is its share of the best suit among its object's cells, times their best IoU.

Ties go to the lowest index. Shapes are static. Objects are taken a few at a time, so memory does
not grow with their number, and padding takes no time.
"""

from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.boxes import centre_and_size, iou, iou_of_sides
from coldframe.tasks.detector.config import Assignment

AT_ONCE = 16
FLOOR = 1e-9
"""Under an IoU, whose logarithm is taken."""
LEAST_QUALITY = 0.05
"""Of an object's best cell. One that no box overlaps yet would otherwise never be learnt."""
NEVER = -1e30


class Positives(NamedTuple):
    owner: tf.Tensor
    """[B, N]: the index of each cell's object. It means nothing where `quality` is 0."""
    quality: tf.Tensor
    """[B, N]: the score to learn, and the weight of the cell's box."""


def assign(
    logits: tf.Tensor,
    predicted: tf.Tensor,
    centres: tf.Tensor,
    boxes: tf.Tensor,
    classes: tf.Tensor,
    *,
    stride: int,
    config: Assignment,
) -> Positives:
    """For [B, N, C] `logits` and [B, N, 4] `predicted` boxes of cells with [N, 2] `centres`.

    `boxes` are [B, M, 4] and `classes` [B, M], with padding last as class -1.
    """
    (batch, cells, _), objects = logits.shape, classes.shape[1]
    chosen, suit = _claims(logits, predicted, centres, boxes, classes, stride, config)
    overlap = iou(tf.gather(predicted, chosen, batch_dims=1), boxes[:, :, None])
    places = chosen + cells * tf.range(batch)[:, None, None]

    def best_of_cell(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        """[B * N]: the largest of [B, M, K] `values` that each cell is given, or below zero."""
        return tf.math.unsorted_segment_max(tf.where(counts, values, -1.0), places, batch * cells)

    is_first = tf.cast(tf.range(chosen.shape[2]) == 0, tf.float32)
    earliness = tf.range(objects, 0, -1, dtype=tf.float32)[:, None] + tf.zeros_like(suit)
    wins = suit > NEVER
    for rank in (is_first + tf.zeros_like(suit), overlap, earliness):
        wins &= rank == tf.gather(best_of_cell(rank, wins), places)

    suit = tf.where(wins, suit, NEVER)
    share = tf.exp(suit - tf.reduce_max(suit, axis=2, keepdims=True))
    best = tf.maximum(tf.reduce_max(tf.where(wins, overlap, 0.0), 2, keepdims=True), LEAST_QUALITY)
    quality = tf.maximum(best_of_cell(share * best, wins), 0.0)
    owner = objects - tf.cast(tf.maximum(best_of_cell(earliness, wins), 1.0), tf.int32)
    return Positives(*(tf.reshape(values, [batch, cells]) for values in (owner, quality)))


def _claims(
    logits: tf.Tensor,
    predicted: tf.Tensor,
    centres: tf.Tensor,
    boxes: tf.Tensor,
    classes: tf.Tensor,
    stride: int,
    config: Assignment,
) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, M, K] cells, best first, and the logarithm of how they suit: NEVER for no candidate."""
    batch, objects = classes.shape
    count, rounds = min(config.top_k, logits.shape[1]), -(-objects // AT_ONCE)
    needed = tf.reduce_max(tf.reduce_sum(tf.cast(classes >= 0, tf.int32), axis=1))
    spare = [[0, 0], [0, rounds * AT_ONCE - objects]]
    boxes, classes = tf.pad(boxes, [*spare, [0, 0]]), tf.pad(classes, spare, constant_values=-1)
    log_scores = tf.transpose(tf.math.log_sigmoid(logits), [0, 2, 1])
    sides, (y, x) = tf.unstack(predicted[:, None], 4, axis=-1), tf.unstack(centres, 2, axis=-1)

    def claim(start: tf.Tensor, chosen: tf.Tensor, suits: tf.Tensor) -> tuple[tf.Tensor, ...]:
        own = tf.slice(boxes, [0, start, 0], [batch, AT_ONCE, 4])[:, :, None]
        ids = tf.slice(classes, [0, start], [batch, AT_ONCE])
        middle, size = centre_and_size(own)
        half = tf.maximum(size, float(stride)) / 2
        (top, left), (bottom, right) = (tf.unstack(middle + to, 2, -1) for to in (-half, half))
        is_candidate = (y >= top) & (y < bottom) & (x >= left) & (x < right) & (ids >= 0)[..., None]
        overlap = iou_of_sides(tf.unstack(own, 4, axis=-1), sides)
        suit = config.alpha * tf.gather(log_scores, tf.maximum(ids, 0), batch_dims=1)
        suit += config.beta * tf.math.log(tf.maximum(overlap, FLOOR))
        values, indices = tf.math.top_k(tf.where(is_candidate, suit, NEVER), count)
        is_now = (tf.range(rounds) * AT_ONCE == start)[:, None, None]
        chosen = tf.where(is_now, indices[:, None], chosen)
        return start + AT_ONCE, chosen, tf.where(is_now, values[:, None], suits)

    shape = [batch, rounds, AT_ONCE, count]
    nothing = tf.constant(0), tf.zeros(shape, tf.int32), tf.fill(shape, NEVER)
    _, *found = tf.while_loop(lambda start, *_: start < needed, claim, nothing)
    chosen, suits = (tf.reshape(values, [batch, -1, count])[:, :objects] for values in found)
    return chosen, suits
