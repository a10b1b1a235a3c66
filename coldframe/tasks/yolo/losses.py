"""YOLO's two losses, for one level. Padding points at slot 0 with weight 0, so it is harmless."""

import math
from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.tuning import devices
from coldframe.tasks.yolo.boxes import MAX_LOGIT, Level, overlap, to_centres
from coldframe.tasks.yolo.targets import SparseLabels

CONFIDENT = 0.25
"""Darknet spares a well-placed prediction only if it gives some class this probability."""
REFERENCE_CLASSES = 80
"""The scaled class loss is the mean over this many classes, however many there are."""


class LossRules(NamedTuple):
    """One level's values of the settings with these names."""

    box_loss_type: str = "ciou"
    iou_normalizer: float = 1.0
    cls_normalizer: float = 1.0
    object_normalizer: float = 1.0
    objectness_smooth: float = 0.0
    ignore_thresh: float = 0.0
    max_delta: float = math.inf
    label_smoothing: float = 0.0
    update_on_repeat: bool = True


class Sums(NamedTuple):
    """Weighted losses summed per image, and what they were summed over. All are [B]."""

    box: tf.Tensor
    classes: tf.Tensor
    objectness: tf.Tensor
    assignments: tf.Tensor
    slots: tf.Tensor


def scaled_loss(
    logits: tf.Tensor, labels: SparseLabels, boxes: tf.Tensor, level: Level, rules: LossRules
) -> Sums:
    """The loss of Scaled-YOLOv4. `boxes` are all [B, M, 4] corners, with zeros as padding."""
    logits = level.flatten(logits)
    rows = _Rows(logits, labels, level)
    guess = level.decode(rows.logits[..., :4], labels.inds)
    fit = overlap(_sides(rows.boxes * level.cells), _sides(guess), rules.box_loss_type)

    smooth = rules.objectness_smooth
    wanted = rows.weights * (1 - smooth + smooth * tf.maximum(tf.stop_gradient(fit), 0.0))
    if rules.update_on_repeat:
        order = rows.weights * tf.range(1.0, 1.0 + rows.weights.shape[1])
        wanted *= tf.cast(order == rows.own(rows.slot_max(order)), tf.float32)
    targets = tf.reshape(rows.slot_max(wanted), [-1, level.num_slots])
    counted = tf.ones_like(targets)
    if rules.ignore_thresh:
        nearest = _best_overlap(logits, boxes, level, rules.box_loss_type)
        counted = tf.maximum(rows.is_taken, tf.cast(nearest < rules.ignore_thresh, tf.float32))

    classes = _entropy(rows.classes, rows.logits[..., 5:], rules.label_smoothing)
    classes = tf.reduce_sum(classes, axis=-1) / REFERENCE_CLASSES
    return Sums(
        box=rules.iou_normalizer * _sum(rows.weights * (1 - fit)),
        classes=rules.cls_normalizer * _sum(rows.weights * classes),
        objectness=rules.object_normalizer * _sum(counted * _entropy(targets, logits[..., 4])),
        assignments=_sum(rows.weights),
        slots=_sum(counted),
    )


def darknet_loss(
    logits: tf.Tensor, labels: SparseLabels, boxes: tf.Tensor, level: Level, rules: LossRules
) -> Sums:
    """The loss of YOLOv4, with Darknet's gradients, which are not those of its value."""
    logits = level.flatten(logits)
    if level.box_type == "scaled":
        logits = _with_slope(logits, logits, tf.sigmoid(logits) * tf.sigmoid(-logits))
    rows = _Rows(logits, labels, level)
    present = tf.minimum(rows.own(rows.slot_sum(rows.classes)), 1.0)
    shares = rows.weights / tf.maximum(tf.reduce_sum(present, axis=-1), 1.0)

    if rules.update_on_repeat:
        classes = _entropy(present, rows.logits[..., 5:], rules.label_smoothing)
        classes = tf.reduce_sum(classes * (1 + present * (rules.cls_normalizer - 1)), axis=-1)
        # A slot counts once, however many rows name it.
        classes *= rows.weights / tf.maximum(rows.own(rows.slot_sum(rows.weights)), 1.0)
    else:
        classes = _entropy(rows.classes, rows.logits[..., 5:], rules.label_smoothing)
        classes = rules.cls_normalizer * shares * tf.reduce_sum(classes, axis=-1)

    targets, counted = rows.is_taken, tf.ones_like(rows.is_taken)
    if rules.ignore_thresh:
        is_confident = tf.sigmoid(tf.reduce_max(logits[..., 5:], axis=-1)) > CONFIDENT
        nearest = tf.where(is_confident, _best_overlap(logits, boxes, level, "iou"), 0.0)
        if smooth := rules.objectness_smooth:
            targets = tf.where(
                nearest > rules.ignore_thresh, 1 - smooth + smooth * nearest, targets
            )
        else:
            counted = tf.maximum(targets, tf.cast(nearest < rules.ignore_thresh, tf.float32))
    return Sums(
        box=_darknet_box_loss(rows, labels.inds, rules.iou_normalizer * shares, level, rules),
        classes=_sum(classes),
        objectness=rules.object_normalizer * _sum(counted * _entropy(targets, logits[..., 4])),
        assignments=_sum(rows.weights),
        slots=_sum(counted),
    )


class _Rows:
    """The [B, K] assignments of a level, each with the logits of its slot."""

    def __init__(self, logits: tf.Tensor, labels: SparseLabels, level: Level) -> None:
        self._places = level.number(labels.inds)
        self._num_places = tf.shape(logits)[0] * level.num_slots
        self.logits = self.own(tf.reshape(logits, [-1, logits.shape[-1]]))
        self.boxes, self.weights = labels.upds[..., :4], labels.upds[..., 4]
        classes = tf.where(self.weights > 0, devices.as_index(labels.upds[..., 5]), -1)
        self.classes = tf.one_hot(classes, logits.shape[-1] - 5)
        self.is_taken = tf.minimum(tf.reshape(labels.true_conf, [-1, level.num_slots]), 1.0)

    def own(self, per_slot: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(per_slot, self._places[..., None])

    def slot_sum(self, per_row: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(per_row, self._places, self._num_places)

    def slot_max(self, per_row: tf.Tensor) -> tf.Tensor:
        highest = tf.math.unsorted_segment_max(per_row, self._places, self._num_places)
        return tf.maximum(highest, 0.0)


def _darknet_box_loss(
    rows: _Rows, slots: tf.Tensor, weights: tf.Tensor, level: Level, rules: LossRules
) -> tf.Tensor:
    """Darknet hands the gradient of a box, in fractions of the image, straight to its logits."""

    def loss_of(guess: tf.Tensor) -> tf.Tensor:
        fit = overlap(_sides(rows.boxes), _sides(guess), rules.box_loss_type, darknet=True)
        return weights * (1 - fit)

    logits = rows.logits[..., :4]
    if level.box_type == "anchor_free":
        return _sum(loss_of(level.decode(logits, slots) / level.cells))
    fixed = tf.stop_gradient(logits)
    guess = level.decode(fixed, slots) / level.cells
    with tf.GradientTape() as tape:
        tape.watch(guess)
        loss = loss_of(guess)
    slope = tape.gradient(loss, guess)
    if level.box_type == "original":
        slope *= tf.exp(tf.minimum(fixed, MAX_LOGIT) * [0.0, 0.0, 1.0, 1.0])
    # Clipped here, the limit depends on neither the batch's size nor the loss scale.
    slope = tf.clip_by_value(slope, -rules.max_delta, rules.max_delta)
    return _sum(loss + tf.reduce_sum(_with_slope(0.0, logits, slope), axis=-1))


def _best_overlap(logits: tf.Tensor, boxes: tf.Tensor, level: Level, kind: str) -> tf.Tensor:
    """[B, slots]: how well each prediction fits any box. The loop spends nothing on padding."""
    guess = _sides(level.decode(tf.stop_gradient(logits[..., :4]), level.slots()) / level.cells)
    boxes = to_centres(boxes)
    ends = tf.where(boxes[..., 2] > 0, devices.indices(boxes.shape[1]) + 1, 0)
    count = tf.cast(tf.reduce_max(ends), tf.int32)

    def visit(index: tf.Tensor, best: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        truth = _sides(tf.gather(boxes, index, axis=1)[:, None])
        return index + 1, tf.ensure_shape(tf.maximum(best, overlap(truth, guess, kind)), best.shape)

    start = (0, tf.zeros_like(guess[0]))
    return tf.while_loop(lambda index, _: index < count, visit, start, parallel_iterations=1)[1]


def _with_slope(value: tf.Tensor | float, inputs: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
    """`value`, whose gradient with respect to `inputs` is `slope`."""
    return tf.stop_gradient(value) + tf.stop_gradient(slope) * (inputs - tf.stop_gradient(inputs))


def _entropy(targets: tf.Tensor, logits: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    targets = targets + smoothing * (0.5 - targets) if smoothing else targets
    return tf.nn.softplus(logits) - targets * logits


def _sides(boxes: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack(boxes, 4, axis=-1)


def _sum(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values, axis=1)
