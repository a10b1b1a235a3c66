import pytest

import coldframe
from coldframe.engine.runs.checkpoints import Checkpoints
from tests.tiny import line_data


@pytest.fixture
def configure(tmp_path):
    """The tiny regression experiment, at six steps, with these overrides."""
    data = line_data(tmp_path)
    return lambda *more: coldframe.get_experiment(
        "line", (), [data, "trainer.train_steps=6", *more]
    )


@pytest.fixture
def train(configure, tmp_path):
    """Runs it in the folder `name`, and gives the arrays of its last checkpoint."""

    def train(name, *overrides, mode="train", strategy=None):
        coldframe.run(configure(*overrides), tmp_path / name, mode=mode, strategy=strategy)
        return Checkpoints(str(tmp_path / name)).require().arrays

    return train
