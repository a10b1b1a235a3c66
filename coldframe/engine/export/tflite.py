"""TFLite, with built-in ops only: float, or with the network in calibrated int8."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.engine.export import graphs
from coldframe.engine.export.graphs import Runner
from coldframe.engine.predictor import Predictor
from coldframe.engine.startup import held_back_output
from coldframe.errors import missing_extra
from coldframe.ops import nms

FLOAT_OPS = (
    "ARG_MAX CONCATENATION DIV EXP EXPAND_DIMS GATHER GREATER LOGISTIC MAXIMUM MINIMUM MUL PACK "
    "REDUCE_MAX RELU RESHAPE RESIZE_BILINEAR SELECT SELECT_V2 SLICE SOFTMAX SPLIT SQUEEZE "
    "STRIDED_SLICE SUB SUM TOPK_V2 TRANSPOSE UNPACK"
)
"""Kept in float by kind as well as by name, because ops that are fused get new names."""


def write(
    predictor: Predictor,
    path: str,
    spec: dict[str, tf.TensorSpec],
    calibration: Sequence[dict[str, np.ndarray]] | None,
) -> None:
    _interpreter_class()
    with tempfile.TemporaryDirectory() as folder, held_back_output():
        function = graphs.fixed_function(predictor, spec)
        with contextlib.nullcontext() if calibration is None else nms.unrolled():
            graphs.save(predictor, folder, {"serving_default": function})
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        content = converter.convert()
        if calibration is not None:
            content = _quantise(converter, content, calibration)
    Path(path).write_bytes(content)


def reload(path: str) -> Runner:
    with held_back_output():
        runner = _interpreter_class()(model_path=path).get_signature_runner()

    def run(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        with held_back_output():
            return dict(runner(**inputs))

    return run


def _quantise(converter: Any, floats: bytes, calibration: Sequence[dict[str, np.ndarray]]) -> bytes:
    """Only the network: 256 levels cannot hold a box's coordinates."""
    interpreter = _interpreter_class()(model_content=floats)
    names = [
        tensor["name"]
        for subgraph in range(interpreter.num_subgraphs())
        for tensor in interpreter.get_tensor_details(subgraph)
    ]
    outside = [name for name in names if f"{graphs.NETWORK_SCOPE}/" not in name]
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: iter(calibration)
    # The debugger is TensorFlow's public way to leave chosen tensors in float.
    options = tf.lite.experimental.QuantizationDebugOptions(
        denylisted_ops=FLOAT_OPS.split(), denylisted_nodes=outside
    )
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    )
    return bytes(debugger.get_nondebug_quantized_model())


def _interpreter_class() -> Any:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise missing_extra("export", "TFLite") from error
    return Interpreter
