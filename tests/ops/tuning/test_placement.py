"""Which ops TensorFlow keeps on the host is taken from its kernels' source."""

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.dataloaders.reader import Stream
from coldframe.engine.trial import on_demo_data
from coldframe.ops.tuning import devices, placement
from coldframe.testing import check_placement, check_task
from tests import tiny

pytestmark = pytest.mark.skipif(not placement.can_audit(), reason="this build has no GPU kernels")


def doubled(x, dtype=tf.int32):
    return tf.cast(2 * tf.cast(x, dtype), tf.float32)


def counted(x):
    start = 0, tf.cast(x, tf.int32)
    return tf.cast(tf.while_loop(lambda n, _: n < 3, lambda n, y: (n + 1, y), start)[1], tf.float32)


def visited(function, size=1000):
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([size]))
    return " ".join(map(str, placement.host_visits(traced.graph)))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (doubled, "(Mul): int32 (1000,) is kept in the host's memory"),
        (lambda x: tf.numpy_function(np.abs, [x], tf.float32), "(PyFunc): float32 (1000,) has no"),
        (lambda x: tf.ragged.range(x).values, "(RaggedRange): float32 (1000,) has no GPU kernel"),
        (lambda x: tf.function(doubled)(x), "(Mul): int32"),
        (lambda x: tf.cond(x[0] > 0, lambda: x, lambda: doubled(x)), "(Mul): int32"),
        (counted, "While): int32 (1000,) passes through the host"),
    ],
)
def test_a_large_tensor_on_the_host_is_found(function, expected):
    assert expected in visited(function)


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (doubled, 4),
        (lambda x: doubled(x, tf.int64), 1000),
        (lambda x: tf.function(doubled, jit_compile=True)(x), 1000),
        (lambda x: [doubled(x), x + 1][1], 1000),
        (lambda x: tf.reshape(x, tf.shape(x) * 1), 1000),
    ],
)
def test_shapes_and_what_is_wide_compiled_or_unused_pass(function, size):
    assert not visited(function, size)


def test_check_task_fails_on_a_planted_host_op(tmp_path, monkeypatch, two_cpus):
    def prepare(self, inputs, labels, training=True):
        return inputs + 0 * tf.reduce_sum(doubled(tf.tile(inputs, [1, 50, 1, 1]))), labels

    monkeypatch.setattr(tiny.LineTask, "prepare", prepare)
    with pytest.raises(AssertionError, match=r"(?s)large tensors to the host.*\(Mul\): int32"):
        check_task(coldframe.get_experiment("line", (), tiny.line_data(tmp_path)))


def test_a_pipeline_takes_the_cpus_forms_though_there_is_a_gpu(tmp_path, monkeypatch):
    seen = []

    def build_parser(self, data):
        return lambda example, seed: seen.append(coldframe.index_type()) or (example["x"], {})

    monkeypatch.setattr(tiny.LineTask, "build_parser", build_parser)
    task = coldframe.get_task(coldframe.get_experiment("line", (), tiny.line_data(tmp_path)).task)
    with devices.tracing_for("GPU"):
        task.build_batches(task.config.train_data, None, Stream(seed=0))
        assert coldframe.index_type() == tf.int64
    assert set(seen) == {tf.int32}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["retinanet_small", "yolo_small"])
def test_the_host_form_of_a_batch_stays_on_a_gpu_too(name):
    config = on_demo_data(name)
    config.task.train_data.parser.targets = config.task.validation_data.parser.targets = "host"
    check_placement(config)
