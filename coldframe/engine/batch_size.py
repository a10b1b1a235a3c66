"""Settles `global_batch_size: auto` by the devices, and makes the schedule follow the batch."""

import json
import math
from typing import Any

import tensorflow as tf

from coldframe import machine
from coldframe.configs.auto import AUTO
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.scaling import scale_to_batch
from coldframe.console import log
from coldframe.dataloaders.reader import Batch, Stream
from coldframe.engine.learner import build_model
from coldframe.engine.runs.continuation import begun_with, refusal
from coldframe.engine.strategy import Cluster, compute_dtype
from coldframe.ops.tuning import devices
from coldframe.tasks.base import Task

FEWEST = 4
"""Examples on a device, unless the batch as written is smaller. Batch norm suffers with fewer, and
growing the batch for more costs steps, which no rate makes up for in a short run."""
BUSY = 16
"""Examples that keep an accelerator busy. A run of no fixed length takes at least so many."""
FEW_STEPS = 150
USABLE = 0.75
"""The share of a device's memory that the estimate may fill."""
ROOMY = 7 * 2**30
"""With so much memory a small batch fits, and the seconds of an estimate are saved."""
COPIES_OF_WEIGHTS = 6
"""With their gradients, the optimiser's two slots, their averages and one in passing."""
_BATCH_KEYS = "task.train_data.global_batch_size", "trainer.gradient_accumulation_steps"
_VIEWS = {"Identity", "IdentityN", "Reshape", "ExpandDims", "Squeeze", "StopGradient"}


def settle_batch(
    config: ExperimentConfig, task: Task[Any], cluster: Cluster, model_dir: str, *, trains: bool
) -> None:
    train, validation = config.task.train_data, config.task.validation_data
    is_auto = train.global_batch_size == "auto"
    stored = _stored(model_dir, trains) if is_auto or train.reference_batch_size else None
    if is_auto:
        size, reason = train.batch_size, "as written, since nothing is trained"
        if stored:
            size, reason = stored[0], "as when the run began"
        elif trains:
            size, reason = _choose(config, task, cluster)
        train.global_batch_size = size
        _say(cluster, f"task.train_data.global_batch_size is {size}: {reason}.")
    if stored and trains and math.prod(stored) != config.examples_per_step:
        lines = f"  examples in a step: were {math.prod(stored)}, now {config.examples_per_step}"
        raise refusal(model_dir, "has counted its steps and its schedule in another batch", lines)
    if is_auto or validation.global_batch_size == "auto":
        wanted = (train if validation.global_batch_size == "auto" else validation).batch_size
        validation.global_batch_size = math.ceil(wanted / cluster.replicas) * cluster.replicas
        validation.reference_batch_size = None
    written = train.reference_batch_size
    if changes := scale_to_batch(config):
        lines = "".join(
            f"\n  {k}: {json.dumps(a)} to {json.dumps(b)}" for k, (a, b) in changes.items()
        )
        _say(cluster, f"Scaled from a batch of {written} to one of {train.batch_size}:{lines}")
        before, after = changes.get("trainer.train_steps", (0, 0))
        if after < min(before, FEW_STEPS) and cluster.is_chief:
            log.warning(f"{after} steps may be too few. Raise train_steps, or use fewer devices.")
    each = train.batch_size // cluster.replicas
    if trains and cluster.is_chief and not is_auto and 0 < each < min(train.batch_size, FEWEST):
        log.warning(
            f"Each of {cluster.replicas} devices gets only {each} of a batch's examples. "
            "task.train_data.global_batch_size=auto gives each more, and scales rate and steps."
        )


def per_device(written: int, replicas: int, most: int) -> int:
    """A share of the batch as `written`, but at least `FEWEST`, and halved down to `most`."""
    size = max(math.ceil(written / replicas), min(written, FEWEST))
    while size > max(most, 1):
        size = math.ceil(size / 2)
    return size


def memory_of_step(task: Task[Any], dtype: str) -> tuple[int, int]:
    """An estimate in bytes: what a step holds in any case, and what for each example.

    The backward pass needs about every tensor of the forward pass, so their sizes are added.
    """
    data = task.config.train_data
    specs = task.build_batches(data, None, Stream(seed=0)).element_spec
    with tf.device("CPU:0"):
        model = build_model(task, dtype)

    def forward(batch: Batch) -> Any:
        inputs, labels = task.prepare(batch.inputs, batch.labels, training=True)
        return [
            loss.total
            for loss in task.compute_losses(labels, model(inputs, training=True)).values()
        ]

    with devices.tracing_for("GPU"):
        graph = tf.function(forward, autograph=False).get_concrete_function(specs).graph
    tensors = [t for op in graph.get_operations() if op.type not in _VIEWS for t in op.outputs]
    sizes = [
        t.shape.num_elements() * t.dtype.size
        for t in tensors
        if t.dtype.is_floating and t.shape.is_fully_defined() and t.op.type != "ReadVariableOp"
        if t.shape.rank and t.shape[0] % data.batch_size == 0
    ]
    return 4 * COPIES_OF_WEIGHTS * model.count_params(), max(sum(sizes) // data.batch_size, 1)


def _choose(config: ExperimentConfig, task: Task[Any], cluster: Cluster) -> tuple[int, str]:
    written = config.task.train_data.batch_size
    if cluster.device_type != "CPU" and config.trainer.train_epochs == AUTO:
        written = max(written, BUSY)
    if cluster.is_one_cpu and written <= FEWEST and cluster.device_memory() >= ROOMY:
        return written, "on a CPU, small batches learn most in a given time"
    fixed, each = memory_of_step(task, compute_dtype(config.runtime, cluster))
    memory = cluster.exchange([cluster.device_memory()]).min()
    size = per_device(written, cluster.replicas, int((USABLE * memory - fixed) // each))
    reason = f"{size} a device, with {cluster}. They should take about "
    reason += f"{machine.gigabytes(fixed + size * each)} of its {machine.gigabytes(memory)}"
    return size * cluster.replicas, reason


def _stored(model_dir: str, trains: bool) -> tuple[int, ...] | None:
    """The batch of a run that has begun, and how many of them make a step."""
    if not (settings := begun_with(model_dir, trains)):
        return None
    return tuple(settings[key] for key in _BATCH_KEYS)


def _say(cluster: Cluster, text: str) -> None:
    if cluster.is_chief:
        log.info(text)
