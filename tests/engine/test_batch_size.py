import pytest
import yaml

import coldframe
from coldframe.engine.batch_size import memory_of_step, per_device
from coldframe.engine.strategy import Cluster
from tests.support import metrics

AUTO = [f"task.train_data.global_batch_size={size}" for size in (4, "auto")]


def stored(model_dir):
    params = yaml.safe_load((model_dir / "params.yaml").read_text())
    rate = params["trainer"]["optimizer_config"]["learning_rate"]["constant"]["learning_rate"]
    return params["task"]["train_data"]["global_batch_size"], params["trainer"]["train_steps"], rate


@pytest.mark.parametrize(
    ("written", "replicas", "most", "expected"),
    [
        (4, 1, 99, 4),
        (4, 4, 99, 4),
        (8, 4, 99, 4),
        (256, 8, 99, 32),
        (256, 1, 40, 32),
        (8, 2, -1, 1),
    ],
)
def test_a_devices_share(written, replicas, most, expected):
    assert per_device(written, replicas, most) == expected


def test_two_devices_double_the_batch_say_so_and_resume_on_one(train, tmp_path, two_cpus, logged):
    train(
        "run",
        *AUTO,
        "task.validation_data.global_batch_size=3",
        mode="train_and_eval",
        strategy=two_cpus,
    )
    assert stored(tmp_path / "run") == (8, 3, 0.02)
    assert metrics(tmp_path / "run", "validation")[-1]["examples"] == 21
    assert any("from a batch of 4 to one of 8" in t and "train_steps: 6 to 3" in t for t in logged)
    assert any("3 steps may be too few" in text for text in logged)
    train("run", *AUTO, "trainer.train_steps=8")
    assert stored(tmp_path / "run") == (8, 4, 0.02)
    other = "task.train_data.global_batch_size=4,task.train_data.reference_batch_size=2"
    with pytest.raises(coldframe.ConfigError, match="were 8, now 4"):
        train("run", other)


def test_a_small_device_gets_a_smaller_batch_and_more_steps(
    configure, train, tmp_path, monkeypatch
):
    fixed, each = memory_of_step(coldframe.get_task(configure().task), "float32")
    assert fixed == 24 * (4 * 8 + 8 + 1) and each >= 4 * (8 + 1)
    monkeypatch.setattr(Cluster, "device_memory", lambda _: (fixed + 3.5 * each) / 0.75)
    train("run", *AUTO)
    assert stored(tmp_path / "run") == (2, 12, 0.005)


def test_a_batch_spread_thin_is_noted_and_left(train, tmp_path, two_cpus, logged):
    train("run", "task.train_data.global_batch_size=2", strategy=two_cpus)
    assert stored(tmp_path / "run") == (2, 6, 0.01)
    assert any("Each of 2 devices gets only 1" in text for text in logged)
