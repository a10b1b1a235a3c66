"""Normalising and comparing poses. Points are (y, x) or (y, x, z), on the last axis."""

import tensorflow as tf

from coldframe.records.pose_profiles import MIN_SCALE, KeypointProfile

NEWTON_STEPS = 8


def normalise_pose(points: tf.Tensor, profile: KeypointProfile) -> tf.Tensor:
    """[..., K, dimensions] poses about the profile's origin, at its scale.

    2D points must be in pixels: fractions of an image that is not square distort the pose.
    """
    axis = points.shape.rank - 2
    starts, ends = (tf.gather(points, at, axis=axis) for at in profile.pairs(profile.scale).T)
    lengths = tf.sqrt(tf.reduce_sum(tf.square(starts - ends), axis=-1, keepdims=True))
    combine = tf.reduce_max if profile.dimensions == 2 else tf.reduce_sum
    scale = tf.maximum(combine(lengths, axis=axis, keepdims=True), MIN_SCALE)
    around = tf.gather(points, profile.indices(profile.origin), axis=axis)
    return profile.unit * (points - tf.reduce_mean(around, axis=axis, keepdims=True)) / scale


def pairwise_np_mpjpe(targets: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """[A, B] mean joint distances, once each of [B, K, 3] is aligned to each of [A, K, 3].

    Both are normalised poses. Alignment is by rotation without reflection, scale and translation.
    """
    targets, sources = (p - tf.reduce_mean(p, axis=1, keepdims=True) for p in (targets, sources))
    targets, sizes = _unit(targets)
    sources = tf.transpose(_unit(sources)[0], [2, 0, 1])
    targets = tf.transpose(targets, [2, 0, 1])
    # Pairs lie on the last axes, so that all of the 3x3 algebra is on long vectors.
    covariance = tf.matmul(sources[None], targets[:, None], transpose_b=True)
    transform = _best_transform(covariance)
    aligned = tf.transpose(transform, [0, 2, 3, 1]) @ tf.transpose(sources, [1, 0, 2])[None]
    squares = tf.reduce_sum(tf.math.squared_difference(aligned, targets[:, None]), axis=0)
    return tf.transpose(tf.reduce_mean(tf.sqrt(squares), axis=-1)) * sizes[:, 0]


def _unit(poses: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    sizes = tf.sqrt(tf.reduce_sum(tf.square(poses), axis=[1, 2], keepdims=True))
    return tf.math.divide_no_nan(poses, sizes), sizes


def _best_transform(covariance: tf.Tensor) -> tf.Tensor:
    """Scale times rotation, from the [3, 3, ...] covariances of poses of unit size.

    Markley's closed form (FOAM), since an SVD for every pair costs more than the network does.
    The scale is the largest root of a quartic, which Newton's method nears from above.
    """
    h = [tf.unstack(row, 3) for row in tf.unstack(covariance, 3)]
    cycles = ((1, 2), (2, 0), (0, 1))
    cofactors = [[h[i][k] * h[j][m] - h[i][m] * h[j][k] for k, m in cycles] for i, j in cycles]
    determinant = _dot(h[0], cofactors[0])
    gram = [[_dot(one, other) for other in h] for one in h]
    norm = gram[0][0] + gram[1][1] + gram[2][2]
    cofactor_norm = tf.add_n([_dot(row, row) for row in cofactors])
    scale = tf.sqrt(norm + 2 * tf.sqrt(cofactor_norm + 2 * tf.nn.relu(determinant)))
    for _ in range(NEWTON_STEPS):
        half = (tf.square(scale) - norm) / 2
        value = tf.square(half) - 2 * scale * determinant - cofactor_norm
        scale -= value / tf.maximum(2 * (half * scale - determinant), 1e-6)
    half = (tf.square(scale) - norm) / 2
    factor = scale / tf.maximum(half * scale - determinant, 1e-6)

    def entry(i: int, j: int) -> tf.Tensor:
        column = [row[j] for row in h]
        return (half + norm) * h[i][j] + scale * cofactors[i][j] - _dot(gram[i], column)

    return factor * tf.stack([[entry(i, j) for j in range(3)] for i in range(3)])


def _dot(first: list[tf.Tensor], second: list[tf.Tensor]) -> tf.Tensor:
    return tf.add_n([a * b for a, b in zip(first, second, strict=True)])
