"""The pictures of a run's first inputs, and of its predictions."""

import numpy as np
from numpy.testing import assert_array_equal

import coldframe
from coldframe.engine.runs.checkpoints import Checkpoints
from tests.tiny import LineTask, line_data


def test_the_rows_that_are_drawn_are_still_trained_on(configure, tmp_path, monkeypatch):
    drawn, arrays = [], []
    monkeypatch.setattr(
        LineTask, "draw_input", lambda _, inputs, labels: drawn.append(labels["id"])
    )
    for draws in (True, False):
        config = configure(
            {"trainer.input_pictures": draws, "task.train_data.global_batch_size": 3}
        )
        coldframe.run(config, tmp_path / str(draws), mode="train")
        arrays.append(Checkpoints(str(tmp_path / str(draws))).require().arrays)
    assert len(set(drawn)) == len(drawn) == 8
    for name, values in arrays[0].items():
        assert_array_equal(values, arrays[1][name])


def test_predictions_are_drawn_from_all_over_the_split(train, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(LineTask, "draw", lambda _, example, found: drawn.append(example["id"]))
    train("run", line_data(tmp_path, count=60), mode="train_and_post_eval")
    assert len(drawn) == 8
    assert 0 < np.diff([*drawn, 60]).min() <= np.diff([*drawn, 60]).max() <= 2 * 60 / 8
