"""The same experiment gives the same result however its batches are spread."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe import ConfigError, RuntimeConfig
from coldframe.dataloaders.reader import Batch
from coldframe.engine.learner import Learner
from coldframe.engine.strategy import Cluster, build_cluster
from coldframe.engine.train_step import TrainStep
from coldframe.models.batch_norm import BatchNorm
from tests.support import box_record, metrics, write_records

EMA = "trainer.optimizer_config.ema={trainable_weights_only: false}"
CLIPPED = "trainer.optimizer_config.optimizer.sgd.global_clipnorm=1"
HALVES = "task.train_data.global_batch_size=4,trainer.gradient_accumulation_steps=2"


def assert_close(first, second, tolerance=1e-5):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=tolerance, err_msg=name)


def test_two_replicas_reach_the_weights_and_metrics_of_one(train, tmp_path, two_cpus):
    settings = ["task.model.norm=sync", EMA, CLIPPED]
    mirrored = "runtime.distribution_strategy=mirrored,runtime.num_cpu_devices=2"
    one = train("one", *settings, mode="train_and_eval")
    assert_close(one, train("two", *settings, mirrored, mode="train_and_eval"))
    losses = [[line["loss"] for line in metrics(tmp_path / name)] for name in ("one", "two")]
    assert len(losses[0]) == 2 and losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert metrics(tmp_path / "two")[-1]["examples"] == 21


@pytest.mark.parametrize(
    ("overrides", "replicas"),
    [
        (HALVES, 1),
        (HALVES, 2),
        ("runtime.enable_xla=true", 1),
        ("runtime.enable_xla=true", 2),
        ("trainer.steps_per_loop=1,runtime.loss_scale=128", 2),
        ("runtime.run_eagerly=true", 1),
    ],
)
@pytest.mark.slow
def test_accumulation_xla_and_the_kind_of_loop_change_no_weight(
    train, two_cpus, overrides, replicas
):
    other = train("other", overrides, strategy=two_cpus if replicas == 2 else None)
    assert_close(train("plain"), other)


def test_two_accumulated_batches_equal_one_with_normalisation_frozen(train):
    frozen = "task.model.norm=local,task.freeze_backbone=true"
    assert_close(train("whole", frozen), train("halves", frozen, HALVES))


@pytest.mark.parametrize("replicas", [1, 2])
def test_accumulation_takes_divisors_from_the_outputs_of_training(configure, two_cpus, replicas):
    """With batch norm and dropout, which differ in inference, and must each advance only once."""
    model = "task={weigh_by_output: true, model: {norm: sync, dropout: 0.5}}"
    config = configure(model, HALVES)
    cluster = Cluster(two_cpus if replicas == 2 else tf.distribute.OneDeviceStrategy("CPU:0"))
    learner = Learner(config, coldframe.get_task(config.task), cluster)
    step, strategy = TrainStep(learner), cluster.strategy
    x = np.random.default_rng(0).normal(3, 5, (2, 4, 1, 1, 4)).astype(np.float32)
    labels = {"y": np.zeros(4, np.float32), "id": np.arange(4)}

    def spread(value):
        parts = np.split(value, replicas)
        own = lambda context: tf.constant(parts[context.replica_id_in_sync_group])  # noqa: E731
        return strategy.experimental_distribute_values_from_function(own)

    def outputs(inputs, index):
        step._reseed(index)
        return learner.model(inputs, training=True)

    batches = [Batch(spread(half), tf.nest.map_structure(spread, labels), None, {}) for half in x]
    start = learner.arrays()
    forward = tf.function(lambda *args: strategy.gather(strategy.run(outputs, args), 0))
    seen = np.abs([forward(b.inputs, tf.constant(n)) for n, b in enumerate(batches)])
    statistics = learner.arrays()["model/backbone/norm/moving_mean"]
    learner.restore(start, "")
    loss = tf.function(lambda: step(batches), autograph=False)()["error"]
    assert float(loss) == pytest.approx((seen**3).sum() / (seen.sum() + 1), rel=1e-5)
    assert learner.arrays()["model/backbone/norm/moving_mean"] == pytest.approx(statistics)


@pytest.mark.parametrize(("reads_outputs", "passes"), [(False, 2), (True, 4)])
def test_only_divisors_that_read_the_outputs_cost_a_forward_pass(
    train, monkeypatch, reads_outputs, passes
):
    calls, call = [], BatchNorm.call

    def counted(layer, inputs, training=None):
        if tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context():
            tf.numpy_function(lambda: calls.append(1), [], [])
        return call(layer, inputs, training)

    monkeypatch.setattr(BatchNorm, "call", counted)
    settings = f"task.model.norm=local,task.weigh_by_output={reads_outputs},trainer.train_steps=1"
    train("run", HALVES, settings)
    assert len(calls) == passes


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.slow
def test_mixed_precision_learns_on_two_replicas(train, tmp_path, two_cpus, dtype):
    settings = f"runtime.mixed_precision_dtype={dtype},task.model.norm=sync"
    arrays = train(
        "run", settings, "trainer={train_steps: 60, summary_interval: 10}", strategy=two_cpus
    )
    losses = [line["loss"] for line in metrics(tmp_path / "run")]
    assert losses[-1] < losses[0] / 2
    assert arrays["model/head/kernel"].dtype == np.float32
    if dtype == "float16":  # The first scale overflows, so some steps are skipped.
        assert arrays["loss_scale/scale"] < 2**15 and arrays["optimizer/updates"] < 60


def test_unsynchronised_statistics_are_agreed_before_scoring(train, configure, tmp_path, two_cpus):
    local = "task.model.norm=local,runtime.enable_xla=true"
    train("run", local, mode="train_and_eval", strategy=two_cpus)
    during = metrics(tmp_path / "run")[-1]["loss"]
    alone = coldframe.run(configure(local), tmp_path / "run", mode="eval")
    assert alone["loss"] == pytest.approx(during, rel=1e-5)


def test_dropout_draws_differ_between_replicas_and_steps(configure, two_cpus):
    config = configure("task.model.dropout=0.5")
    learner = Learner(config, coldframe.get_task(config.task), Cluster(two_cpus))
    step = TrainStep(learner)

    def outputs():
        step._reseed(0)
        return learner.model(tf.ones([16, 1, 1, 4]), training=True)

    draw = tf.function(lambda: two_cpus.run(outputs).values, autograph=False)
    (first, second), (again, _) = draw(), draw()
    learner.optimizer.step.assign(1)
    assert np.array_equal(first, again) and not np.allclose(first, second)
    assert not np.allclose(first, draw()[0])


@pytest.mark.parametrize(
    ("settings", "tf_config", "expected"),
    [
        ({"num_gpus": 2}, "", "TensorFlow sees 0"),
        ({"distribution_strategy": "tpu"}, "", "no TPU is named"),
        ({"distribution_strategy": "mirrored", "tpu": "a"}, "", "Set it to tpu or auto"),
        ({"distribution_strategy": "multi_worker_mirrored"}, "", "needs TF_CONFIG"),
        ({}, '{"cluster": {"worker": []}, "task": {"type": "worker", "index": 0}}', "TF_CONFIG"),
    ],
)
def test_absent_hardware_is_refused(monkeypatch, settings, tf_config, expected):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    monkeypatch.delenv("TPU_NAME", raising=False)
    with pytest.raises(ConfigError, match=expected):
        build_cluster(RuntimeConfig(**settings))


def test_a_tpu_is_resolved_connected_and_initialised_in_that_order(monkeypatch):
    """With mocks: this shows the calls, and not that a TPU runs them."""
    calls = mock.Mock()
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", calls.resolve)
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", calls.connect)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", calls.initialise)

    class Strategy(tf.distribute.OneDeviceStrategy):
        def __init__(self, resolver):
            calls.strategy(resolver)
            super().__init__("CPU:0")

    monkeypatch.setattr(tf.distribute, "TPUStrategy", Strategy)
    assert build_cluster(RuntimeConfig(tpu="pod")).is_tpu
    resolver, call = calls.resolve.return_value, mock.call
    later = [call.connect(resolver), call.initialise(resolver), call.strategy(resolver)]
    assert calls.mock_calls == [call.resolve(tpu="pod"), *later]
    calls.initialise.side_effect = tf.errors.NotFoundError(None, None, "No TPU found.")
    with pytest.raises(ConfigError, match=r'"pod" cannot be used: No TPU found\.'):
        build_cluster(RuntimeConfig(tpu="pod"))


@pytest.mark.slow
def test_the_scaled_yolo_loss_does_not_change_with_accumulation(tmp_path):
    """Every image is the same, so batch norm has the same statistics in a batch of any size."""
    data = {"input_path": write_records(tmp_path / "same.tfrecord", [box_record()] * 2)}
    darknet = {"model_id": "cspdarknettiny", "width_scale": 0.125, "min_level": 2, "max_level": 2}
    model = {"input_size": [32, 32, 3], "backbone": {"type": "darknet", "darknet": darknet}}
    model |= {"decoder.yolo_decoder.type": "tiny", "anchor_boxes.boxes": [{"box": [12, 16]}] * 3}
    task = {"init_checkpoint": None, "model": model, "train_data": data, "validation_data": data}
    for batches in (1, 2):
        trainer = {"train_steps": 1, "gradient_accumulation_steps": batches}
        config = coldframe.get_experiment("yolo_small", (), {"task": task, "trainer": trainer})
        config.task.train_data.parser = config.task.validation_data.parser
        config.task.train_data.parser.random_flip = config.trainer.input_pictures = False
        config.task.train_data.global_batch_size = 2 // batches
        config.runtime.run_eagerly = True
        assert config.task.model.loss.use_scaled_loss
        coldframe.run(config, tmp_path / str(batches))
    whole, halves = ([line["loss"] for line in metrics(tmp_path / name)] for name in "12")
    assert len(whole) == 2 and halves == pytest.approx(whole, rel=0.01)
