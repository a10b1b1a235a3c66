"""The functions that exports hold: from the user's inputs, through the model, to named results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.inference.predictor import Predictor
from coldframe.ops.tuning import devices

Tensors = dict[str, tf.Tensor]
Runner = Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]
"""An export in its runtime. Inputs and outputs have a batch axis of one."""
NETWORK_SCOPE = "network"


def predict_one(predictor: Predictor, parsed: Any) -> Tensors:
    """The prediction of one parsed example, with a batch axis of one."""

    def network(*args: Any, **kwargs: Any) -> Any:
        with tf.name_scope(NETWORK_SCOPE), devices.tracing_for("export"):
            return predictor.model(*args, **kwargs)

    inputs, labels = tf.nest.map_structure(lambda value: tf.expand_dims(value, 0), parsed)
    return predictor.task.predict(network, *predictor.task.prepare(inputs, labels, training=False))


def batched(spec: dict[str, tf.TensorSpec], size: int | None) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([size, *s.shape], s.dtype, name) for name, s in spec.items()}


def feed(given: dict[str, Any], spec: dict[str, tf.TensorSpec]) -> dict[str, np.ndarray]:
    """One example's inputs, as a Runner takes them."""
    return {name: np.asarray(given[name], s.dtype.as_numpy_dtype)[None] for name, s in spec.items()}


def fixed_function(predictor: Predictor, spec: dict[str, tf.TensorSpec]) -> Any:
    """A tf.function with static shapes and a batch of one, taking the inputs in `spec`'s order."""

    def serve(*inputs: tf.Tensor) -> Tensors:
        given = {name: tf.squeeze(value, 0) for name, value in zip(spec, inputs, strict=True)}
        return predict_one(predictor, predictor.serving.parse_fixed(given))

    return tf.function(serve, input_signature=list(batched(spec, 1).values()), autograph=False)


def save(path: str, functions: dict[str, Any], variables: Sequence[Any] = ()) -> None:
    """A SavedModel with these signatures and the model's `variables`, but nothing of Keras."""
    module = tf.Module()
    module.weights = [variable.value for variable in variables]
    signatures = {name: function.get_concrete_function() for name, function in functions.items()}
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, path, signatures, options)
