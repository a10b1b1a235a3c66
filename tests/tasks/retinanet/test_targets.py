import numpy as np
import pytest
import tensorflow as tf

from coldframe.ops.boxes import decode_boxes
from coldframe.tasks.retinanet.anchors import Anchors
from coldframe.tasks.retinanet.targets import BoxLabels, Thresholds, search_all, search_near

ANCHORS = np.array([[0, 0, 10, 10], [0, 5, 10, 15], [0, 20, 10, 30], [50, 50, 60, 60]], np.float32)


def assign(boxes, classes, weights=None, thresholds=(0.5, 0.3)):
    weights = weights or [1.0] * len(classes)
    batch = tf.constant([boxes], tf.float32), tf.constant([classes]), tf.constant([weights])
    targets = search_all(ANCHORS, BoxLabels(*batch), Thresholds(*thresholds))
    return [values[0].numpy() for values in targets]


def test_anchors_run_by_level_row_column_scale_and_ratio():
    anchors = Anchors((16, 32), [3, 4], 2, [0.25, 1.0], 2.0)
    assert anchors.by_level["3"].shape == (2, 4, 16)
    assert anchors.flat.shape == ((8 + 2) * 4, 4)
    # The second cell's centre is (4, 12). A ratio of 1/4 makes a side of 16 into 32 by 8.
    np.testing.assert_allclose(anchors.flat[4:6], [[-12, 8, 20, 16], [-4, 4, 12, 20]])
    np.testing.assert_allclose(anchors.flat[7, 2] - anchors.flat[7, 0], 16 * 2**0.5, rtol=1e-6)


def test_anchors_are_positive_ignored_or_background_by_overlap():
    # The overlaps are 1, 1/3, 0 and 0.
    classes, _, class_weights, box_weights = assign([[0, 0, 10, 10], [0, 0, 0, 0]], [7, -1])
    assert classes.tolist() == [7, -1, -1, -1]
    assert (class_weights.tolist(), box_weights.tolist()) == ([1, 0, 1, 1], [1, 0, 0, 0])


def test_a_box_claims_its_best_anchor_and_the_first_box_wins_a_contest():
    classes, offsets, _, weights = assign([[2, 22, 4, 26], [0, 20, 10, 29]], [1, 2], [0.5, 1.0])
    assert classes.tolist() == [-1, -1, 1, -1] and weights[2] == 0.5
    assert offsets[2] == pytest.approx([-0.2, -0.1, np.log(0.2), np.log(0.4)])
    assert not offsets[[0, 1, 3]].any()
    np.testing.assert_allclose(decode_boxes(offsets[2], ANCHORS[2]), [2, 22, 4, 26], atol=1e-5)


def test_padding_claims_no_anchor():
    classes, offsets, class_weights, _ = assign([[0, 0, 0, 0]], [-1])
    assert (classes == -1).all() and (class_weights == 1).all() and not offsets.any()


@pytest.mark.parametrize("thresholds", [(0.5, 0.5), (0.7, 0.1)])
@pytest.mark.parametrize("anchor_size", [0.5, 4.0])
def test_searching_near_each_box_finds_what_searching_everywhere_does(anchor_size, thresholds):
    anchors = Anchors((96, 160), [3, 4, 5], 3, [0.5, 1.0, 2.0], anchor_size)
    generator = np.random.default_rng(0)
    # From specks to slivers that span the image. Those on a lattice tie between many anchors.
    size = np.exp(generator.uniform(np.log(0.01), np.log([96, 160]), (40, 30, 2)))
    size[10:] = np.sqrt(size[10:] * [96, 160])
    low = generator.uniform(0, [96, 160] - size)
    boxes = np.concatenate([low, low + size], axis=-1)
    boxes[::2] = np.concatenate([4 * np.floor(low / 4), 4 * np.ceil((low + size) / 4)], -1)[::2]
    boxes[:, 5] = boxes[:, 2]
    is_real = np.arange(30) < np.arange(40)[:, None]
    objects = BoxLabels(
        tf.constant(boxes * is_real[..., None], tf.float32),
        tf.constant(np.where(is_real, np.arange(30), -1), tf.int32),
        tf.constant(generator.uniform(0.5, 1, (40, 30)), tf.float32),
    )
    expected = search_all(anchors.flat, objects, Thresholds(*thresholds))
    actual = tf.function(lambda o: search_near(anchors, o, Thresholds(*thresholds)))(objects)
    assert np.sum(expected.classes >= 0) > 500
    for name in ("classes", "class_weights", "box_weights"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)
    np.testing.assert_allclose(actual.boxes, expected.boxes, atol=1e-5)
