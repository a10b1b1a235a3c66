import tracemalloc

import numpy as np
import pytest

from coldframe.records.pose_profiles import STD16
from coldframe.tasks.pose.retrieval import RetrievalEvaluator, nearest, nearest_aligned, np_mpjpe


def test_alignment_removes_scale_and_leaves_the_mean_distance():
    # Shrinking the cross by half fits best, and leaves every point half a unit off.
    cross = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    assert np_mpjpe(cross * [1, 0, 0], 7 * cross + 2) == pytest.approx(0.5)


def test_hits_count_poses_that_look_alike_for_both_orders_of_the_cameras():
    poses = np.random.default_rng(0).normal(size=(12, 16, 3)) * 5
    poses[:, STD16.is_anchor] /= 5
    poses[1] = 2 * poses[0] + 1
    # From camera 0, poses 0 and 1 find each other, which hits, and pose 2 finds itself third.
    first, second = np.arange(12.0) * 10, np.arange(12.0) * 10
    second[:2], first[2] = (10, 0), 34
    evaluator = RetrievalEvaluator(STD16, 0.1)
    for pose, *embeddings in zip(poses, first, second, strict=True):
        views = np.stack([pose, pose])
        prediction = {"embedding": np.c_[embeddings], "normalized_keypoints": views}
        evaluator.update({"keypoints_3d": views}, prediction)
    metrics = evaluator.result().metrics
    assert (metrics["hit@1"], metrics["hit@5"]) == pytest.approx((11 / 12, 1))
    assert metrics["baseline_hit@1"] == 1


def test_the_baseline_sees_through_turns_in_the_picture_but_not_through_mirrors():
    poses = np.random.default_rng(0).normal(size=(5, 13, 2))
    index = np.concatenate([poses * [1, -1], 3 * poses[..., ::-1] * [1, -1] + 4])
    assert nearest_aligned(poses, index, 1)[:, 0].tolist() == [5, 6, 7, 8, 9]


def test_search_is_exact_and_never_holds_all_distances():
    points = np.random.default_rng(0).normal(size=(5000, 4))
    tracemalloc.start()
    found = nearest(points, points, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 5000**2 / 4
    for row in (0, 2500, 4999):
        expected = np.linalg.norm(points - points[row], axis=1).argsort()[:3]
        assert found[row].tolist() == expected.tolist()
