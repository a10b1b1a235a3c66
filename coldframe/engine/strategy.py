"""Turns `runtime` into a distribution strategy and a precision."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe import machine
from coldframe.configs.experiment import RuntimeConfig
from coldframe.engine import gpus
from coldframe.errors import ConfigError
from coldframe.onednn import has_bfloat16
from coldframe.ops.tuning import internals

_KEY = "runtime.distribution_strategy"
ASSUMED_MEMORY = 16 * 2**30
"""Of a device that does not tell. A core of TPU v3 or v5e has this much, and later ones more."""


class Cluster:
    """A strategy, and this process's place among those that share it."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.replicas: int = strategy.num_replicas_in_sync
        self.is_tpu = isinstance(strategy, tf.distribute.TPUStrategy)
        is_multi_worker = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.devices: Sequence[str] = strategy.extended.worker_devices
        """Those of this process."""
        self.device_type: str = tf.DeviceSpec.from_string(self.devices[0]).device_type or "CPU"
        self.is_one_cpu = self.device_type == "CPU" and self.replicas == 1
        self.workers = self.replicas // len(self.devices) if is_multi_worker else 1
        self.is_chief = self.workers == 1 or bool(strategy.extended.should_checkpoint)
        self._gather = tf.function(
            lambda row: strategy.gather(strategy.run(tf.identity, (row,)), axis=0), autograph=False
        )

    def exchange(self, values: Sequence[float]) -> np.ndarray:
        """[workers, len(values)]: what each worker passed. All must call this together."""
        row = np.array([values], np.float64)
        if self.workers == 1:
            return row
        return self._gather(tf.constant(row)).numpy()[:: self.replicas // self.workers]

    def iterate(self, batches: tf.distribute.DistributedDataset) -> Iterator[Any]:
        return iter(batches) if self.is_tpu else internals.iterate(batches)

    def device_memory(self) -> int:
        """In bytes, of the smallest device."""
        if self.device_type == "CPU":
            return machine.host_memory() // len(self.devices)
        found = None if self.is_tpu else machine.nvidia()
        sizes = [card.memory for card in found.cards if card.memory] if found else []
        return min(sizes, default=ASSUMED_MEMORY)

    def __str__(self) -> str:
        if self.replicas == 1:
            return f"one {self.device_type}"
        workers = f" on {self.workers} workers" if self.workers > 1 else ""
        return f"{self.replicas} {self.device_type} replicas{workers}"


def build_cluster(runtime: RuntimeConfig, *, is_quiet: bool = False) -> Cluster:
    """Call this before any other TensorFlow operation: devices and peers are fixed by the first."""
    kind = runtime.distribution_strategy
    if runtime.tpu and kind not in ("auto", "tpu"):
        raise ConfigError(f"A TPU is named, but {_KEY} is {kind}. Set it to tpu or auto.")
    if kind == "tpu" or runtime.tpu:
        return Cluster(_tpu_strategy(runtime.tpu))
    split_cpu(runtime.num_cpu_devices)
    cards = gpus.claim(runtime.num_gpus, at_most=1 if kind == "one_device" else None)
    if not is_quiet:
        gpus.note_if_unused()
    algorithm = runtime.all_reduce_alg if cards else None
    if kind == "multi_worker_mirrored" or (kind == "auto" and os.environ.get("TF_CONFIG")):
        _check_tf_config()
        _refuse(algorithm, "hierarchical_copy", "one machine")
        return Cluster(_multi_worker("NCCL" if cards and algorithm != "ring" else "RING"))
    devices = cards or [f"CPU:{index}" for index in range(runtime.num_cpu_devices)]
    if kind == "one_device" or (kind == "auto" and len(devices) == 1):
        return Cluster(tf.distribute.OneDeviceStrategy(devices[0]))
    _refuse(algorithm, "ring", "several workers")
    if algorithm == "hierarchical_copy":
        return Cluster(
            tf.distribute.MirroredStrategy(devices, tf.distribute.HierarchicalCopyAllReduce())
        )
    return Cluster(mirrored(*devices))


@functools.cache
def mirrored(*devices: str) -> tf.distribute.Strategy:
    """One for the whole process: a second would reuse the first's collective keys, and fail.

    It uses NCCL between GPUs by itself.
    """
    return tf.distribute.MirroredStrategy(list(devices))


@functools.cache
def _multi_worker(implementation: str) -> tf.distribute.Strategy:
    """It takes every visible GPU. Left to itself, it would join them by gRPC and never by NCCL."""
    experimental = tf.distribute.experimental
    chosen = experimental.CommunicationImplementation[implementation]
    options = experimental.CommunicationOptions(implementation=chosen)
    return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)


def _refuse(algorithm: str | None, unfit: str, purpose: str) -> None:
    if algorithm == unfit:
        raise ConfigError(f"runtime.all_reduce_alg is {unfit}, which is for {purpose}. Use nccl.")


def compute_dtype(runtime: RuntimeConfig, cluster: Cluster) -> str:
    if runtime.mixed_precision_dtype != "auto":
        return runtime.mixed_precision_dtype or "float32"
    if cluster.device_type == "CPU":
        # Workers may have other CPUs, and must compute alike.
        is_faster = cluster.is_one_cpu and has_bfloat16() and internals.uses_onednn()
        return "bfloat16" if is_faster else "float32"
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    generations = [detail.get("compute_capability", (0,))[0] for detail in details]
    return "bfloat16" if cluster.is_tpu or min(generations, default=0) >= 8 else "float32"


def _tpu_strategy(name: str | None) -> tf.distribute.Strategy:
    name = name or os.environ.get("TPU_NAME")
    if not name:
        raise ConfigError(
            f"{_KEY} is tpu, but no TPU is named. Pass --tpu=NAME (--tpu=local on a TPU VM), or "
            f"use this machine with --params_override={_KEY}=auto."
        )
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=name)
        if name != "local":
            tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, ValueError, RuntimeError, ImportError, OSError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ConfigError(
            f'The TPU "{name}" cannot be used: {reason} Check its name, and that '
            "tensorflow-tpu is the only TensorFlow installed, as `coldframe doctor` shows."
        ) from error


def split_cpu(count: int) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if count <= len(tf.config.get_logical_device_configuration(cpu) or [cpu]):
        return
    try:
        parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
        tf.config.set_logical_device_configuration(cpu, parts)
    except RuntimeError as error:
        raise ConfigError(
            f"runtime.num_cpu_devices is {count}, but TensorFlow has already fixed its devices. "
            "Start the run before any other TensorFlow operation."
        ) from error


def _check_tf_config() -> None:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        task = config["task"]
        if task["type"] not in ("chief", "worker"):
            raise ValueError(f"the task type is {task['type']}")
        config["cluster"][task["type"]][task["index"]]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ConfigError(
            "multi_worker_mirrored needs TF_CONFIG to list the workers and this one's place "
            f'({type(error).__name__}: {error}). For example: {{"cluster": {{"worker": '
            '["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
        ) from error
