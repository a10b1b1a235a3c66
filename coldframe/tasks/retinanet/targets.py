"""The targets that boxes give RetinaNet's anchors.

Each anchor takes the box that overlaps it most. Each box then claims its own best anchor, however
poor. Ties go to the lowest index. A positive anchor has its box's weight.

There are two searches with the same result. One visits only the anchors near each box, which is
many times cheaper on a CPU. The other has static shapes, as XLA requires, and stays on a GPU.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.ops.boxes import EPSILON, centre_and_size, encode_boxes, iou, iou_of_sides
from coldframe.ops.tuning import devices
from coldframe.tasks.retinanet.anchors import Anchors

IOU_SLACK, PIXEL_SLACK = 0.999, 0.01
"""They widen the search for near anchors by far more than float32 can round."""


class BoxLabels(NamedTuple):
    boxes: tf.Tensor
    """[B, M, 4] in pixels."""
    classes: tf.Tensor
    """[B, M] int32. Padding comes last, with class -1."""
    weights: tf.Tensor


class Targets(NamedTuple):
    classes: tf.Tensor
    """[B, N]: the class of a positive anchor, else -1."""
    boxes: tf.Tensor
    """[B, N, 4] encoded offsets; zero where the anchor is not positive."""
    class_weights: tf.Tensor
    box_weights: tf.Tensor


class Thresholds(NamedTuple):
    positive: float
    background: float
    """Anchors below this IoU are background, and those between the two are ignored."""


def assign_targets(anchors: Anchors, objects: BoxLabels, thresholds: Thresholds) -> Targets:
    if devices.is_plain_cpu():
        return search_near(anchors, objects, thresholds)
    return search_all(anchors.flat, objects, thresholds)


def search_all(anchors: np.ndarray, objects: BoxLabels, thresholds: Thresholds) -> Targets:
    """For any [N, 4] anchors. The loop over real boxes never holds a [B, M, N] tensor."""
    objects = objects._replace(classes=devices.as_index(objects.classes))
    boxes, classes, _ = objects
    sides = [tf.constant(side) for side in anchors.T]
    is_real = classes >= 0
    # The counter is int32 on purpose: the host runs the loop, and so need not ask the device.
    count = tf.cast(tf.reduce_max(tf.reduce_sum(devices.as_index(is_real), axis=1)), tf.int32)
    slots = devices.indices(tf.shape(classes)[1])

    def visit(turn: tf.Tensor, best: tf.Tensor, match: tf.Tensor, own: tf.Tensor) -> tuple:
        index = devices.as_index(turn)
        box = tf.unstack(tf.gather(boxes, index, axis=1)[:, None], 4, axis=-1)
        overlap = iou_of_sides(box, sides)
        favourite = tf.argmax(overlap, axis=1, output_type=own.dtype)[:, None]
        own = tf.reshape(tf.where(slots == index, favourite, own), tf.shape(classes))
        return turn + 1, tf.maximum(best, overlap), tf.where(overlap > best, index, match), own

    zeros = tf.zeros([tf.shape(classes)[0], len(anchors)], classes.dtype)
    start = (0, tf.cast(zeros, tf.float32), zeros, tf.zeros_like(classes))
    _, best, match, own = tf.while_loop(
        lambda turn, *_: turn < count, visit, start, parallel_iterations=1
    )
    unclaimed = devices.as_index(tf.shape(classes)[1])
    images = devices.indices(tf.shape(classes)[0])[:, None] + tf.zeros_like(own)
    claims = tf.where(is_real, slots, unclaimed)
    claim = tf.tensor_scatter_nd_min(zeros + unclaimed, tf.stack([images, own], axis=-1), claims)
    match = tf.where(claim < unclaimed, claim, match)
    matched = BoxLabels(*(tf.gather(values, match, batch_dims=1) for values in objects))
    return _targets(tf.constant(anchors), matched, best, claim < unclaimed, thresholds)


def search_near(anchors: Anchors, objects: BoxLabels, thresholds: Thresholds) -> Targets:
    """Works on a list of pairs of a box and an anchor. An anchor in no pair is background."""
    flat, total = tf.constant(anchors.flat), len(anchors.flat)
    real = tf.where(objects.classes >= 0)
    listed = BoxLabels(*(tf.gather_nd(values, real) for values in objects))
    count, images = tf.shape(real)[0], tf.cast(real[:, 0], tf.int32)
    box, anchor = _near_pairs(anchors, listed.boxes, thresholds.background)
    overlap = iou(tf.gather(listed.boxes, box), tf.gather(flat, anchor))

    _, own = _first_best(overlap, anchor, box, count)
    places, place = tf.unique(tf.gather(images, box) * total + anchor)
    best, match = _first_best(overlap, box, place, tf.size(places))
    claims = tf.where(anchor == tf.gather(own, box), box, count)
    claim = tf.math.unsorted_segment_min(claims, place, tf.size(places))
    match = tf.where(claim < count, claim, match)
    matched = BoxLabels(*(tf.gather(values, match) for values in listed))
    found = _targets(tf.gather(flat, places % total), matched, best, claim < count, thresholds)

    batch = objects.classes.shape[0] or tf.shape(objects.classes)[0]
    indices = tf.stack([places // total, places % total], axis=1)

    def spread(values: tf.Tensor, *shape: int) -> tf.Tensor:
        return tf.scatter_nd(indices, values, [batch, total, *shape])

    return Targets(
        classes=spread(found.classes + 1) - 1,
        boxes=spread(found.boxes, 4),
        class_weights=tf.tensor_scatter_nd_update(
            tf.ones([batch, total]), indices, found.class_weights
        ),
        box_weights=spread(found.box_weights),
    )


def _near_pairs(anchors: Anchors, boxes: tf.Tensor, least: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Indices of [M, 4] boxes and of anchors: every pair with an IoU of `least`, or its box's best.

    Along one axis, an overlap shrinks with the distance between centres. So for each of the K
    kinds of anchor, those that matter to a box fill a rectangle of cells.
    """
    kinds = anchors.kinds
    centre, size = (values[:, None] for values in centre_and_size(boxes))
    cell = centre / kinds.stride - 0.5  # [M, K, 2], as are most values below.
    distance = tf.abs(cell - tf.clip_by_value(tf.round(cell), 0.0, kinds.cells - 1)) * kinds.stride
    reach = 0.5 * (size + kinds.size)
    longest = tf.maximum(tf.minimum(reach - distance, tf.minimum(size, kinds.size)), EPSILON)
    areas = size[..., :1] * size[..., 1:] + kinds.size.prod(axis=1, keepdims=True)
    largest = longest[..., :1] * longest[..., 1:]
    best = largest / (areas - largest)
    wanted = IOU_SLACK * tf.minimum(tf.reduce_max(best, axis=1, keepdims=True), least)
    needed = wanted * areas / ((1.0 + wanted) * tf.reverse(longest, [2]))
    radius = (reach - needed + PIXEL_SLACK) / kinds.stride
    start = tf.maximum(tf.math.ceil(cell - radius), 0.0)
    end = tf.minimum(tf.floor(cell + radius) + 1.0, kinds.cells)
    spans = tf.cast(tf.maximum(end - start, 0.0) * tf.cast(best >= wanted, tf.float32), tf.int32)
    firsts = kinds.first + tf.reduce_sum(tf.cast(start, tf.int32) * kinds.step, axis=2)

    rows, columns = tf.unstack(tf.reshape(spans, [-1, 2]), 2, axis=1)
    cells = tf.ragged.range(rows * columns, row_splits_dtype=tf.int32)
    rectangle, number = cells.value_rowids(), cells.values
    width, step = tf.gather(columns, rectangle), tf.gather(kinds.step, rectangle % len(kinds.step))
    anchor = tf.gather(tf.reshape(firsts, [-1]), rectangle)
    anchor += number // width * step[:, 0] + number % width * step[:, 1]
    # A box that touches no anchor claims the first.
    every = tf.range(tf.shape(boxes)[0])
    return tf.concat([rectangle // len(kinds.step), every], 0), tf.concat([anchor, 0 * every], 0)


def _first_best(
    overlap: tf.Tensor, indices: tf.Tensor, groups: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """For each of `count` groups: its best overlap, and the lowest of the `indices` that has it."""
    best = tf.math.unsorted_segment_max(overlap, groups, count)
    winners = tf.where(overlap < tf.gather(best, groups), tf.int32.max, indices)
    return best, tf.math.unsorted_segment_min(winners, groups, count)


def _targets(
    anchors: tf.Tensor,
    matched: BoxLabels,
    overlap: tf.Tensor,
    is_claimed: tf.Tensor,
    thresholds: Thresholds,
) -> Targets:
    positive = (overlap >= thresholds.positive) | is_claimed
    weight = tf.where(positive, matched.weights, 0.0)
    return Targets(
        classes=tf.where(positive, matched.classes, -1),
        boxes=tf.where(positive[..., None], encode_boxes(matched.boxes, anchors), 0.0),
        class_weights=tf.where(~positive & (overlap < thresholds.background), 1.0, weight),
        box_weights=weight,
    )
