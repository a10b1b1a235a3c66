"""Cross-view pose retrieval: does one camera's view of a pose find it among another's?"""

import zlib
from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.evaluation.base import Resampling, Scores
from coldframe.records.pose_keys import POSE_KEYS
from coldframe.records.pose_profiles import KeypointProfile

RANKS = (1, 5, 10)
CELLS_PER_BLOCK = 2**20
"""Queries are taken in blocks of this many distances, so memory is linear in the index."""


def np_mpjpe(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Mean joint distance of normalised [..., K, 3] poses, once `sources` are aligned to `targets`.

    Alignment is by rotation without reflection, scale and translation.
    """
    targets, sources = (p - p.mean(axis=-2, keepdims=True) for p in (targets, sources))
    left, values, right = np.linalg.svd(sources.swapaxes(-1, -2) @ targets)
    sign = np.sign(np.linalg.det(left @ right))
    left[..., -1] *= sign[..., None]
    values[..., -1] *= sign
    scale = values.sum(axis=-1) / np.maximum(np.square(sources).sum(axis=(-2, -1)), 1e-12)
    aligned = scale[..., None, None] * sources @ (left @ right)
    return np.linalg.norm(aligned - targets, axis=-1).mean(axis=-1)


def nearest(queries: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """For [Q, D] queries, the rows of the nearest in [N, D], nearest first: [Q, min(count, N)]."""
    halves = np.square(index).sum(axis=1) / 2
    return _least(lambda rows: halves - queries[rows] @ index.T, len(queries), len(index), count)


def nearest_aligned(queries: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """As `nearest`, for [.., K, 2] poses, by what is left after Procrustes alignment in 2D."""

    def unit(poses: np.ndarray) -> np.ndarray:
        # As complex numbers, the best rotation and scale are one inner product.
        points = poses[..., 0] + 1j * poses[..., 1]
        points = points - points.mean(axis=-1, keepdims=True)
        return points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-12)

    queries, index = unit(queries), unit(index).conj()
    return _least(lambda rows: -np.abs(queries[rows] @ index.T), len(queries), len(index), count)


def _least(costs_of: Any, queries: int, size: int, count: int) -> np.ndarray:
    count, step = min(count, size), max(CELLS_PER_BLOCK // size, 1)
    found = np.empty((queries, count), int)
    for start in range(0, queries, step):
        rows = slice(start, start + step)
        costs = costs_of(rows)
        best = np.argpartition(costs, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(costs, best, axis=1).argsort(axis=1, kind="stable")
        found[rows] = np.take_along_axis(best, order, axis=1)
    return found


class RetrievalEvaluator:
    """Every pose from one camera queries all poses from another, for each ordered pair of cameras.

    hit@k is the share of queries with a pose within `hit_distance` among their k nearest.
    """

    def __init__(self, profile: KeypointProfile, hit_distance: float) -> None:
        self._profile, self._hit_distance = profile, hit_distance
        self._rows: list[tuple[np.ndarray, ...]] = []

    def update(self, example: Mapping[str, Any], prediction: Mapping[str, Any]) -> None:
        pose, views = example[POSE_KEYS.keypoints_3d][0], prediction["normalized_keypoints"]
        self._rows.append(tuple(map(np.array, (pose, prediction["embedding"], views[..., :2]))))

    def result(self) -> Scores:
        if not self._rows:
            return Scores({f"hit@{rank}": None for rank in RANKS})
        poses, embeddings, views = (np.array(c, float) for c in zip(*self._rows, strict=True))
        poses = self._profile.normalised(poses)
        pairs = list(permutations(range(embeddings.shape[1]), 2))
        hits, baseline_hits = (
            np.array([self._hits(poses, find(x[:, a], x[:, b], RANKS[-1])) for a, b in pairs])
            for find, x in ((nearest, embeddings), (nearest_aligned, views))
        )
        learnt, baseline = hits.mean(axis=2), baseline_hits.mean(axis=2)
        names = [f"hit@{rank}" for rank in RANKS]
        mean, baseline_mean = learnt.mean(axis=0).tolist(), baseline.mean(axis=0).tolist()
        metrics = dict(zip(names, mean, strict=True))
        metrics |= dict(zip([f"baseline_{name}" for name in names], baseline_mean, strict=True))
        by_pair = [[f"{a} to {b}", *learnt[at].tolist()] for at, (a, b) in enumerate(pairs)]
        overall = [["embedding", *mean], ["baseline: aligned 2D poses", *baseline_mean]]
        tables = [
            Table("Retrieval by pair of cameras", ["cameras", *names], by_pair),
            Table(f"Cross-view retrieval among {len(poses):,} poses", ["method", *names], overall),
        ]
        few = f"With {len(poses)} poses in the index, hit@{RANKS[-1]} is 1 for any model."
        scores = Scores(metrics, tables, [few] if len(poses) <= RANKS[-1] else [])
        # Only the queries are drawn again. The index stays whole.
        shares = dict(zip(names, hits.mean(axis=0) / len(poses), strict=True))
        keys = [f"{zlib.crc32(row[0].tobytes()):08x}" for row in self._rows]
        scores.resampling = Resampling(keys, lambda counts: {n: counts @ shares[n] for n in names})
        return scores

    def _hits(self, poses: np.ndarray, found: np.ndarray) -> np.ndarray:
        """[ranks, queries]: whether there is a hit."""
        waiting, hits = np.arange(len(poses)), np.ones((RANKS[-1], len(poses)), bool)
        for rank in range(RANKS[-1]):
            if rank < found.shape[1] and len(waiting):
                distances = np_mpjpe(poses[waiting], poses[found[waiting, rank]])
                waiting = waiting[distances >= self._hit_distance]
            hits[rank, waiting] = False
        return hits[[rank - 1 for rank in RANKS]]
