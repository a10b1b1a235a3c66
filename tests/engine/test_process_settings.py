"""What made runs pause, or grow, and settings of the whole process."""

import gc
import os

import pytest
from matplotlib.figure import Figure
from tensorflow.python.data.ops import iterator_ops

from coldframe.onednn import prefer_onednn
from tests.support import start
from tests.tiny import line_data


def test_no_iterator_of_a_run_has_a_tuner_and_no_figure_outlives_its_report(train, monkeypatch):
    def create(iterator, dataset):
        tuned.append(dataset.options().autotune.enabled is not False)
        create_iterator(iterator, dataset)

    tuned, create_iterator = [], iterator_ops.OwnedIterator._create_iterator
    monkeypatch.setattr(iterator_ops.OwnedIterator, "_create_iterator", create)
    gc.collect()
    train("run", mode="train_and_eval")
    assert len(tuned) >= 4 and not any(tuned)
    assert not any(type(found) is Figure for found in gc.get_objects())


@pytest.mark.parametrize(
    ("cpu", "chosen", "expected"),
    [
        ("model name\t: Xeon\nflags\t\t: fpu avx avx2 avx512f\n", None, "1"),
        ("flags\t\t: fpu avx avx2\n", "0", "0"),
        ("flags\t\t: fpu avx\n", None, None),
        ("Features\t: fp asimd\n", None, None),
    ],
)
def test_onednn_is_on_with_avx2_unless_the_user_has_chosen(
    tmp_path, monkeypatch, cpu, chosen, expected
):
    (tmp_path / "cpuinfo").write_text(cpu)
    monkeypatch.setattr("coldframe.onednn.CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": chosen} if chosen else {})
    prefer_onednn()
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected


POOLED = """
import sys, keras, coldframe
from tests import tiny

layers = [keras.layers.Dense(4), keras.layers.Reshape([2, 2, 1]), keras.layers.MaxPooling2D(2)]
tiny.LineTask.build_model = lambda self: keras.Sequential([keras.Input([1, 1, 4]), *layers])
for name, runtime in {"first": "{deterministic: true, enable_xla: true}", "later": "{}"}.items():
    overrides = [sys.argv[2], f"runtime={runtime},trainer.train_steps=2"]
    coldframe.run(coldframe.get_experiment("line", (), overrides), f"{sys.argv[1]}/{name}")
"""


@pytest.mark.slow
def test_a_deterministic_run_does_without_xla_and_lets_a_later_run_work(tmp_path):
    process = start("-c", POOLED, tmp_path, line_data(tmp_path))
    output = process.communicate()[0]
    assert process.returncode == 0 and output.count("Scored 21 examples") == 2, output
    assert "runtime.enable_xla is ignored: with runtime.deterministic" in output
