import numpy as np
import pytest
import tensorflow as tf

from coldframe.ops.nms import non_max_suppression, top_candidates


@pytest.mark.parametrize("per_class", [True, False])
def test_nms_equals_tensorflows_own(per_class):
    generator = np.random.default_rng(1)
    low = generator.uniform(0, 30, (2, 60, 2))
    boxes = np.concatenate([low, low + generator.uniform(10, 30, low.shape)], -1).astype("f")
    scores = generator.uniform(size=(2, 60)).astype("f") * np.float32([[1], [0.25]])
    classes = generator.integers(0, 3, (2, 60), np.int32)
    kept, is_real = non_max_suppression(
        *map(tf.constant, (boxes, scores, classes)),
        iou_threshold=0.4,
        score_threshold=0.2,
        max_detections=20,
        per_class=per_class,
    )
    for image in range(2):
        apart = boxes[image] + np.float32(1000 * per_class * classes[image, :, None])
        expected = tf.image.non_max_suppression(apart, scores[image], 20, 0.4, 0.2)
        np.testing.assert_array_equal(kept[image][is_real[image]], expected)


def test_top_candidates_are_the_best_of_all_anchor_and_class_pairs():
    scores = np.random.default_rng(2).normal(size=(2, 30, 4)).astype("f")
    values, anchors, classes = top_candidates(tf.constant(scores), 9)
    np.testing.assert_array_equal(values, -np.sort(-scores.reshape(2, -1))[:, :9])
    np.testing.assert_array_equal(values, scores[[[0], [1]], anchors, classes])
