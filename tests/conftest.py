"""Keeps every test off the network and out of the user's cache."""

import gc
import logging
import os
import pickle
import random
import sys
from pathlib import Path

import pytest

os.environ["NO_GCE_CHECK"] = "true"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["ONEDNN_MAX_CPU_ISA"] = "ALL"  # Any cap makes `auto` float32, so every CPU tests alike.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["COLDFRAME_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    for kind in ("CACHE", "CONFIG", "DATA"):
        os.environ[f"WANDB_{kind}_DIR"] = str(tmp_path_factory.mktemp("wandb"))


@pytest.fixture(autouse=True)
def seeded_input(monkeypatch):
    """Training input that is given no seed draws one, which must be the same on every run."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data, which is kept outside the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture
def logged():
    """The messages that coldframe logs during the test."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    log = logging.getLogger("coldframe")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    yield messages
    log.removeHandler(handler)


@pytest.fixture(scope="session", autouse=True)
def less_tracing():
    """Tests share equal decoders, as the splits of one task do, and collect garbage seldom."""
    gc.freeze()
    gc.set_threshold(50_000)
    if data := sys.modules.get("coldframe.tasks.data"):
        within_a_task, shared = data.TaskData._or_its_equal, {}

        def or_its_equal(task, decoder):
            if type(decoder).__name__ in ("SimpleDecoder", "LabelMapDecoder"):
                decoder = shared.setdefault(pickle.dumps(decoder), decoder)
                decoder.sound_samples.clear()
                return decoder
            return within_a_task(task, decoder)

        data.TaskData._or_its_equal = or_its_equal


def pytest_collection_finish(session):
    """Splits the CPU in two, which TensorFlow allows only before its first operation."""
    if any("two_cpus" in item.fixturenames for item in session.items):
        import tensorflow as tf

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )


@pytest.fixture(scope="session")
def two_cpus():
    """A MirroredStrategy over two logical CPU devices."""
    from coldframe.engine.strategy import mirrored

    return mirrored("CPU:0", "CPU:1")
