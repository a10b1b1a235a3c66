"""Tries a recipe on this machine's devices: does it compute what the CPU does, and how fast?"""

import tempfile
from typing import Any, Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from coldframe import registry
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig
from coldframe.configs.loading.loader import checked_copy, get_experiment
from coldframe.dataloaders.reader import Batch, Stream
from coldframe.engine.failures import out_of_memory, smaller_batch
from coldframe.engine.learner import Learner
from coldframe.engine.pace import Pace, measure_pace
from coldframe.engine.plan import make_plan
from coldframe.engine.strategy import Cluster
from coldframe.engine.train_step import TrainStep
from coldframe.ops.tuning import devices, internals
from coldframe.tasks.base import get_task

LIMITS, TPU_LIMITS = (0.001, 0.05), (0.03, 0.5)
"""On the loss and the gradient. An activation that rounding moves across zero changes a new
network's gradient far more than its loss. A TPU multiplies in bfloat16 even in a float32 model."""


class Trial(NamedTuple):
    loss_error: float
    gradient_error: float
    """The length of the difference, as a share of the length of the CPU's gradient."""
    agrees: bool
    batch_size: int
    pace: Pace


def trial_recipes() -> list[str]:
    """The small recipe of each task that has demo data."""
    names = [name for name in registry.experiments.names() if name.endswith("_small")]
    return [name for name in names if get_experiment(name).task.demo_data]


def on_demo_data(name: str) -> ExperimentConfig:
    """A recipe that needs no files and no download."""
    source = {"input_path": get_experiment(name).task.demo_data}
    task = {"init_checkpoint": None, "annotation_file": None, "train_data": source}
    return get_experiment(name, overrides={"task": task | {"validation_data": source}})


def try_out(config: ExperimentConfig, cluster: Cluster) -> Trial:
    """Compares one batch on the first device, and then times training on them all."""
    config = checked_copy(config)
    config.task = get_task(config.task).resolve()
    loss_error, gradient_error = compare_with_cpu(config, cluster)
    limits = TPU_LIMITS if cluster.is_tpu else LIMITS
    config.task.train_data.global_batch_size = "auto"
    with tempfile.TemporaryDirectory() as empty:
        plan = make_plan(config, empty, "train", cluster.strategy)
    with out_of_memory(smaller_batch(plan)):
        pace = measure_pace(Learner(plan.config, plan.task, cluster))
    agrees = loss_error <= limits[0] and gradient_error <= limits[1]
    return Trial(loss_error, gradient_error, agrees, plan.config.examples_per_step, pace)


def compare_with_cpu(config: ExperimentConfig, cluster: Cluster) -> tuple[float, float]:
    """The relative errors of the loss and the gradient, in float32 and with the same weights.

    Without an accelerator, the forms of ops that a GPU would get are run on the CPU.
    """
    config = checked_copy(config)
    config.runtime = RuntimeConfig(seed=config.runtime.seed)
    task = get_task(config.task)
    config.task = task.resolve()
    batch = next(iter(task.build_batches(config.task.train_data, None, Stream(seed=0))))
    cpu, device = (
        Learner(config, task, Cluster(tf.distribute.OneDeviceStrategy(name)))
        for name in ("CPU:0", cluster.devices[0])
    )
    device.restore(cpu.arrays(), "The CPU's model")
    allowed = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        expected = _loss_and_gradient(cpu, batch, "CPU", compiled=False)
        actual = _loss_and_gradient(device, batch, "GPU", compiled=cluster.is_tpu)
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(allowed)
    loss, gradient = (
        float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        for ours, theirs in zip(actual, expected, strict=True)
    )
    return loss, gradient


def _loss_and_gradient(
    learner: Learner, batch: Batch, kind: Literal["CPU", "GPU"], *, compiled: bool
) -> tuple[np.ndarray, np.ndarray]:
    for layer in internals.layers_in(learner.model):
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0  # Devices draw differently.
    step = TrainStep(learner)

    @tf.function(autograph=False, jit_compile=compiled)
    def compute(inputs: Any, labels: Any) -> Any:
        return step.gradients(*learner.task.prepare(inputs, labels, training=True))

    with devices.tracing_for(kind):
        terms, gradients = learner.cluster.strategy.run(compute, (batch.inputs, batch.labels))
    return np.array([*terms.values()]), np.concatenate([np.ravel(g) for g in gradients])
