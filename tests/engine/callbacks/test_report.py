import json
from collections import Counter

import pytest

import coldframe
from coldframe.engine.callbacks import report
from coldframe.engine.validation import Evaluation
from coldframe.evaluation.base import Scores


@pytest.mark.parametrize(
    ("input_path", "expected"),
    [
        ("", []),
        ("gone/*.tfrecord", []),
        ("a/*.tfrecord", ["a"]),
        (["a/*.tfrecord", "b/*.tfrecord"], ["a", "b"]),
        ({"only": "b/*.tfrecord"}, ["b"]),
    ],
)
def test_conversion_notes_are_of_the_training_records(tmp_path, monkeypatch, input_path, expected):
    monkeypatch.chdir(tmp_path)
    for name in (".", "a", "b"):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        summary = {"format_version": 1, "splits": {}, "notes": [name]}
        (folder / "summary.json").write_text(json.dumps(summary))
        (folder / "data.yaml").touch()
        (folder / "train.tfrecord").touch()
    config = coldframe.get_experiment("segmenter_small")
    config.task.train_data.input_path = input_path
    assert report._conversion_notes(config) == expected


@pytest.mark.parametrize(
    ("best", "expected"),
    [
        ("mean_iou", ["mean_iou", "gloss"]),
        ("iou/sea", ["iou/sea", "mean_iou", "gloss"]),
        ("loss", ["mean_iou", "gloss"]),
    ],
)
def test_the_best_checkpoints_metric_is_plotted_first_and_then_overall_ones(best, expected):
    names = "iou/sky", "iou/sea", "mean_iou", "mean_iou_low", "entropy", "gloss", "loss"
    metrics = {"top_5_accuracy": 1.0} | dict.fromkeys(names, 0.5)
    evaluation = Evaluation(1, Scores(metrics), Counter(), loss_names=["entropy", "loss"])
    _, plot = report._history_plots([evaluation.line(1, "validation")], evaluation, best)
    assert list(plot.lines) == expected
