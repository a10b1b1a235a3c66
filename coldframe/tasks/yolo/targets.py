"""YOLO's sparse labels: which slots of which level answer for each box.

Every box gets a fixed number of candidate slots and a flag for each, so shapes are static. The
training step takes the candidates as they are; the input pipeline packs the chosen ones.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from coldframe.ops.padding import pad_max_instances
from coldframe.ops.tuning import devices
from coldframe.tasks.yolo.boxes import Level, shape_iou, to_centres

ANCHOR_FREE_ROWS = 2000
NEIGHBOURS = ((0, 0), (-1, 0), (0, -1), (1, 0), (0, 1))
"""As x, y."""


class Matching(NamedTuple):
    threshold: float = 0.25
    """Below 1, the least IoU of a matching anchor; from 1, the limit on the ratio of sides."""
    use_tie_breaker: bool = True
    best_matches_only: bool = False
    darknet: bool = False
    level_limits: list[float] | None = None
    """Set for anchor-free assignment."""


class Candidates(NamedTuple):
    slots: tf.Tensor
    """[B, M, N, 3] row, column and anchor, always within the grid."""
    chosen: tf.Tensor
    """[B, M, N]."""


class SparseLabels(NamedTuple):
    """Of one level. The leading axis is absent once they are packed."""

    inds: tf.Tensor
    """[B, K, 3] row, column and anchor."""
    upds: tf.Tensor
    """[B, K, 6] centre x, centre y, width, height, weight and class. Padding is all zeros."""
    true_conf: tf.Tensor
    """[B, h, w, A, 1] the summed weights of each slot's assignments."""


class Labeller:
    """Labels [B, M, 4] boxes, as ymin, xmin, ymax, xmax in fractions of the image.

    Their [B, M] classes are -1 for padding. `levels` run from fine to coarse.
    """

    def __init__(self, levels: Mapping[str, Level], matching: Matching) -> None:
        self.levels, self.matching = dict(levels), matching

    def labels(
        self, boxes: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor | None = None
    ) -> dict[str, SparseLabels]:
        """Every assignment of a batch, with padding between them. Nothing is cut."""
        classes = tf.cast(classes, tf.float32)[..., None]
        weights = tf.ones_like(classes) if weights is None else weights[..., None]
        values = tf.concat([to_centres(boxes), weights, classes], axis=-1)
        batch, labels = tf.shape(boxes)[0], {}
        for name, (slots, chosen) in self.candidates(boxes, classes[..., 0]).items():
            level, count = self.levels[name], tf.shape(boxes)[1] * chosen.shape[2]
            inds = tf.reshape(slots * devices.as_index(chosen)[..., None], [batch, count, 3])
            upds = values[:, :, None] * tf.cast(chosen, tf.float32)[..., None]
            upds = tf.reshape(upds, [batch, count, 6])
            counts = tf.math.unsorted_segment_sum(
                upds[..., 4], level.number(inds), batch * level.num_slots
            )
            labels[name] = SparseLabels(inds, upds, tf.reshape(counts, [-1, *level.shape, 1]))
        return labels

    def packed(
        self,
        boxes: tf.Tensor,
        classes: tf.Tensor,
        max_num_instances: int,
        weights: tf.Tensor | None = None,
    ) -> tuple[dict[str, SparseLabels], tf.Tensor]:
        """The labels of one image's [n, 4] boxes in lists of fixed length, and the rows cut."""
        labels, cut = {}, 0
        by_level = self.labels(
            boxes[None], classes[None], None if weights is None else weights[None]
        )
        for index, (name, batch) in enumerate(by_level.items()):
            keep = tf.where(batch.upds[0, :, 4] > 0)[:, 0]
            limit = max_num_instances * (1 if self.matching.darknet else 6 - index)
            if self.matching.level_limits is not None:
                places = tf.gather(self.levels[name].number(batch.inds)[0], keep)
                keep, limit = tf.gather(keep, tf.argsort(places, stable=True)), ANCHOR_FREE_ROWS
            inds, upds = (pad_max_instances(rows[0], limit, indices=keep) for rows in batch[:2])
            labels[name] = SparseLabels(inds, upds, batch.true_conf[0])
            cut += tf.maximum(tf.size(keep) - limit, 0)
        return labels, cut

    def is_assigned(self, boxes: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        """[B, M]: whether any slot answers for a box."""
        chosen = [found.chosen for found in self.candidates(boxes, classes).values()]
        return tf.reduce_any(tf.concat(chosen, axis=-1), axis=-1)

    def candidates(self, boxes: tf.Tensor, classes: tf.Tensor) -> dict[str, Candidates]:
        boxes, is_real = to_centres(boxes), classes >= 0
        if self.matching.level_limits is None:
            return self._by_anchor(boxes, is_real)
        limits = [0.0, *self.matching.level_limits, math.inf]
        return {
            name: self._by_distance(boxes, is_real, level, *limits[index : index + 2])
            for index, (name, level) in enumerate(self.levels.items())
        }

    def _by_anchor(self, boxes: tf.Tensor, is_real: tf.Tensor) -> dict[str, Candidates]:
        fit, matches = self._matches(boxes)
        found, flags, end = {}, matches & is_real[..., None], 0
        for name, level in self.levels.items():
            # Sliced, since a GPU cannot split booleans.
            start, end = end, end + len(level.anchors)
            own_fit, own_flags = fit[..., start:end], flags[..., start:end]
            # [B, M, A, P]: anchors from the best fit on, and each one's points.
            anchors = devices.as_index(tf.math.top_k(own_fit, len(level.anchors)).indices)
            is_anchor = anchors[..., None] == devices.indices(len(level.anchors))
            is_match = tf.reduce_any(is_anchor & own_flags[:, :, None], axis=-1)
            cells, is_near = self._points(boxes, level)
            chosen = is_match[..., None] & is_near[:, :, None]
            slots = cells[:, :, None] + anchors[..., None, None] * [0, 0, 1]
            shape = [tf.shape(boxes)[0], tf.shape(boxes)[1], chosen.shape[2] * chosen.shape[3]]
            found[name] = Candidates(tf.reshape(slots, [*shape, 3]), tf.reshape(chosen, shape))
        return found

    def _matches(self, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For the anchors of all levels: how well each fits, and whether it is assigned."""
        matching, first = self.matching, next(iter(self.levels.values()))
        anchors = [anchor for level in self.levels.values() for anchor in level.anchors]
        sizes = boxes[..., 2:] * [first.columns * first.stride, first.rows * first.stride]
        if matching.threshold < 1:
            fit = shape_iou(sizes, tf.constant(anchors, tf.float32))
            passes = fit >= matching.threshold
        else:
            ratios = tf.maximum(sizes[..., None, :], 1e-6) / anchors
            fit = -tf.reduce_max(tf.maximum(ratios, 1 / ratios), axis=-1)
            passes = -fit < matching.threshold
        if matching.best_matches_only:
            return fit, passes
        is_best = tf.argmax(fit, -1, devices.index_type())[..., None] == devices.indices(
            len(anchors)
        )
        return fit, is_best | passes if matching.use_tie_breaker else is_best

    def _points(self, boxes: tf.Tensor, level: Level) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, M, P, 3] slots of anchor 0 around each centre, and which of them can reach it."""
        reach = 0.0 if self.matching.darknet else (level.scale_xy - 1) / 2
        grid = level.cells[:2]
        centre = boxes[..., :2] * grid
        is_near = tf.ones_like(centre[..., :1], tf.bool)
        if reach:
            within = centre - tf.floor(centre)
            before = (within < reach) & (centre > 1)
            after = (within > 1 - reach) & (centre < grid - 1)
            is_near = tf.concat([is_near, before, after], axis=-1)
        steps = tf.constant(NEIGHBOURS if reach else NEIGHBOURS[:1], tf.float32)
        return _slots(tf.floor(centre[:, :, None] + reach * steps), level), is_near

    def _by_distance(
        self, boxes: tf.Tensor, is_real: tf.Tensor, level: Level, least: float, most: float
    ) -> Candidates:
        """Looks only at a window around each centre, since no other cell can qualify."""
        pixels = (boxes * (level.cells * level.stride))[:, :, None]
        centre, size, radius = pixels[..., :2], pixels[..., 2:], level.scale_xy * level.stride
        side = range(math.ceil(2 * level.scale_xy) + 1)
        cells = tf.floor((centre - radius) / level.stride - 0.5)
        cells += tf.constant([[x, y] for y in side for x in side], tf.float32)
        points = (cells + 0.5) * level.stride
        is_near = (points > centre - radius) & (points < centre + radius)
        exists = (cells >= 0) & (cells < level.cells[:2])
        furthest = tf.maximum(points - (centre - size / 2), centre + size / 2 - points)
        furthest = tf.reduce_max(furthest, axis=-1)
        chosen = tf.reduce_all(is_near & exists, axis=-1) & is_real[..., None]
        chosen &= (furthest >= least) & (furthest <= most)
        slots = _slots(cells, level)
        if self.matching.use_tie_breaker:
            batch, count = tf.shape(boxes)[0], tf.shape(boxes)[1] * len(side) ** 2
            area = tf.where(chosen, tf.reduce_prod(size, axis=-1), math.inf)
            places = tf.reshape(level.number(tf.reshape(slots, [batch, count, 3])), tf.shape(area))
            smallest = tf.math.unsorted_segment_min(area, places, batch * level.num_slots)
            chosen &= area == tf.gather(smallest, places)
        return Candidates(slots, chosen)


def _slots(cells: tf.Tensor, level: Level) -> tf.Tensor:
    """The first slot of the grid's nearest cell to each [..., 2] x, y."""
    inside = tf.maximum(tf.minimum(cells, level.cells[:2] - 1), 0.0)
    column, row = devices.columns(devices.as_index(inside))
    return tf.stack([row, column, tf.zeros_like(row)], axis=-1)
