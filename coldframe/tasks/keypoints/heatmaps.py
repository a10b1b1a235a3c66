"""Gaussian heatmaps: drawing them, comparing them, and reading points back from them.

Heatmaps are [B, h, w, P]. Points are y, x in cells, where (0, 0) is the first cell's own place.
"""

from typing import NamedTuple

import tensorflow as tf

FLOOR = 1e-8
FIT_RADIUS = 3
"""Cells around a peak that locate it. Three alone would follow a deconvolution's ripple."""
TIE = 1e-5
"""Cells within this share of a map's range from its maximum differ only by rounding."""
MIN_BEND = 1e-4
"""How much a third cell must weigh, beside the best two, for a parabola to be fitted."""


class Gaussians(NamedTuple):
    """N bumps in each of P channels."""

    centres: tf.Tensor
    """[..., N, P, 2]."""
    sigmas: tf.Tensor
    """[..., N, P], in cells."""
    heights: tf.Tensor
    """[..., N, P]: 1, or 0 for one that is not there."""

    def draw(self, size: tuple[int, int]) -> tf.Tensor:
        """Their sum in each channel, as [..., h, w, P]. None is cut off or normalised."""
        # A Gaussian is a column times a row, so the sum over N is one matrix product, and only
        # h + w exponentials are needed for each.
        y, x, sigmas, heights = (
            tf.linalg.matrix_transpose(values)[..., None]
            for values in (*tf.unstack(self.centres, 2, axis=-1), self.sigmas, self.heights)
        )
        rate = -0.5 / tf.maximum(tf.square(sigmas), FLOOR)
        columns = tf.exp(rate * tf.square(_cells(size[0]) - y)) * heights
        rows = tf.exp(rate * tf.square(_cells(size[1]) - x))
        planes = tf.matmul(columns, rows, transpose_a=True)
        *batch, parts, height, width = range(planes.shape.rank)
        return tf.transpose(planes, [*batch, height, width, parts])

    def of_partners(self, order: list[int]) -> "Gaussians":
        """Each channel with its partner's bumps. A part that is its own partner gets none."""
        is_paired = [float(partner != part) for part, partner in enumerate(order)]
        return Gaussians(
            tf.gather(self.centres, order, axis=-2),
            tf.gather(self.sigmas, order, axis=-1),
            tf.gather(self.heights, order, axis=-1) * is_paired,
        )

    @classmethod
    def join(cls, terms: list["Gaussians"]) -> "Gaussians":
        fields = zip(zip(*terms, strict=True), (-3, -2, -2), strict=True)
        return cls(*(tf.concat(values, axis) for values, axis in fields))


def find_peaks(heatmaps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The place [B, P, 2] and value [B, P] of each channel's maximum, between cells.

    A parabola is fitted to the logarithm around the highest cell. That is exact for a Gaussian,
    also for one up to a cell beyond the edge. Of cells that tie, the first is taken, so that every
    runtime and batch size finds the same place on a plateau.
    """
    _, height, width, _ = heatmaps.shape
    row_peaks = tf.reduce_max(heatmaps, axis=2)
    peaks = tf.reduce_max(row_peaks, axis=1)
    level = (peaks - TIE * (peaks - tf.reduce_min(heatmaps, axis=[1, 2])))[:, None]
    y = _first_to_reach(level, row_peaks)
    x = _first_to_reach(level, tf.reduce_sum(heatmaps * _near(y, height, 0)[:, :, None], axis=1))
    down = tf.reduce_sum(heatmaps * _near(x, width, FIT_RADIUS)[:, None], axis=2)
    across = tf.reduce_sum(heatmaps * _near(y, height, FIT_RADIUS)[:, :, None], axis=1)
    return tf.stack([_refine(down, y), _refine(across, x)], -1), peaks


def mass_near(heatmaps: tf.Tensor, points: tf.Tensor, radius: float) -> tf.Tensor:
    """[B, P]: each channel's sum over the square of cells within `radius` of its point."""
    _, height, width, _ = heatmaps.shape
    rows = tf.reduce_sum(heatmaps * _near(points[..., 1], width, radius)[:, None], axis=2)
    return tf.reduce_sum(rows * _near(points[..., 0], height, radius), axis=1)


def spatial_softmax(logits: tf.Tensor) -> tf.Tensor:
    """Each channel as a distribution over its cells."""
    powers = tf.exp(logits - tf.reduce_max(logits, axis=[1, 2], keepdims=True))
    return powers / tf.reduce_sum(powers, axis=[1, 2], keepdims=True)


def softmax_divergence(logits: tf.Tensor, targets: tf.Tensor, is_there: tf.Tensor) -> tf.Tensor:
    """[B, P]: KL divergence from the normalised targets, or where not `is_there` from flatness."""
    targets = tf.where(is_there[:, None, None], targets, 1.0)
    targets /= tf.maximum(tf.reduce_sum(targets, axis=[1, 2], keepdims=True), FLOOR)
    logs = logits - tf.reduce_logsumexp(logits, axis=[1, 2], keepdims=True)
    return tf.reduce_sum(tf.math.xlogy(targets, targets) - targets * logs, axis=[1, 2])


def average_mirrored(heatmaps: tf.Tensor, mirrored: tf.Tensor, widths: tf.Tensor) -> tf.Tensor:
    """The mean with the heatmaps of a mirrored crop, in which x stands at `widths` [B] less x."""
    cells = _cells(heatmaps.shape[2])
    weights = tf.maximum(1.0 - tf.abs(widths[:, None, None] - cells[:, None] - cells), 0.0)
    # Some columns have no mirror image, and keep their own value.
    shares = 1.0 + tf.reduce_sum(weights, axis=2)[:, None, :, None]
    return (heatmaps + mix_columns(mirrored, weights)) / shares


def mix_columns(images: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """[B, h, w, C] images whose column i is the sum of `weights[b, i, j]` times column j."""
    _, height, width, channels = images.shape
    columns = tf.reshape(tf.transpose(images, [0, 2, 1, 3]), [-1, width, height * channels])
    return tf.transpose(tf.reshape(weights @ columns, [-1, width, height, channels]), [0, 2, 1, 3])


def _cells(count: int) -> tf.Tensor:
    return tf.range(count, dtype=tf.float32)


def _first_to_reach(level: tf.Tensor, profiles: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.argmax(tf.minimum(profiles, level), 1, output_type=tf.int32), tf.float32)


def _near(places: tf.Tensor, count: int, radius: float) -> tf.Tensor:
    """[B, count, P]: 1 within `radius` of the [B, P] places. Every export format can multiply."""
    return tf.cast(tf.abs(_cells(count)[:, None] - places[:, None]) < radius + 0.5, tf.float32)


def _refine(profiles: tf.Tensor, peaks: tf.Tensor) -> tf.Tensor:
    """The vertex of a least-squares parabola through the logarithms of [B, count, P] profiles."""
    count = profiles.shape[1]
    # Low cells weigh little: their logarithm is mostly noise.
    weights = tf.maximum(profiles, 0.0) * _near(peaks, count, FIT_RADIUS)
    weights /= tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), FLOOR)

    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(weights * values, axis=1, keepdims=True)

    # In polynomials that are orthogonal under these weights, each coefficient is one quotient.
    # Cells count from the peak, which keeps the digits that a sharp one needs.
    cells = _cells(count)[:, None] - peaks[:, None]
    centre = mean(cells)
    line = cells - centre
    spread = tf.maximum(mean(line * line), FLOOR)
    skew = mean(line * line * line) / spread
    bowl = line * line - skew * line - spread
    logs = tf.math.log(tf.maximum(weights, FLOOR))
    logs -= mean(logs)
    # Any parabola passes through two cells. The quotient is then rounding error over zero.
    bend = mean(bowl * bowl)
    is_fitted = tf.cast(bend > MIN_BEND * spread, tf.float32)
    curvature = -is_fitted * mean(logs * bowl) / tf.maximum(bend, FLOOR)
    vertex = centre + 0.5 * (skew + mean(logs * line) / spread / tf.maximum(curvature, 1e-4))
    step = tf.clip_by_value(vertex[:, 0], -1.0, 1.0)
    return peaks + step * tf.cast(curvature[:, 0] > 1e-4, tf.float32)
