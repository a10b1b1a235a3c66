import numpy as np
import pytest

from coldframe.evaluation.box_review import BoxReviewer
from coldframe.evaluation.statistics import Description, scarce_classes
from coldframe.records.classes import ClassInfo, ClassTable
from coldframe.tasks.classifier.review import ClassReviewer

NAMES, SIZE = {1: "cat", 2: "dog"}, (100, 200)
CAT, DOG = (1, 10, 20, 40, 60), (2, 50, 120, 90, 180)
"""A class, and then top, left, bottom and right."""


def prediction(found, scores):
    rows = np.reshape(found, (-1, 5))
    columns = {"boxes": rows[:, 1:], "classes": rows[:, 0], "scores": np.array(scores)}
    return columns | {"num_detections": len(rows), "image_size": SIZE}


def suspects(labels, crowd=()):
    rows = np.reshape(labels, (-1, 5))
    example = {
        "groundtruth_boxes": rows[:, 1:] / np.tile(SIZE, 2),
        "groundtruth_classes": rows[:, 0],
        "groundtruth_area": np.full(len(rows), -1),
        "groundtruth_is_crowd": [label in crowd for label in labels],
    }
    reviewer = BoxReviewer(NAMES)
    reviewer.update(example, prediction([CAT, DOG], [0.9, 0.8]))
    found = [one for one in reviewer.suspects({}) if one.score > 0.2]
    return [(one.kind, one.label, one.suggested, one.box or one.suggested_box) for one in found]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([CAT], ("missing label", "", "dog", (120, 50, 180, 90))),
        ([CAT, (1, *DOG[1:])], ("wrong class", "cat", "dog", (120, 50, 180, 90))),
        ([CAT, (2, 30, 90, 100, 190)], ("loose box", "dog", "dog", (90, 30, 190, 100))),
        ([CAT, DOG, (1, 11, 21, 40, 60)], ("doubled box", "cat", "", (21, 11, 60, 40))),
        ([CAT, DOG, (1, 60, 10, 90, 50)], ("label on nothing", "cat", "", (10, 60, 50, 90))),
    ],
)
def test_each_mistake_gives_one_suspect_of_its_kind(labels, expected):
    assert suspects(labels) == [expected]


def test_right_labels_and_crowds_give_none_and_an_empty_image_lacks_all():
    crowd = 2, 0, 100, 100, 200
    assert suspects([CAT, DOG]) == suspects([CAT, crowd], [crowd]) == []
    assert [kind for kind, *_ in suspects([])] == ["missing label"] * 2


def test_a_detection_at_the_threshold_is_more_in_doubt_than_a_sure_or_a_faint_one():
    doubts = [BoxReviewer(NAMES, 0.4).doubt(prediction([CAT], [s]))[0] for s in (0.4, 0.95, 0.05)]
    assert doubts[0] > 10 * max(doubts[1:])


@pytest.mark.parametrize(
    ("is_multilabel", "expected"),
    [
        (False, [("wrong class", "cat", "dog")]),
        (True, [("label on nothing", "cat", ""), ("missing label", "", "dog")]),
    ],
)
def test_a_classifier_disputes_the_image_that_it_is_sure_is_another(is_multilabel, expected):
    classes = ClassTable([ClassInfo(5, "cat", 0), ClassInfo(9, "dog", 1)], 2)
    reviewer = ClassReviewer(classes, is_multilabel=is_multilabel)
    for scores in ([0.9, 0.1], [0.1, 0.9]):
        reviewer.update({"groundtruth_outputs": np.array([0])}, {"probabilities": np.array(scores)})
    found = [one for one in reviewer.suspects({}) if one.score > 0.2]
    assert [(one.kind, one.label, one.suggested) for one in found] == expected
    assert {one.example for one in found} == {1}


def test_inspect_names_the_classes_that_cannot_be_learnt_or_scored():
    train = Description(examples={"cat": 9, "dog": 1, "eel": 4, "fox": 0, "gnu": 0})
    validation = Description(examples={"cat": 2, "dog": 1, "eel": 0, "fox": 3, "gnu": 0})
    assert [line.rpartition(": ")[2] for line in scarce_classes(train, validation)] == [
        "dog.",
        "fox.",
        "eel.",
    ]
