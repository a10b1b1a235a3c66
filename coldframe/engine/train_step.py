"""One update of the model, on any number of replicas and accumulated batches."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.reader import Batch
from coldframe.engine.learner import Learner
from coldframe.tasks.base import Loss

Terms = dict[str, tf.Tensor]


def counts_of(loss: Loss) -> tf.Tensor:
    return tf.ones_like(loss.total) if loss.count is None else tf.cast(loss.count, tf.float32)


class TrainStep:
    """Call it from a tf.function, outside `strategy.run`, with the batches of one update."""

    def __init__(self, learner: Learner) -> None:
        self._task, self._model, self._optimizer = learner.task, learner.model, learner.optimizer
        self._cluster, self._seed = learner.cluster, learner.config.runtime.seed
        weights = {id(weight) for weight in self._model.weights}
        self._seed_states = [v.value for v in self._model.variables if id(v) not in weights]
        self._use_xla = learner.config.runtime.enable_xla and self._can_compile()
        self._prepare, self._gradients = self._task.prepare, self.gradients
        if self._use_xla:
            self._prepare = tf.function(self._prepare, jit_compile=True, autograph=False)
            self._gradients = tf.function(self._gradients, jit_compile=True, autograph=False)

    def __call__(self, batches: list[Batch]) -> Terms:
        """Applies the update, and gives each term of the loss."""
        strategy = self._cluster.strategy
        pairs = [(batch.inputs, batch.labels) for batch in batches]
        if len(pairs) == 1 and not (self._use_xla and self._cluster.replicas > 1):
            terms = strategy.run(self._update, pairs[0])
        else:
            terms = self._update_in_two_passes(pairs)
        return {name: strategy.reduce("SUM", value, axis=None) for name, value in terms.items()}

    def gradients(
        self, inputs: Any, labels: Any, divisors: Terms | None = None
    ) -> tuple[Terms, list[tf.Tensor]]:
        """This replica's share of each term of a prepared batch, and the gradients of their sum."""
        weights = list(self._optimizer.weights.values())
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            losses = self._task.compute_losses(labels, self._model(inputs, training=True))
            if divisors is None:
                divisors = self._divisors(losses, 1)
                if self._cluster.replicas > 1:
                    divisors = tf.distribute.get_replica_context().all_reduce("SUM", divisors)
            terms = {
                name: tf.math.divide_no_nan(tf.reduce_sum(loss.total), divisors[name])
                for name, loss in losses.items()
            }
            scaled = tf.add_n(list(terms.values())) * self._optimizer.loss_scale
        gradients = tape.gradient(scaled, weights, unconnected_gradients="zero")
        return terms, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _update(self, inputs: Any, labels: Any) -> Terms:
        self._reseed(0)
        terms, gradients = self._gradients(*self._prepare(inputs, labels, training=True))
        self._optimizer.apply(gradients)
        return terms

    def _update_in_two_passes(self, pairs: list[tuple[Any, Any]]) -> Terms:
        """Finds the divisors of the whole update first, so no later pass needs a collective.

        Divisors that depend only on labels, as most do, cost no forward pass: it is pruned.
        """
        strategy = self._cluster.strategy

        def count(inputs: Any, labels: Any) -> Terms:
            inputs, labels = self._task.prepare(inputs, labels, training=True)
            losses = self._task.compute_losses(labels, self._model(inputs, training=False))
            return self._divisors(losses, len(pairs))

        def add(pair: Any, divisors: Terms, index: tf.Tensor, sums: Any) -> Any:
            # Waiting for the last batch's sums keeps one batch's activations in memory at a time.
            with tf.control_dependencies(tf.nest.flatten(sums)):
                pair = tf.nest.map_structure(tf.identity, pair)
            self._reseed(index)
            result = self._gradients(*self._prepare(pair[0], pair[1], training=True), divisors)
            return tf.nest.map_structure(tf.add, sums, result)

        def zeros(divisors: Terms) -> Any:
            weights = self._optimizer.weights.values()
            return {name: tf.zeros(()) for name in divisors}, [tf.zeros(w.shape) for w in weights]

        # As functions of their own, these are traced once however many batches there are.
        count_all, add_all = (
            tf.function(lambda *args, run=run: strategy.run(run, args), autograph=False)
            for run in (count, add)
        )
        shares = [count_all(*pair) for pair in pairs]
        divisors = {
            name: tf.add_n([strategy.reduce("SUM", share[name], axis=None) for share in shares])
            for name in shares[0]
        }
        sums = strategy.run(zeros, (divisors,))
        for index, pair in enumerate(pairs):
            sums = add_all(pair, divisors, tf.constant(index), sums)
        strategy.run(self._optimizer.apply, (sums[1],))
        return sums[0]

    def _divisors(self, losses: Mapping[str, Loss], batches: int) -> Terms:
        """One batch's share of each divisor, on one replica."""
        shares = batches * self._cluster.replicas
        return {
            name: tf.stop_gradient(tf.reduce_sum(counts_of(loss))) + loss.offset / shares
            for name, loss in losses.items()
        }

    def _reseed(self, batch_index: int | tf.Tensor) -> None:
        """Gives seeded layers such as Dropout a state of their own per replica and step.

        Mirrored copies would all draw the same mask, and no checkpoint holds their state.
        """
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        for index, state in enumerate(self._seed_states):
            key = tf.constant([self._seed, index], tf.int32)
            for part in (self._optimizer.step, replica, batch_index):
                key = tf.random.fold_in(key, tf.cast(part, tf.int32), alg="philox")
            state.assign(tf.cast(tf.math.floormod(key, 2**30), state.dtype))

    def _can_compile(self) -> bool:
        if self._cluster.is_tpu:
            return False  # There the whole replica step is compiled already.
        synchronised = any(
            getattr(layer, "synchronized", False) for layer in self._model._flatten_layers()
        )
        if self._cluster.replicas > 1 and (synchronised or self._task.gathers_batch):
            log.warning(
                "runtime.enable_xla is ignored: replicas exchange tensors within the forward "
                "pass (as with use_sync_bn), which compiles only on a TPU."
            )
            return False
        return True
