"""Takes training steps, and keeps this process's place in the data."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from coldframe.dataloaders.reader import Batch, Stream
from coldframe.engine.learner import Learner
from coldframe.engine.stepping import CallByCall, InOneCall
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
        self._learner, config = learner, learner.config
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
        is_in_python = learner.cluster.is_one_cpu or config.runtime.run_eagerly
        self._stepping = (CallByCall if is_in_python else InOneCall)(learner, build)
        self._is_timed = not internals.is_deterministic()

    def upcoming(self, rows: int) -> list[Batch]:
        """The next batches as the task made them, or none if they cannot be seen beforehand."""
        return [] if self._learner.cache else self._stepping.upcoming(rows)

    def run(self, steps: int) -> Outcome:
        """Takes `steps` steps, or fewer if a loss is out of bounds."""
        sums, last = self._stepping.take(steps)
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
