import numpy as np
import pytest
import tensorflow as tf

from coldframe.tasks.keypoints import heatmaps


def gaussians(points, sigma=1.5, size=(12, 16)):
    y, x = np.mgrid[: size[0], : size[1]][..., None]
    distances = (y - points[:, 0]) ** 2 + (x - points[:, 1]) ** 2
    return tf.constant(np.exp(-distances / (2 * sigma**2))[None], tf.float32)


@pytest.mark.parametrize("sigma", [0.6, 3.0])
def test_peaks_are_found_between_cells_and_just_past_the_edge(sigma):
    points = np.array([[5.3, 8.8], [4.5, 7.5], [0.2, 15.7], [-0.4, 0.0], [11.9, 3.0]])
    found, values = heatmaps.find_peaks(gaussians(points, sigma))
    np.testing.assert_allclose(found[0], points, atol=1e-3)
    assert float(values[0, 0]) == pytest.approx(np.exp(-0.13 / (2 * sigma**2)))


def test_the_stronger_of_two_peaks_wins_and_a_flat_map_stays_finite():
    two = gaussians(np.array([[2.0, 12.25]])) + 0.9 * gaussians(np.array([[9.0, 3.0]]))
    found, _ = heatmaps.find_peaks(tf.concat([two, 0 * two, -two], axis=3))
    np.testing.assert_allclose(found[0, 0], [2, 12.25], atol=1e-3)
    assert np.isfinite(found).all()


def test_divergence_is_zero_at_the_target_and_asks_an_absent_part_to_be_flat():
    targets = gaussians(np.array([[5.0, 8.0], [5.0, 8.0]]), sigma=3)
    is_there = tf.constant([[True, False]])
    entropy = -np.sum((p := targets[..., 0] / np.sum(targets[..., 0])) * np.log(p))
    flat = heatmaps.softmax_divergence(0 * targets, targets, is_there)
    np.testing.assert_allclose(flat, [[np.log(12 * 16) - entropy, 0]], atol=1e-4)
    fitted = heatmaps.softmax_divergence(tf.math.log(targets) + 3, targets, is_there)[0]
    assert abs(fitted[0]) < 1e-4 < fitted[1]


def test_the_mass_near_a_point_is_that_of_its_square():
    flat = heatmaps.spatial_softmax(tf.zeros([1, 12, 16, 2]))
    mass = heatmaps.mass_near(flat, tf.constant([[[5.0, 5.0], [0.0, 0.0]]]), 2)
    np.testing.assert_allclose(mass, [[25 / 192, 9 / 192]], rtol=1e-5)


def rounded_otherwise(maps, copies=64):
    """A batch of the same [h, w, P] maps, as runtimes that add in other orders would give them."""
    errors = np.random.default_rng(1).uniform(-3e-7, 3e-7, (copies, *maps.shape))
    return tf.constant(maps * (1 + errors), tf.float32)


def test_a_peak_with_only_two_cells_above_zero_stays_on_its_cell():
    maps = np.full((12, 16, 3), -0.001)
    maps[5, 9] = 0.9
    maps[5, [6, 8, 11], [0, 1, 2]] = 0.4
    found, _ = heatmaps.find_peaks(rounded_otherwise(maps))
    np.testing.assert_allclose(found, np.broadcast_to([5, 9], found.shape), atol=1e-4)


@pytest.mark.parametrize("kind", ["noise", "plateau", "sharp"])
def test_rounding_does_not_move_a_peak(kind):
    noise = np.random.default_rng(0).normal(size=(6, 40, 200))
    maps = {"noise": noise, "plateau": np.minimum(noise, 1), "sharp": np.exp(8 * (noise - 3))}
    found, _ = heatmaps.find_peaks(rounded_otherwise(maps[kind]))
    assert np.ptp(found, axis=0).max() < 0.01
