"""Checks that a task keeps the contract, for the tests of plugins and of the built-in tasks."""

import tensorflow as tf

from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loader import checked
from coldframe.dataloaders.reader import Stream
from coldframe.engine.learner import Learner
from coldframe.engine.strategy import Cluster
from coldframe.engine.train_step import TrainStep
from coldframe.tasks.base import get_task


def check_compiles(config: ExperimentConfig, *, stage: str = "hlo") -> None:
    """The whole training step has static shapes and no strings, and XLA accepts it.

    "hlo" translates every op for XLA. "optimized_hlo" also runs the compiler, which takes longer.
    """
    config = checked(config)
    task = get_task(config.task)
    config.task = task.resolve()
    batches = task.build_batches(config.task.train_data, None, Stream(seed=0))
    for spec in tf.nest.flatten(batches.element_spec):
        assert spec.shape.is_fully_defined(), f"a batch holds a tensor of no fixed shape: {spec}"
        assert spec.dtype != tf.string, "a batch holds strings, which no accelerator takes"
    learner = Learner(config, task, Cluster(tf.distribute.get_strategy()))
    step = TrainStep(learner)
    compiled = tf.function(lambda batch: step([batch]), jit_compile=True, autograph=False)
    batch = tf.nest.map_structure(
        lambda spec: tf.zeros(spec.shape, spec.dtype), batches.element_spec
    )
    assert compiled.experimental_get_compiler_ir(batch)(stage=stage)
