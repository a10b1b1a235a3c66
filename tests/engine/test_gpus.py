"""With a mock driver and mock devices: these show what is asked of TensorFlow, and what is said."""

import os
import re
from unittest import mock

import pytest
import tensorflow as tf

import coldframe
from coldframe import machine
from coldframe.configs.experiment import RuntimeConfig
from coldframe.engine import strategy
from coldframe.engine.train_loop import TrainLoop

CARD = "echo 'NVIDIA L4, 23034, 550.54.15'"
WORKERS = '{"cluster": {"worker": ["localhost:1"]}, "task": {"type": "worker", "index": 0}}'


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    return install


@pytest.fixture
def four_gpus(monkeypatch):
    calls = mock.Mock()
    cards = ["a", "b", "c", "d"]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: cards)
    monkeypatch.setattr(tf.config, "set_visible_devices", calls.show)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", calls.grow)
    monkeypatch.setattr(strategy, "Cluster", lambda chosen: chosen)
    monkeypatch.setattr(strategy, "_multi_worker", strategy._multi_worker.__wrapped__)
    monkeypatch.setattr(strategy, "mirrored", strategy.mirrored.__wrapped__)
    for name in ("MultiWorkerMirroredStrategy", "MirroredStrategy", "OneDeviceStrategy"):
        monkeypatch.setattr(tf.distribute, name, getattr(calls, name))
    return calls


@pytest.mark.parametrize(
    ("script", "chosen", "is_cuda_build", "cudnn", "expected"),
    [
        (CARD, None, True, None, r'L4 is not used.*libraries are not installed.*"\.\[gpu\]"'),
        (CARD, "0", True, "9", "could not load CUDA"),
        (CARD, "", True, "9", 'CUDA_VISIBLE_DEVICES is ""'),
        (CARD, "1", True, "9", 'CUDA_VISIBLE_DEVICES is "1"'),
        (CARD, None, False, "9", "built without CUDA"),
        ("echo 'Tesla K80, [N/A], 470.82'", None, True, "9", "driver is 470.82. Install 525"),
        ("echo Driver/library version mismatch; exit 18", None, True, "9", "mismatch.*reboot"),
    ],
)
def test_an_unused_card_gets_its_reason(
    driver, monkeypatch, script, chosen, is_cuda_build, cudnn, expected
):
    driver(script)
    if chosen is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    monkeypatch.setattr(machine, "version_of", lambda name: cudnn)
    assert re.search(expected, machine.why_no_gpu(is_cuda_build=is_cuda_build))


def test_training_says_why_only_where_there_is_a_driver(
    driver, train, logged, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    train("without")
    assert not any("GPU" in text or "CUDA" in text for text in logged)
    driver(CARD)
    train("with")
    assert sum("The NVIDIA L4 is not used" in text for text in logged) == 1


@pytest.mark.parametrize(("algorithm", "expected"), [(None, "NCCL"), ("ring", "RING")])
def test_workers_use_nccl_and_only_their_gpus(four_gpus, monkeypatch, algorithm, expected):
    monkeypatch.setenv("TF_CONFIG", WORKERS)
    strategy.build_cluster(RuntimeConfig(num_gpus=2, all_reduce_alg=algorithm))
    *before, made = four_gpus.mock_calls
    call = mock.call
    assert before == [call.show(["a", "b"], "GPU"), call.grow("a", True), call.grow("b", True)]
    assert made.kwargs["communication_options"].implementation.name == expected


def test_one_device_leaves_the_other_gpus_alone(four_gpus):
    strategy.build_cluster(RuntimeConfig(distribution_strategy="one_device"))
    call = mock.call
    made = call.OneDeviceStrategy("GPU:0")
    assert four_gpus.mock_calls == [call.show(["a"], "GPU"), call.grow("a", True), made]


def test_one_machine_takes_its_own_algorithms(four_gpus):
    strategy.build_cluster(RuntimeConfig(all_reduce_alg="hierarchical_copy"))
    cards, algorithm = four_gpus.MirroredStrategy.call_args.args
    assert len(cards) == 4 and isinstance(algorithm, tf.distribute.HierarchicalCopyAllReduce)
    with pytest.raises(coldframe.ConfigError, match="ring, which is for several workers"):
        strategy.build_cluster(RuntimeConfig(all_reduce_alg="ring"))


@pytest.mark.parametrize(
    "error",
    [
        tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor"),
        tf.errors.InternalError(None, None, "Failed copying input: Dst tensor is not initialized."),
    ],
)
@pytest.mark.parametrize("batch", [8, "auto"])
def test_the_advice_on_running_out_of_memory_gives_the_same_weights(train, two_cpus, error, batch):
    asked = [f"task.train_data.global_batch_size={size}" for size in (4, batch)]
    with (
        mock.patch.object(TrainLoop, "run", side_effect=error),
        pytest.raises(coldframe.UserError, match=r"out of memory.*accumulation_steps=1") as caught,
    ):
        train("failed", *asked, strategy=two_cpus)
    advice = re.search(r"--params_override=(\S+)", str(caught.value))[1]
    assert "accumulation_steps=2" in advice
    whole, halves = (
        train("whole", *asked, strategy=two_cpus),
        train("failed", advice, strategy=two_cpus),
    )
    assert whole["optimizer/step"] == halves["optimizer/step"]
    assert halves["model/head/kernel"] == pytest.approx(whole["model/head/kernel"], abs=1e-5)
