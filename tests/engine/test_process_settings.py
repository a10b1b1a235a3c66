"""What made runs pause, or grow, and settings of the whole process."""

import gc
import os

import pytest
from matplotlib.figure import Figure
from tensorflow.python.data.ops import iterator_ops

import coldframe
from coldframe.onednn import has_bfloat16, prefer_onednn
from tests.support import start
from tests.tasks.detector import samples
from tests.tiny import box_data, line_data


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


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        ("avx2 avx512f avx512_bf16", {}, True),
        ("avx2 amx_bf16", {}, True),
        ("avx2 avx512f avx512_vnni", {}, False),
        ("avx2 avx512_bf16", {"ONEDNN_MAX_CPU_ISA": "AVX2"}, False),
    ],
)
def test_bfloat16_counts_only_in_hardware(tmp_path, monkeypatch, flags, variables, expected):
    (tmp_path / "cpuinfo").write_text(f"flags\t\t: fpu {flags}\n")
    monkeypatch.setattr("coldframe.onednn.CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(os, "environ", variables)
    assert has_bfloat16() == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["detector_small", "detector_dino"])
def test_a_cpu_that_trains_in_bfloat16_scores_in_float32(tmp_path, monkeypatch, logged, name):
    monkeypatch.setattr("coldframe.engine.strategy.has_bfloat16", lambda: True)
    cached = {"task": {"freeze_backbone": True, "cached_views": 1}} if "dino" in name else {}
    config = samples.experiment(box_data(tmp_path, 8), cached, name=name)
    config.trainer.num_evaluations = 1
    line = coldframe.run(config, tmp_path / "run")
    assert any("bfloat16 on one CPU" in message for message in logged)
    assert line["loss"] == pytest.approx(coldframe.evaluate(tmp_path / "run")["loss"], rel=1e-5)


def test_a_run_from_python_tunes_its_process_and_says_what_came_too_late(
    train, monkeypatch, logged
):
    monkeypatch.delenv("TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE", raising=False)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.setattr("coldframe.ops.tuning.internals.uses_onednn", lambda: False)
    train("run")
    assert os.environ["TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE"] == "0"
    assert any("Import coldframe before it" in message for message in logged)


LEAN = """
import gc, sys
from coldframe.engine.startup import import_tensorflow_quietly

import_tensorflow_quietly()
assert "matplotlib" not in sys.modules and gc.isenabled()
import matplotlib
"""


@pytest.mark.slow
def test_a_command_imports_no_optional_library_until_it_is_asked_for():
    process = start("-c", LEAN)
    output = process.communicate()[0]
    assert process.returncode == 0, output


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
