"""ONNX, through tf2onnx."""

import logging
from typing import Any

import tensorflow as tf

from coldframe.engine.startup import held_back_output
from coldframe.errors import missing_extra
from coldframe.inference.export import graphs
from coldframe.inference.export.graphs import Runner
from coldframe.inference.predictor import Predictor

OPSET = 17
FLOAT = 1
"""ONNX's number for float32."""


def write(predictor: Predictor, path: str, spec: dict[str, tf.TensorSpec]) -> None:
    tf2onnx, _ = _libraries()
    function = graphs.fixed_function(predictor, spec)
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    with held_back_output():
        tf2onnx.convert.from_function(
            function,
            function.input_signature,
            opset=OPSET,
            custom_rewriter=[_resize_in_float],
            output_path=path,
        )


def reload(path: str) -> Runner:
    _, runtime = _libraries()
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _resize_in_float(graph: Any, nodes: list[Any]) -> list[Any]:
    """TensorFlow's resize gives floats for uint8 pixels, but ONNX's keeps their type."""
    for node in list(nodes):
        if node.type == "ResizeBilinear" and graph.get_dtype(node.input[0]) != FLOAT:
            graph.insert_new_node_on_input(node, "Cast", node.input[0], to=FLOAT)
    return list(graph.get_nodes())


def _libraries() -> tuple[Any, Any]:
    try:
        import onnxruntime
        import tf2onnx
    except ImportError as error:
        raise missing_extra("export", "ONNX") from error
    return tf2onnx, onnxruntime
