import numpy as np
import pytest

from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_analysis import add_analysis, errors
from coldframe.evaluation.box_scores import Detections, ImageTruth


def at(*columns):
    return np.array([[20.0 * column, 0, 10, 10] for column in columns])


# Cats in columns 0, 1 and 2, a dog in 3, and a crowd of cats in 4.
TRUTH = ImageTruth(at(0, 1, 2, 3, 4), np.array([1, 1, 1, 2, 1]), np.ones(5), np.arange(5) == 4)
# Right; within the crowd; a second guess; a cat called a dog; right; a faint guess at nothing.
FOUND = Detections(
    at(0, 4, 0, 1, 3, 9), np.array([1, 1, 1, 2, 2, 1]), np.array([0.9, 0.85, 0.8, 0.7, 0.6, 0.1])
)


def test_the_best_threshold_and_the_confusions_match_a_case_worked_on_paper():
    scores = Scores({})
    add_analysis(scores, [(TRUTH, FOUND)], {1: "cat", 2: "dog"})
    threshold, confusion = scores.details
    assert threshold.rows[0] == pytest.approx([0.6, 0.5, 0.5, 0.5])
    assert confusion.columns[1:] == ["cat", "dog", "(missed)"]
    assert confusion.rows == [["cat", 1, 1, 1], ["dog", 0, 1, 0], ["(spurious)", 1, 0, 0]]
    assert scores.plots[0].lines["dog (1)"] == ([0, 1], [0, 0.5])


def test_an_images_errors_are_its_missed_objects_and_spurious_detections():
    assert errors(TRUTH, FOUND) == 2 + 2
