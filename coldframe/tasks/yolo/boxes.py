"""YOLO's boxes, which are [..., 4] as centre x, centre y, width and height, and its grids."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.ops.tuning import devices

EPSILON = 1e-9
MAX_LOGIT = 12.0
"""Keeps the area of a wild prediction finite."""


class Level(NamedTuple):
    """One grid of predictions. A slot is one anchor of one cell."""

    stride: int
    rows: int
    columns: int
    anchors: list[list[float]]
    """Width and height in pixels. Without anchors, one square of a stride."""
    scale_xy: float = 1.0
    box_type: str = "original"

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rows, self.columns, len(self.anchors)

    @property
    def num_slots(self) -> int:
        return math.prod(self.shape)

    @property
    def cells(self) -> tf.Tensor:
        """What a box in fractions of the image is multiplied by, to be in cells."""
        return tf.constant([self.columns, self.rows] * 2, tf.float32)

    def slots(self) -> tf.Tensor:
        """[num_slots, 3]: the row, column and anchor of each, in the order of the logits."""
        return tf.constant(np.indices(self.shape).reshape(3, -1).T, devices.index_type())

    def number(self, slots: tf.Tensor) -> tf.Tensor:
        """The places of [B, K, 3] slots among all those of the batch, as [B, K]."""
        row, column, anchor = devices.columns(slots)
        image = tf.range(tf.shape(slots, slots.dtype)[0])[:, None]
        return ((image * self.rows + row) * self.columns + column) * len(self.anchors) + anchor

    def flatten(self, logits: tf.Tensor) -> tf.Tensor:
        """A head's [B, h, w, A * n] logits as float32 [B, num_slots, n]."""
        depth = logits.shape[-1] // len(self.anchors)
        return tf.reshape(tf.cast(logits, tf.float32), [-1, self.num_slots, depth])

    def decode(self, logits: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """The boxes, in cells, that [..., 4] logits predict at [..., 3] slots."""
        shift, growth = logits[..., :2], logits[..., 2:]
        if self.box_type != "anchor_free":
            shift = self.scale_xy * tf.sigmoid(shift) - (self.scale_xy - 1) / 2
        if self.box_type == "scaled":
            growth = tf.square(2 * tf.sigmoid(growth))
        else:
            growth = tf.exp(tf.minimum(growth, MAX_LOGIT))
        row, column, anchor = devices.columns(slots)
        cell = tf.cast(tf.stack([column, row], axis=-1), tf.float32)
        sizes = tf.gather([[side / self.stride for side in a] for a in self.anchors], anchor)
        return tf.concat([cell + shift, sizes * growth], axis=-1)


def to_centres(boxes: tf.Tensor) -> tf.Tensor:
    """From ymin, xmin, ymax, xmax."""
    ymin, xmin, ymax, xmax = tf.unstack(boxes, 4, axis=-1)
    return tf.stack([(xmin + xmax) / 2, (ymin + ymax) / 2, xmax - xmin, ymax - ymin], axis=-1)


def to_corners(boxes: tf.Tensor) -> tf.Tensor:
    x, y, width, height = tf.unstack(boxes, 4, axis=-1)
    return tf.stack([y - height / 2, x - width / 2, y + height / 2, x + width / 2], axis=-1)


def shape_iou(sizes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """[..., A] IoU of [..., 2] sizes with [A, 2] anchors that share their centre."""
    shared = tf.reduce_prod(tf.minimum(sizes[..., None, :], anchors), axis=-1)
    areas = tf.reduce_prod(sizes, axis=-1, keepdims=True) + tf.reduce_prod(anchors, axis=-1)
    return shared / (areas - shared)


def overlap(
    truth: list[tf.Tensor], guess: list[tf.Tensor], kind: str, *, darknet: bool = False
) -> tf.Tensor:
    """The "iou", "giou" or "ciou" of boxes held as four tensors, which broadcast.

    With `darknet`, the shape term of CIoU is weighted by the squared diagonal of `guess`.
    """
    shared, hull = [], []
    for axis in (0, 1):
        lows = [box[axis] - box[axis + 2] / 2 for box in (truth, guess)]
        highs = [box[axis] + box[axis + 2] / 2 for box in (truth, guess)]
        shared.append(tf.maximum(tf.minimum(*highs) - tf.maximum(*lows), 0.0))
        hull.append(tf.maximum(*highs) - tf.minimum(*lows))
    union = truth[2] * truth[3] + guess[2] * guess[3] - shared[0] * shared[1]
    iou = shared[0] * shared[1] / (union + EPSILON)
    if kind == "iou":
        return iou
    if kind == "giou":
        return iou - (hull[0] * hull[1] - union) / (hull[0] * hull[1] + EPSILON)
    distance = tf.square(truth[0] - guess[0]) + tf.square(truth[1] - guess[1])
    diagonal = tf.square(hull[0]) + tf.square(hull[1])
    angles = [tf.atan(box[2] / (box[3] + EPSILON)) for box in (truth, guess)]
    shape = 4 / math.pi**2 * tf.square(angles[0] - angles[1])
    weight = shape / (1 - iou + shape + EPSILON)
    if darknet:
        weight *= tf.square(guess[2]) + tf.square(guess[3])
    return iou - distance / (diagonal + EPSILON) - tf.stop_gradient(weight) * shape
