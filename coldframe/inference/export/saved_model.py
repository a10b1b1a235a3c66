"""SavedModel: any number of inputs of any size, as pixels or as encoded bytes."""

from typing import Any

import tensorflow as tf

from coldframe.dataloaders.images import decode_upright
from coldframe.inference.export import graphs
from coldframe.inference.export.graphs import Runner, Tensors
from coldframe.inference.predictor import Predictor
from coldframe.ops.tuning import internals


def write(predictor: Predictor, path: str) -> None:
    spec = predictor.serving.spec

    def unbatched(given: Tensors) -> Tensors:
        outputs = graphs.predict_one(predictor, predictor.serving.parse(given))
        return {name: value[0] for name, value in outputs.items()}

    traced = tf.function(unbatched, autograph=False).get_concrete_function(spec)
    # With variables for kernels, a `lone_image` would crawl on some of the CPUs that load this.
    one, outputs = internals.frozen(traced), traced.structured_outputs
    output_spec = {name: tf.TensorSpec(value.shape, value.dtype) for name, value in outputs.items()}

    def signature(inputs: dict[str, tf.TensorSpec], each: Any) -> Any:
        def serve(*values: tf.Tensor) -> Tensors:
            batch = dict(zip(inputs, values, strict=True))
            return tf.map_fn(each, batch, fn_output_signature=output_spec)

        specs = list(graphs.batched(inputs, None).values())
        return tf.function(serve, input_signature=specs, autograph=False)

    functions = {"serving_default": signature(spec, one)}
    if "image" in spec:
        others = {name: value for name, value in spec.items() if name != "image"}
        functions["serving_bytes"] = signature(
            {"image_bytes": tf.TensorSpec([], tf.string), **others},
            lambda given: one(
                {name: given[name] for name in others}
                | {"image": decode_upright(given["image_bytes"])}
            ),
        )
    graphs.save(path, functions)


def reload(path: str) -> Runner:
    loaded = tf.saved_model.load(path)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        tensors = {name: tf.constant(value) for name, value in inputs.items()}
        outputs = loaded.signatures["serving_default"](**tensors)
        return {name: value.numpy() for name, value in outputs.items()}

    return run
