"""One update of the model, on any number of replicas and accumulated batches."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.reader import Batch
from coldframe.engine.learner import Learner
from coldframe.ops.tuning import internals
from coldframe.tasks.base import Loss

Terms = dict[str, tf.Tensor]


def counts_of(loss: Loss) -> tf.Tensor:
    return tf.ones_like(loss.total) if loss.count is None else tf.cast(loss.count, tf.float32)


class TrainStep:
    """Call it from a tf.function, outside `strategy.run`, with the batches of one update."""

    def __init__(self, learner: Learner) -> None:
        self._task, self._model, self._optimizer = learner.task, learner.model, learner.optimizer
        self._cluster, self._seed = learner.cluster, learner.config.runtime.seed
        self._outputs, self._loss_factor = learner.outputs, learner.loss_factor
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
            losses = self._task.compute_losses(labels, self._outputs(inputs, labels, training=True))
            if divisors is None:
                divisors = self._divisors(losses, 1)
                if self._cluster.replicas > 1:
                    divisors = tf.distribute.get_replica_context().all_reduce("SUM", divisors)
            factor = self._loss_factor
            terms = {
                name: tf.math.divide_no_nan(tf.reduce_sum(loss.total) * factor, divisors[name])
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

        That costs a second forward pass only if a divisor depends on the model's outputs.
        """
        strategy = self._cluster.strategy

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

        # As a function of its own, it is traced once however many batches there are.
        add_all = tf.function(lambda *args: strategy.run(add, args), autograph=False)
        divisors = self._divisors_of_update(pairs)
        sums = strategy.run(zeros, (divisors,))
        for index, pair in enumerate(pairs):
            sums = add_all(pair, divisors, tf.constant(index), sums)
        strategy.run(self._optimizer.apply, (sums[1],))
        return sums[0]

    def _divisors_of_update(self, pairs: list[tuple[Any, Any]]) -> Terms:
        """Each batch is seen as the gradients will see it, with its statistics and dropout."""
        strategy = self._cluster.strategy
        blank: list[Any] = []
        """Zeros in the shape of the outputs, once a trace has shown that no divisor reads them."""

        def count(pair: Any, index: tf.Tensor, use_model: bool) -> Terms:
            inputs, labels = self._task.prepare(pair[0], pair[1], training=True)
            if not use_model:
                zeros = tf.nest.map_structure(lambda s: tf.zeros(s.shape, s.dtype), blank[0])
                return self._divisors(self._task.compute_losses(labels, zeros), len(pairs))
            self._reseed(index)
            with keras.StatelessScope():  # Moving averages and seeds must advance only once.
                outputs = self._outputs(inputs, labels, training=True)
            divisors = self._divisors(self._task.compute_losses(labels, outputs), len(pairs))
            if _is_static(outputs) and not _depends(divisors, outputs):
                blank.append(tf.nest.map_structure(tf.TensorSpec.from_tensor, outputs))
            return divisors

        @tf.function(autograph=False)
        def count_all(pair: Any, index: tf.Tensor, use_model: bool) -> Terms:
            shares = strategy.run(lambda own: count(own, index, use_model), (pair,))
            return {name: strategy.reduce("SUM", v, axis=None) for name, v in shares.items()}

        # An unused forward pass would be pruned, but for the collectives of shared batch norm.
        count_all.get_concrete_function(pairs[0], tf.constant(0), True)
        shares: list[Terms] = []
        for index, pair in enumerate(pairs):
            with tf.control_dependencies(tf.nest.flatten(shares[-1:])):
                shares.append(count_all(pair, tf.constant(index), not blank))
        return {name: tf.add_n([share[name] for share in shares]) for name in shares[0]}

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
        if internals.is_deterministic():
            log.warning(
                "runtime.enable_xla is ignored: with runtime.deterministic, XLA refuses some "
                "gradients, such as that of max pooling."
            )
            return False
        synchronised = any(
            getattr(layer, "synchronized", False) for layer in internals.layers_in(self._model)
        )
        if self._cluster.replicas > 1 and (synchronised or self._task.gathers_batch):
            log.warning(
                "runtime.enable_xla is ignored: replicas exchange tensors within the forward "
                "pass (as with use_sync_bn), which compiles only on a TPU."
            )
            return False
        return True


def _is_static(values: Any) -> bool:
    return all(
        isinstance(value, tf.Tensor) and value.shape.is_fully_defined()
        for value in tf.nest.flatten(values)
    )


def _depends(results: Any, sources: Any) -> bool:
    """Whether, in the graph being traced, any of `results` is computed from any of `sources`."""
    pending, seen = [tensor.op for tensor in tf.nest.flatten(results)], set()
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            pending += [tensor.op for tensor in op.inputs]
    return any(tensor.op in seen for tensor in tf.nest.flatten(sources))
