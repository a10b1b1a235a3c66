"""VOC's difficult objects, from each kind of record to the scores and the report."""

import json

import numpy as np
import pytest

import coldframe
import tests.tiny  # noqa: F401
from coldframe.evaluation.boxes import BoxEvaluator
from tests.datasets.samples import picture, write
from tests.support import box_record

EASY, HARD, WITHIN_HARD = [0, 0, 10, 20], [20, 40, 40, 80], [22, 42, 26, 48]
SIZE = (40, 80)
HALF = 51 / 101
"""AP at half the recall: 51 of COCO's 101 points."""


def parsed(marks):
    boxes = np.divide([[0.5, 0.5, 0.5, 9], EASY, HARD], SIZE * 2)  # The first is dropped.
    record = box_record(boxes, [1, 1, 1], {"image/object/difficult": marks})
    return numpy_example(record)


def numpy_example(record):
    example = coldframe.SimpleDecoder().parse(record)
    notes = {note: int(count) for note, count in example.pop("notes").items()}
    return {key: value.numpy() for key, value in example.items()} | {"notes": notes}


def scored(example, boxes, evaluator=None):
    """With these detections, best first. Gives the scores, and the image's errors."""
    evaluator = evaluator or BoxEvaluator({1: "cat"})
    found = {"boxes": boxes, "scores": np.linspace(0.9, 0.8, len(boxes)), "image_size": SIZE}
    found |= {"classes": [1] * len(boxes), "num_detections": len(boxes)}
    errors = evaluator.update(example, found)
    return evaluator.result(), errors


@pytest.mark.parametrize(
    ("boxes", "ap", "errors"),
    [([EASY], 1, 0), ([HARD, HARD, EASY], 1, 0), ([HARD], 0, 1), ([WITHIN_HARD, EASY], 0.5, 1)],
    ids=["missed", "found twice", "found alone", "unlike a crowd"],
)
def test_a_difficult_object_is_neither_missed_nor_found(boxes, ap, errors):
    scores, counted = scored(parsed([0, 0, 1]), boxes)
    assert [scores.metrics["AP"], scores.metrics["AP50"], counted] == pytest.approx(
        [ap, ap, errors]
    )
    assert "Ignored 1 object marked difficult" in scores.notes[0]


def test_the_report_leaves_difficult_objects_out():
    scores, _ = scored(parsed([0, 0, 1]), [HARD, EASY])
    threshold, confusion, lost = scores.details
    assert threshold.rows[0] == pytest.approx([0.8, 1, 1, 1])
    assert not any(gain for _, gain in lost.rows)
    assert confusion.rows == [["cat", 1, 0], ["(spurious)", 0, 0]]
    assert scores.tables[1].rows == [("cat", 1, pytest.approx(1))]


@pytest.mark.parametrize("marks", [[1], ["0", "0", "1"]], ids=["too few", "text"])
def test_marks_that_cannot_be_used_are_noted_and_spoil_no_record(marks):
    example = parsed(marks)
    assert example["fault"] == b""
    assert [n for note, n in example["notes"].items() if "difficult" in note] == [1]
    assert scored(example, [EASY])[0].metrics["AP"] == pytest.approx(HALF)


@pytest.mark.parametrize("from_file", [False, True])
def test_the_setting_decides_for_converted_records_and_for_an_annotation_file(tmp_path, from_file):
    picture(tmp_path / "a.jpg")
    cat = {"image_id": 1, "category_id": 1}
    objects = [cat | {"bbox": [0, 0, 20, 10]}, cat | {"bbox": [40, 20, 40, 20], "difficult": 1}]
    content = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": objects}
    content["categories"] = [{"id": 1, "name": "cat"}]
    truth = write(tmp_path / "truth.json", json.dumps(content))
    coldframe.convert(truth, tmp_path / "data")
    for ignores, ap in [(True, 1), (False, HALF)]:
        settings = {
            "ignore_difficult": ignores,
            "annotation_file": str(truth) if from_file else None,
        }
        files = [tmp_path / "data/data.yaml"]
        config = coldframe.get_experiment("tiny_retinanet", files, {"task": settings})
        task = coldframe.get_task(config.task)
        [record] = task.build_reader(config.task.train_data).source.records()
        scores, _ = scored(numpy_example(record[0]), [EASY], task.build_evaluator())
        assert scores.metrics["AP50"] == pytest.approx(ap)
        assert any("difficult" in note for note in scores.notes) == ignores
