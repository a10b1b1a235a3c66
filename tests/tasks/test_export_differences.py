"""What counts as a difference between a model and its export, and what is only rounding."""

import numpy as np
import pytest

from coldframe.tasks.detection import DetectionServing
from tests.tasks.keypoints import samples as keypoint_samples


def detections(lefts, scores, slots=4):
    rows = np.zeros((slots, 5), np.float32)
    rows[: len(lefts)] = [[0, x, 10, x + 10, s] for x, s in zip(lefts, scores, strict=True)]
    found = {"boxes": rows[:, :4], "scores": rows[:, 4], "classes": np.ones(slots, int)}
    return found | {"num_detections": len(lefts)}


@pytest.mark.parametrize(
    ("scores", "other_lefts", "expected"),
    [
        ([0.5, 0.2, 0.2], [0, 100, 120], 0),
        ([0.5, 0.2, 0.2, 0.1], [0, 20, 40, 100], 0),
        ([0.5, 0.3, 0.2], [0, 20, 100], 0.2),
        ([0.5, 0.2, 0.2, 0.1], [100, 20, 40, 60], 0.5),
    ],
    ids=["a plateau", "the last to fit", "a list with room", "the best"],
)
def test_only_boxes_that_tie_may_be_swapped_for_others(scores, other_lefts, expected):
    serving = DetectionServing(None, (8, 8), {1: "cat"}, {})
    model = detections(20 * np.arange(len(scores)), scores)
    export = detections(other_lefts, np.multiply(scores, 1 + 2e-7))
    assert serving.difference(model, export) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("extra", "expected"), [(0.25000003, 0), (0.26, 0.26 / 1.26)])
def test_only_a_box_at_the_lowest_score_may_come_and_go(extra, expected):
    serving = DetectionServing(None, (8, 8), {1: "cat"}, {}, lowest_score=0.25)
    pair = detections([0], [0.5]), detections([0, 20], [0.5, extra])
    assert serving.difference(*pair) == pytest.approx(expected)
    assert serving.difference(*pair[::-1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "expected"), [([1, 0], 0), ([1, 1], 30 / 80), ([0, 0], 30 / 80)]
)
def test_a_moved_keypoint_counts_by_its_score(scores, expected):
    serving = keypoint_samples.task().build_serving()
    model = {"keypoints": np.full((2, 2), 20.0), "keypoint_scores": np.array(scores)}
    export = model | {"keypoints": np.array([[20.0, 20], [20, 50]])}
    assert serving.difference(model, export) == pytest.approx(expected, abs=1e-6)
