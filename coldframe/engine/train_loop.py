"""Runs several training steps in one call, and keeps this process's place in the data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.dataloaders.reader import Stream
from coldframe.engine.learner import Learner
from coldframe.engine.train_step import TrainStep
from coldframe.ops.tuning import internals


class Outcome(NamedTuple):
    steps: int
    loss_sums: dict[str, float]
    """Each term, and `loss`, summed over the steps."""
    last_loss: float
    notes: Counter[str]
    seconds_waiting: float | None


class TrainLoop:
    """`positions` holds, for each input pipeline of the cluster, the examples it has given."""

    def __init__(self, learner: Learner, positions: Sequence[int]) -> None:
        self._learner, self._strategy = learner, learner.cluster.strategy
        config = learner.config
        self._contexts: list[tf.distribute.InputContext] = []
        self._local_positions: dict[int, int] = {}

        def build(context: tf.distribute.InputContext) -> tf.data.Dataset:
            per_step = config.examples_per_step // context.num_input_pipelines
            start = learner.step * per_step  # All that is known when the cluster has changed.
            if len(positions) == context.num_input_pipelines:
                start = positions[context.input_pipeline_id]
            self._contexts.append(context)
            self._local_positions[context.input_pipeline_id] = start
            stream = Stream(
                config.runtime.seed, start, (config.trainer.train_steps or 1) * per_step
            )
            return learner.batches(config.task.train_data, context, stream)

        if learner.cache:  # Here, since a strategy builds datasets on the host.
            learner.cache.rows(config.task.train_data, config.runtime.seed)
        self._iterator = learner.cluster.iterate(
            self._strategy.distribute_datasets_from_function(build)
        )
        self._train_step = TrainStep(learner)
        # TensorFlow refuses to read the clock once it has been told to be deterministic.
        self._is_timed = not internals.is_deterministic()
        self._is_eager = config.runtime.run_eagerly
        self._step = tf.function(self._one_step, autograph=False)
        self._loop = tf.function(self._many_steps, autograph=False)

    def run(self, steps: int) -> Outcome:
        """Takes `steps` steps, or fewer if a loss is out of bounds. Eagerly, it takes one."""
        if self._is_eager:
            sums, last = self._one_step(self._iterator)
        else:
            sums, last = self._loop(self._iterator, tf.constant(steps))
        sums, last = tf.nest.map_structure(lambda value: value.numpy().item(), (sums, last))
        per_pipeline = len(last["positions"]) // len(self._contexts)
        for index, context in enumerate(self._contexts):
            own = last["positions"][index * per_pipeline :][:per_pipeline]
            self._local_positions[context.input_pipeline_id] = max(own) + 1
        waiting = sums["waiting"] if self._is_timed else None
        return Outcome(sums["steps"], sums["losses"], last["loss"], Counter(sums["notes"]), waiting)

    def positions(self) -> list[int]:
        """Every worker must call this together."""
        pipelines = range(self._contexts[0].num_input_pipelines)
        own = [self._local_positions.get(pipeline, 0) for pipeline in pipelines]
        return [int(position) for position in self._learner.cluster.exchange(own).max(axis=0)]

    def _many_steps(self, iterator: Any, steps: tf.Tensor) -> Any:
        bound = self._learner.config.trainer.loss_upper_bound

        def more(sums: Any, last: Any) -> tf.Tensor:
            return (sums["steps"] < steps) & (tf.abs(last["loss"]) <= bound)

        def advance(sums: Any, last: Any) -> Any:
            with tf.control_dependencies([last["loss"]]):
                added, last = self._step(iterator)
            return tf.nest.map_structure(tf.add, sums, added), last

        structure = self._step.get_concrete_function(iterator).structured_outputs
        start = tf.nest.map_structure(lambda value: tf.zeros((), value.dtype), structure)
        return tf.while_loop(more, advance, start, parallel_iterations=1)

    def _one_step(self, iterator: Any) -> Any:
        """What to add up over the steps, and what to keep of the last."""
        local = self._strategy.experimental_local_results
        asked = self._clock()
        with tf.control_dependencies([asked]):
            count = self._learner.config.trainer.gradient_accumulation_steps
            batches = [next(iterator) for _ in range(count)]
        positions = local(batches[-1].position)
        with tf.control_dependencies(positions):
            waiting = self._clock() - asked
        with tf.control_dependencies([waiting]):
            losses = self._train_step(batches)
        loss = tf.add_n(list(losses.values()))
        notes = {
            name: tf.add_n([tf.reduce_sum(v) for b in batches for v in local(b.notes[name])])
            for name in batches[0].notes
        }
        terms = losses | {"loss": loss}
        sums = {
            "steps": tf.constant(1),
            # The clock decides how many steps a call takes. In float32 their sum would show it.
            "losses": {name: tf.cast(term, tf.float64) for name, term in terms.items()},
            "notes": notes,
            "waiting": waiting,
        }
        return sums, {"loss": loss, "positions": [tf.reduce_max(own) for own in positions]}

    def _clock(self) -> tf.Tensor:
        return tf.timestamp() if self._is_timed else tf.zeros((), tf.float64)
