"""Pose geometry, per-row randomness and embedding losses."""

import math

import numpy as np
import pytest
import tensorflow as tf

from coldframe.errors import ConfigError
from coldframe.ops.row_random import row_normal, row_uniform
from coldframe.records.cameras import project
from coldframe.records.pose_profiles import KeypointProfile, keypoint_profiles
from coldframe.tasks.pose.geometry import normalise_pose, pairwise_np_mpjpe
from coldframe.tasks.pose.losses import Match, contrastive_loss, triplet_loss, unit_gaussian_kl
from coldframe.tasks.pose.retrieval import np_mpjpe
from tests.tasks.pose.samples import COCO13, H36M17, STD16

TORSO_2D = {
    "LEFT_HIP": (9, 4),
    "RIGHT_HIP": (9, 6),
    "LEFT_SHOULDER": (5, 3),
    "RIGHT_SHOULDER": (6, 6),
}
TRUNK_3D = [(1, 1, 1), (1, 4, 5), (1, 4, 10)]


@pytest.mark.parametrize(
    ("name", "names", "torso", "expected"),
    [
        # The origin is (9, 5), and the longest distance 5.
        ("2DSTD13", COCO13, TORSO_2D, [-0.9, -0.5]),
        # The origin is (1, 1, 1), and the trunk 5 + 5 long.
        ("3DSTD16", STD16, dict(zip(["PELVIS", "SPINE", "NECK"], TRUNK_3D, strict=True)), -0.1),
        (
            "LEGACY_3DH36M17",
            H36M17,
            dict(zip(["Hip", "Spine", "Thorax"], TRUNK_3D, strict=True)),
            -0.1,
        ),
    ],
)
def test_normalisation_follows_the_profile(name, names, torso, expected):
    profile = keypoint_profiles.get(name)
    assert list(profile.names) == names
    points = np.array([torso.get(joint, [0] * profile.dimensions) for joint in names], np.float32)
    for result in (profile.normalised(points), normalise_pose(tf.constant(points), profile)):
        np.testing.assert_allclose(result[-1], expected, rtol=1e-6)


def test_a_profile_must_use_its_own_names():
    with pytest.raises(ConfigError, match="Did you mean tail"):
        KeypointProfile(["nose", "tail"], 2, origin=["nose"], scale=[("nose", "tale")])


def test_cameras_turn_look_down_and_enlarge_what_is_near():
    nearer = np.array([[0.0, 0.0, -1.0]])
    np.testing.assert_allclose(project(nearer, 90, 0, 0, 5), [[0, 1]], atol=1e-9)
    np.testing.assert_allclose(project(nearer, 0, 90, 0, 5), [[1, 0]], atol=1e-9)
    np.testing.assert_allclose(project(np.array([[1.0, 2, -1]]), 0, 0, 0, 2), [[2, 4]])


def test_closed_form_alignment_equals_that_by_svd():
    random = np.random.default_rng(0)
    poses = random.normal(size=(12, 16, 3)) * [1, 0.3, 0.1]
    poses[1] = poses[0] * [1, -1, 1]  # A mirror image.
    poses[2] = 3 * poses[0] * [-1, -1, 1] + 5  # Half a turn, larger, elsewhere.
    poses[3, :, 2], poses[4] = 0, 0  # Flat, and a single point.
    found = pairwise_np_mpjpe(*(tf.constant(p, tf.float32) for p in (poses[:7], poses))).numpy()
    np.testing.assert_allclose(found, np_mpjpe(poses[:7, None], poses[None]), atol=2e-4)
    assert found[0, 2] < 1e-4 and found[0, 1] > 0.1


def test_a_rows_draws_depend_on_its_seed_alone_and_are_well_spread():
    seeds = tf.constant([[2**40 * (row % 2), row // 2] for row in range(2000)], tf.int64)
    values = row_uniform(seeds, [3], 0).numpy()
    np.testing.assert_array_equal(row_uniform(seeds[7], [3], 0), values[7])
    columns = np.column_stack([values, row_uniform(seeds, [3], 1), np.roll(values, 1, axis=0)])
    np.testing.assert_allclose(np.cov(columns.T) * 12, np.eye(9), atol=0.1)
    normal = row_normal(seeds, [2, 5], 0).numpy()
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.03)


def test_match_distance_averages_probabilities_over_all_pairs_of_samples():
    first, second = tf.constant([[[0.0], [1.0]]]), tf.constant([[[3.0], [5.0]]])
    chances = [1 / (1 + math.exp(2 * gap - 4)) for gap in (3, 5, 2, 4)]
    assert Match(2.0, 4.0).distance(first, second).numpy()[0] == pytest.approx(
        -math.log(np.mean(chances))
    )


@pytest.mark.parametrize(
    ("is_negative", "chosen"),
    [([1, 1, 1, 1], 2.2), ([1, 1, 0, 1], 2.5), ([1, 1, 0, 0], 1.5), ([0, 0, 0, 0], None)],
)
def test_the_negative_is_the_nearest_beyond_the_positive_or_else_the_farthest(is_negative, chosen):
    def distance(gap):
        return math.log(1 + math.exp(gap))

    candidates = tf.reshape([1.0, 1.5, 2.2, 2.5], [4, 1, 1])
    positive, allowed = tf.constant([distance(2)]), tf.cast([is_negative], tf.bool)
    loss = triplet_loss(Match(1.0, 0.0), tf.zeros([1, 1, 1]), positive, candidates, allowed, 0.7)
    assert float(loss[0]) == pytest.approx(
        distance(2) - distance(chosen) + 0.7 if chosen else 0, abs=1e-5
    )


def test_contrast_is_with_both_views_of_each_negative_and_with_nothing_else():
    points = tf.constant([[[0.0], [1.0]], [[2.0], [3.0]], [[0.1], [0.2]]])
    loss = contrastive_loss(points[:1], points, tf.constant([[False, True, False]]), 0.5)
    sides = [math.log(1 + math.exp(1 - a) + math.exp(1 - b)) for a, b in ((4, 9), (1, 4))]
    assert float(loss[0]) == pytest.approx(np.mean(sides), rel=1e-5)


def test_the_prior_is_the_divergence_from_a_unit_gaussian():
    found = unit_gaussian_kl(tf.constant([0.0, 3.0]), tf.constant([1.0, 2.0]))
    assert float(found) == pytest.approx(6 - math.log(2))
