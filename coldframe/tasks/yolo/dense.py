"""YOLO's dense labels: a grid for each level, in which a slot holds at most one box."""

from collections.abc import Mapping

import tensorflow as tf

from coldframe.tasks.yolo.boxes import Level, shape_iou

ANCHORS_LISTED = 6
LEAST_IOU = 0.213


def dense_labels(
    boxes: tf.Tensor, classes: tf.Tensor, levels: Mapping[str, Level], use_tie_breaker: bool
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """The [h, w, A, 6] grids of [n, 4] boxes by centre and size, and their [n, 6] best anchors.

    A slot holds the box, 1 and the class. Anchors are numbered through all levels, and listed as
    -1 if they fit poorly. The latest box takes a slot. With `use_tie_breaker` all listed anchors
    are written, and a box's best anchor goes before that rule, the closer fit first.
    """
    first = next(iter(levels.values()))
    anchors = [anchor for level in levels.values() for anchor in level.anchors]
    sizes = boxes[:, 2:] * first.cells[:2] * first.stride
    listed = min(ANCHORS_LISTED, len(anchors))
    fit, best = tf.math.top_k(shape_iou(sizes, tf.constant(anchors, tf.float32)), listed)
    is_first = tf.range(listed) == 0
    best = tf.where(is_first | (fit > LEAST_IOU), best, -1)

    is_inside = tf.reduce_all((boxes[:, :2] >= 0) & (boxes[:, :2] < 1), axis=1)
    is_written = (is_inside & tf.reduce_any(sizes > 0, axis=1))[:, None]
    is_written &= is_first | use_tie_breaker
    priority = tf.where(is_first & use_tie_breaker, 1 + fit, 0.0)
    classes = tf.cast(classes, tf.float32)[:, None]
    # Row 0 is what an empty slot holds.
    rows = tf.pad(tf.concat([boxes, tf.ones_like(classes), classes], axis=1), [[1, 0], [0, 0]])
    row_of_box = tf.range(1, tf.shape(rows)[0])[:, None]

    grids, start = {}, 0
    for name, level in levels.items():
        count = len(level.anchors)
        column, row = tf.unstack(tf.cast(boxes[:, :2] * level.cells[:2], tf.int32), 2, axis=1)
        cell = tf.minimum(row, level.rows - 1) * level.columns
        cell += tf.minimum(column, level.columns - 1)
        is_own = is_written & (best >= start) & (best < start + count)
        # All that is not written goes to one spare slot past the grid.
        slot = tf.where(is_own, cell[:, None] * count + best - start, level.num_slots)
        highest = tf.math.unsorted_segment_max(priority, slot, level.num_slots + 1)
        claims = tf.where(priority == tf.gather(highest, slot), row_of_box, 0)
        winners = tf.math.unsorted_segment_max(claims, slot, level.num_slots + 1)[:-1]
        grids[name] = tf.reshape(tf.gather(rows, tf.maximum(winners, 0)), [*level.shape, 6])
        start += count
    return grids, best
