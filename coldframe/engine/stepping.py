"""Two ways to take several training steps. Both give sums over the steps, and facts of the last."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from coldframe.dataloaders.reader import Batch
from coldframe.engine.learner import Learner
from coldframe.engine.train_step import TrainStep
from coldframe.ops.tuning import internals

Build = Callable[[tf.distribute.InputContext], tf.data.Dataset]
Taken = tuple[dict[str, Any], dict[str, Any]]


class Stepping:
    def __init__(self, learner: Learner) -> None:
        self._cluster, self._train_step = learner.cluster, TrainStep(learner)
        self._batches_per_step = learner.config.trainer.gradient_accumulation_steps
        self._bound = learner.config.trainer.loss_upper_bound

    def take(self, steps: int) -> Taken:
        """As Python numbers. It stops early once a loss is out of bounds."""
        raise NotImplementedError

    def upcoming(self, rows: int) -> list[Batch]:
        """The next batches, with so many rows, if they can be seen and still be trained on."""
        return []

    def _update(self, batches: list[Batch]) -> Taken:
        local = self._cluster.strategy.experimental_local_results
        losses = self._train_step(batches)
        loss = tf.add_n(list(losses.values()))
        notes = {
            name: tf.add_n([tf.reduce_sum(v) for b in batches for v in local(b.notes[name])])
            for name in batches[0].notes
        }
        # The clock decides how many steps a call takes. In float32 their sum would show it.
        terms = {
            name: tf.cast(term, tf.float64) for name, term in (losses | {"loss": loss}).items()
        }
        positions = [tf.reduce_max(own) for own in local(batches[-1].position)]
        sums = {"steps": tf.constant(1), "losses": terms, "notes": notes}
        return sums, {"loss": loss, "positions": positions}


class InOneCall(Stepping):
    """A loop inside the graph, so that no device waits for Python between steps."""

    def __init__(self, learner: Learner, build: Build) -> None:
        super().__init__(learner)
        self._iterator = _distributed(learner, build)
        self._step = tf.function(self._one_step, autograph=False)
        self._loop = tf.function(self._many_steps, autograph=False)

    def take(self, steps: int) -> Taken:
        return _as_numbers(self._loop(self._iterator, tf.constant(steps)))

    def _many_steps(self, iterator: Any, steps: tf.Tensor) -> Any:
        def more(sums: Any, last: Any) -> tf.Tensor:
            return (sums["steps"] < steps) & (tf.abs(last["loss"]) <= self._bound)

        def advance(sums: Any, last: Any) -> Any:
            with tf.control_dependencies([last["loss"]]):
                added, last = self._step(iterator)
            return tf.nest.map_structure(tf.add, sums, added), last

        structure = self._step.get_concrete_function(iterator).structured_outputs
        start = tf.nest.map_structure(lambda value: tf.zeros((), value.dtype), structure)
        return tf.while_loop(more, advance, start, parallel_iterations=1)

    def _one_step(self, iterator: Any) -> Taken:
        # TensorFlow refuses to read the clock once it has been told to be deterministic.
        clock = (lambda: tf.zeros((), tf.float64)) if internals.is_deterministic() else tf.timestamp
        asked = clock()
        with tf.control_dependencies([asked]):
            batches = [next(iterator) for _ in range(self._batches_per_step)]
        positions = self._cluster.strategy.experimental_local_results(batches[-1].position)
        with tf.control_dependencies(positions):
            waiting = clock() - asked
        with tf.control_dependencies([waiting]):
            sums, last = self._update(batches)
        return sums | {"waiting": waiting}, last


class CallByCall(Stepping):
    """A loop in Python, for one CPU and for eager runs. It takes far less time to start."""

    def __init__(self, learner: Learner, build: Build) -> None:
        super().__init__(learner)
        self._seen: deque[Batch] = deque()
        self._step: Callable[[list[Batch]], Taken] = self._update
        self._untraced: tf.data.Dataset | None = None
        if learner.config.runtime.run_eagerly:
            self._iterator = _distributed(learner, build)
        else:
            self._untraced = build(tf.distribute.InputContext())

    def take(self, steps: int) -> Taken:
        self._start()
        taken: list[Taken] = []
        with internals.brief_optimisation():
            while len(taken) < steps and (not taken or abs(taken[-1][1]["loss"]) <= self._bound):
                asked = time.perf_counter()
                batches = [self._next() for _ in range(self._batches_per_step)]
                waiting = time.perf_counter() - asked
                sums, last = _as_numbers(self._step(batches))
                taken.append((sums | {"waiting": waiting}, last))
        return tf.nest.map_structure(lambda *each: sum(each), *(s for s, _ in taken)), taken[-1][1]

    def upcoming(self, rows: int) -> list[Batch]:
        if not self._cluster.is_one_cpu:
            return []
        self._start()
        while sum(len(batch.position) for batch in self._seen) < rows:
            self._seen.append(next(self._iterator))
        return list(self._seen)

    def _next(self) -> Batch:
        return self._seen.popleft() if self._seen else next(self._iterator)

    def _start(self) -> None:
        """TensorFlow sets up the pipeline on one core, while Python traces the step on another."""
        if (batches := self._untraced) is None:
            return

        def begin() -> None:
            self._iterator = iter(batches)
            self._seen.append(next(self._iterator))

        with ThreadPoolExecutor(1) as pool:
            begun = pool.submit(begin)
            specs = [batches.element_spec] * self._batches_per_step
            self._step = tf.function(self._update, autograph=False).get_concrete_function(specs)
        self._untraced = None
        begun.result()


def _distributed(learner: Learner, build: Build) -> Iterator[Batch]:
    cluster = learner.cluster
    return cluster.iterate(cluster.strategy.distribute_datasets_from_function(build))


def _as_numbers(taken: Taken) -> Taken:
    return tf.nest.map_structure(lambda value: value.numpy().item(), taken)
