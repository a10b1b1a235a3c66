"""The pictures of a run's first inputs."""

from numpy.testing import assert_array_equal

import coldframe
from coldframe.engine.runs.checkpoints import Checkpoints
from tests.tiny import LineTask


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
