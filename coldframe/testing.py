"""Checks that a task keeps the contract, for the tests of plugins and of the built-in tasks.

def test_my_task():
    check_task(coldframe.get_experiment("my_recipe", overrides=TINY_MODEL_AND_DATA))
"""

import os
import tempfile

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.dataloaders.reader import Batch, Stream
from coldframe.engine.learner import Learner, build_model
from coldframe.engine.run import run
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.strategy import Cluster, split_cpu
from coldframe.engine.train_step import TrainStep
from coldframe.inference.export.exporter import export
from coldframe.ops.tuning import devices, placement
from coldframe.tasks.base import Loss, get_task


def check_task(config: ExperimentConfig, formats: tuple[str, ...] = ("saved_model",)) -> None:
    """Raises unless the task passes every check. Give it a tiny model and an even batch size.

    - `check_compiles`;
    - `check_gradients`;
    - `check_placement`, where TensorFlow is a build for GPUs, as on Linux;
    - it trains and evaluates on two replicas;
    - a run that is stopped and resumed ends with the weights of an unbroken one;
    - its exports in `formats` give what `predict` gives.

    It splits the CPU into two devices, so must come before other TensorFlow work in the process,
    unless that is already done.
    """
    split_cpu(2)
    config = checked_copy(config)
    check_compiles(config)
    check_gradients(config)
    if placement.can_audit():
        check_placement(config)
    trainer = config.trainer
    trainer.train_steps, trainer.train_epochs, trainer.validation_steps = 2, None, 1
    trainer.checkpoint_interval, trainer.max_to_keep, trainer.input_pictures = 1, 2, False
    data = config.task.train_data  # A batch that grew with the devices would shorten the run.
    data.global_batch_size, data.reference_batch_size = data.batch_size, None
    config.runtime.distribution_strategy, config.runtime.num_cpu_devices = "mirrored", 2
    with tempfile.TemporaryDirectory() as folder:
        model_dir = os.path.join(folder, "run")
        # A run refuses to save weights that are not finite.
        run(config, model_dir, mode="train_and_post_eval")
        checkpoints = Checkpoints(model_dir)
        unbroken = checkpoints.require().arrays
        os.remove(checkpoints.path(2))
        run(config, model_dir, mode="train")
        for name, resumed in checkpoints.require().arrays.items():
            scale = np.abs(unbroken[name]).max(initial=1e-3)
            is_same = np.allclose(resumed, unbroken[name], atol=1e-4 * scale)
            assert is_same, f"{name} differs after resuming: draw only from the parser's seed"
        for format in formats:
            export(model_dir, os.path.join(folder, format), format)


def check_gradients(config: ExperimentConfig, *, batches: int = 4) -> None:
    """The task's own losses have finite gradients, and some gradient reaches a weight.

    No optimiser takes part, as its weight decay would move the weights of any task.
    """
    task = get_task(config.task)
    data = task.resolve().train_data
    keras.utils.set_random_seed(config.runtime.seed)
    model = build_model(task)
    weights = [weight.value for weight in model.trainable_weights]

    @tf.function(autograph=False)
    def gradient_norm(batch: Batch) -> tf.Tensor:
        inputs, labels = task.prepare(batch.inputs, batch.labels, training=True)
        with tf.GradientTape() as tape:
            losses = task.compute_losses(labels, model(inputs, training=True)).values()
            total = tf.add_n([_mean(loss) for loss in losses])
        return tf.linalg.global_norm(tape.gradient(total, weights, unconnected_gradients="zero"))

    stream = task.build_batches(data, None, Stream(seed=0)).take(batches)
    norms = [float(gradient_norm(batch)) for batch in stream]
    assert np.isfinite(norms).all(), "compute_losses gives a gradient that is not finite"
    assert any(norms), (
        f"no gradient of compute_losses reaches a weight in {batches} batches: each loss must "
        "depend on the model's outputs through differentiable ops, and have a count above zero"
    )


def check_compiles(config: ExperimentConfig, *, stage: str = "hlo") -> None:
    """The whole training step has static shapes and no strings, and XLA accepts it.

    "hlo" translates every op for XLA. "optimized_hlo" also runs the compiler, which takes longer.
    """
    config = checked_copy(config)
    task = get_task(config.task)
    config.task = task.resolve()
    specs = task.build_batches(config.task.train_data, None, Stream(seed=0)).element_spec
    for spec in tf.nest.flatten(specs):
        assert spec.shape.is_fully_defined(), f"a batch holds a tensor of no fixed shape: {spec}"
        assert spec.dtype != tf.string, "a batch holds strings, which no accelerator takes"
    step = TrainStep(Learner(config, task, Cluster(tf.distribute.OneDeviceStrategy("CPU:0"))))
    compiled = tf.function(lambda batch: step([batch]), jit_compile=True, autograph=False)
    batch = tf.nest.map_structure(lambda spec: tf.zeros(spec.shape, spec.dtype), specs)
    assert compiled.experimental_get_compiler_ir(batch)(stage=stage)


def check_placement(config: ExperimentConfig) -> None:
    """On a GPU, no large tensor of a training step or a prediction would visit the host.

    It needs no GPU: both are traced as for one, and each op is looked up among the GPU's kernels.
    """
    assert placement.can_audit(), "this build of TensorFlow has no GPU kernels to look ops up in"
    config = checked_copy(config)
    config.runtime.enable_xla = False
    task = get_task(config.task)
    config.task = task.resolve()
    learner = Learner(config, task, Cluster(tf.distribute.OneDeviceStrategy("CPU:0")))

    def predict(batch: Batch) -> object:
        return task.predict(
            learner.model, *task.prepare(batch.inputs, batch.labels, training=False)
        )

    def train(batch: Batch) -> object:
        return TrainStep(learner)([batch])

    visits = []
    for function, data in ((train, config.task.train_data), (predict, config.task.validation_data)):
        if not data.is_set:
            continue
        specs = task.build_batches(data, None, Stream(seed=0)).element_spec
        with devices.tracing_for("GPU"):
            concrete = tf.function(function, autograph=False).get_concrete_function(specs)
        visits += placement.host_visits(concrete.graph)
    assert not visits, (
        f"on a GPU, {len(visits)} ops would take large tensors to the host. For integers, use "
        "coldframe.index_type():\n" + "\n".join(map(str, visits[:10]))
    )


def _mean(loss: Loss) -> tf.Tensor:
    count = tf.size(loss.total) if loss.count is None else tf.reduce_sum(loss.count)
    divisor = tf.stop_gradient(tf.cast(count, tf.float32)) + loss.offset
    return tf.math.divide_no_nan(tf.reduce_sum(loss.total), divisor)
