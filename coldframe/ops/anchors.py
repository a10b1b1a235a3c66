"""RetinaNet's anchors, and the targets that boxes give them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.ops.boxes import encode_boxes, iou_of_sides


class Anchors:
    """Anchors of an image whose `size` divides by every stride.

    `by_level["3"]` is [h, w, 4A] and `flat` is [N, 4], in pixels, ordered by level, row, column,
    scale and ratio.
    """

    def __init__(
        self,
        size: tuple[int, int],
        levels: Sequence[int],
        num_scales: int,
        aspect_ratios: Sequence[float],
        anchor_size: float,
    ) -> None:
        self.by_level: dict[str, np.ndarray] = {}
        for level in levels:
            stride = 2**level
            sides = [anchor_size * stride * 2 ** (i / num_scales) for i in range(num_scales)]
            shapes = [(side * r**-0.5, side * r**0.5) for side in sides for r in aspect_ratios]
            half = (np.array(shapes) / 2).astype(np.float32)
            cells = np.moveaxis(np.indices((size[0] // stride, size[1] // stride)), 0, -1)
            centres = ((cells + 0.5) * stride).astype(np.float32)[:, :, None]
            boxes = np.concatenate([centres - half, centres + half], axis=-1)
            self.by_level[str(level)] = boxes.reshape(*boxes.shape[:2], -1)
        self.flat = np.concatenate([boxes.reshape(-1, 4) for boxes in self.by_level.values()])

    def split(self, values: tf.Tensor) -> dict[str, tf.Tensor]:
        """[N] or [N, K] values as [h, w, A] or [h, w, AK] per level."""
        parts = tf.split(values, [boxes.size // 4 for boxes in self.by_level.values()])
        width = 1 if values.shape.rank == 1 else values.shape[1]
        return {
            level: tf.reshape(part, [*boxes.shape[:2], boxes.shape[2] // 4 * width])
            for (level, boxes), part in zip(self.by_level.items(), parts, strict=True)
        }


def join_levels(by_level: Mapping[str, tf.Tensor], width: int) -> tf.Tensor:
    """[B, h, w, A * width] per level as [B, N, width]."""
    parts = [by_level[level] for level in sorted(by_level, key=int)]
    counts = [part.shape[1:].num_elements() // width for part in parts]
    return tf.concat([tf.reshape(p, [-1, n, width]) for p, n in zip(parts, counts, strict=True)], 1)


class Targets(NamedTuple):
    classes: tf.Tensor
    """[B, N] int32: the class of a positive anchor, else -1."""
    boxes: tf.Tensor
    """[B, N, 4] encoded offsets; zero where the anchor is not positive."""
    class_weights: tf.Tensor
    box_weights: tf.Tensor


def assign_targets(
    anchors: np.ndarray,
    boxes: tf.Tensor,
    classes: tf.Tensor,
    weights: tf.Tensor,
    match_threshold: float,
    unmatched_threshold: float,
) -> Targets:
    """Targets of [N, 4] anchors, from [B, M, 4] boxes whose padding comes last with class -1.

    Each anchor takes the box that overlaps it most. Each box then claims its own best anchor,
    however poor. Ties go to the lowest index. A positive anchor has its box's weight.
    """
    overlap, match, claimed = _match(anchors, boxes, classes)
    positive = (overlap >= match_threshold) | claimed
    matched = tf.gather(boxes, match, batch_dims=1)
    weight = tf.where(positive, tf.gather(weights, match, batch_dims=1), 0.0)
    return Targets(
        classes=tf.where(positive, tf.gather(classes, match, batch_dims=1), -1),
        boxes=tf.where(positive[..., None], encode_boxes(matched, tf.constant(anchors)), 0.0),
        class_weights=tf.where(~positive & (overlap < unmatched_threshold), 1.0, weight),
        box_weights=weight,
    )


def _match(anchors: np.ndarray, boxes: tf.Tensor, classes: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Per anchor: its best IoU, the index of its box, and whether that box claimed it.

    A loop over the real boxes never holds a [B, M, N] tensor, and spends nothing on padding.
    """
    sides = [tf.constant(side) for side in anchors.T]
    is_real = classes >= 0
    count = tf.reduce_max(tf.reduce_sum(tf.cast(is_real, tf.int32), axis=1))
    slots = tf.range(tf.shape(classes)[1])

    def visit(index: tf.Tensor, best: tf.Tensor, match: tf.Tensor, own: tf.Tensor) -> tuple:
        box = tf.unstack(tf.gather(boxes, index, axis=1)[:, None], 4, axis=-1)
        overlap = iou_of_sides(box, sides)
        # Indices only grow, so a maximum does the work of `where`, which is much slower.
        match = tf.maximum(match, index * tf.cast(overlap > best, tf.int32))
        favourite = tf.argmax(overlap, axis=1, output_type=tf.int32)[:, None]
        own = tf.reshape(tf.where(slots == index, favourite, own), tf.shape(classes))
        return index + 1, tf.maximum(best, overlap), match, own

    zeros = tf.zeros([tf.shape(classes)[0], len(anchors)], tf.int32)
    start = (0, tf.cast(zeros, tf.float32), zeros, tf.zeros_like(classes))
    _, best, match, own = tf.while_loop(
        lambda index, *_: index < count, visit, start, parallel_iterations=1
    )
    unclaimed = tf.shape(classes)[1]
    images = tf.range(tf.shape(classes)[0])[:, None] + tf.zeros_like(own)
    claims = tf.where(is_real, slots, unclaimed)
    claim = tf.tensor_scatter_nd_min(zeros + unclaimed, tf.stack([images, own], axis=-1), claims)
    return best, tf.where(claim < unclaimed, claim, match), claim < unclaimed
