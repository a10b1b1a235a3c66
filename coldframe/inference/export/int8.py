"""Turns the network of a float TFLite model into int8, and leaves the rest in float.

TensorFlow's own calibration gives every tensor a range. But 256 levels cannot hold a box's
coordinates, and its calibrator crashes on the loop of NMS. So the ranges are measured here.
"""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow.lite.python.convert import mlir_quantize

from coldframe.inference.export.graphs import NETWORK_SCOPE

_OPS = schema.BuiltinOperator
WEIGHTED = (_OPS.CONV_2D, _OPS.DEPTHWISE_CONV_2D, _OPS.TRANSPOSE_CONV, _OPS.FULLY_CONNECTED)


def quantise(floats: bytes, calibration: Sequence[dict[str, np.ndarray]]) -> bytes:
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(floats))
    graph = model.subgraphs[0]
    inside, outside = _split(model)
    for index, (low, high) in _ranges(floats, _activations(model, inside), calibration).items():
        scale = graph.tensors[index].quantization = schema.QuantizationParametersT()
        scale.min, scale.max = [low], [high]
    # Without this list, int8 would spread to any op that can keep its input's scale.
    denied = [graph.tensors[index].name.decode() for op in outside for index in op.outputs]
    quantised = mlir_quantize(_encoded(model), denylisted_nodes=denied)
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(quantised))
    _remove_round_trips(model)
    return _encoded(model)


def _encoded(model: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _kind(model: Any, op: Any) -> int:
    return model.operatorCodes[op.opcodeIndex].builtinCode


def _split(model: Any) -> tuple[list[Any], list[Any]]:
    """The ops from the network's first weights to its last, and the others."""
    graph = model.subgraphs[0]

    def is_weighted(op: Any) -> bool:
        name = graph.tensors[op.outputs[0]].name.decode()
        return _kind(model, op) in WEIGHTED and f"{NETWORK_SCOPE}/" in name

    def reached(ops: Iterable[Any], source: str, target: str) -> set[int]:
        tensors: set[int] = set()
        found = set()
        for op in ops:
            if is_weighted(op) or tensors.intersection(getattr(op, source)):
                tensors.update(getattr(op, target))
                found.add(id(op))
        return found

    ops = graph.operators
    between = reached(ops, "inputs", "outputs") & reached(reversed(ops), "outputs", "inputs")
    return [op for op in ops if id(op) in between], [op for op in ops if id(op) not in between]


def _activations(model: Any, ops: list[Any]) -> set[int]:
    """The float tensors that `ops` read or write, constants aside."""
    graph = model.subgraphs[0]
    computed = {*graph.inputs, *(index for op in graph.operators for index in op.outputs)}
    touched = {int(index) for op in ops for index in (*op.inputs, *op.outputs)}
    return {i for i in touched & computed if graph.tensors[i].type == schema.TensorType.FLOAT32}


def _ranges(
    floats: bytes, tensors: set[int], calibration: Sequence[dict[str, np.ndarray]]
) -> dict[int, tuple[float, float]]:
    with warnings.catch_warnings(action="ignore"):  # It warns that this takes memory.
        interpreter = Interpreter(model_content=floats, experimental_preserve_all_tensors=True)
    run = interpreter.get_signature_runner()
    ranges = dict.fromkeys(tensors, (0.0, 0.0))
    for inputs in calibration:
        run(**inputs)
        for index, (low, high) in ranges.items():
            values = interpreter.get_tensor(index)
            ranges[index] = min(low, float(values.min())), max(high, float(values.max()))
    return ranges


def _remove_round_trips(model: Any) -> None:
    """Between ops left in float, the quantiser may round to int8 and back, on another's range."""
    graph = model.subgraphs[0]
    rounded = {
        op.outputs[0]: op.inputs[0]
        for op in graph.operators
        if _kind(model, op) == _OPS.QUANTIZE
        and graph.tensors[op.inputs[0]].type == schema.TensorType.FLOAT32
    }
    originals = {
        op.outputs[0]: rounded[op.inputs[0]]
        for op in graph.operators
        if _kind(model, op) == _OPS.DEQUANTIZE and op.inputs[0] in rounded
    }
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.operators):
        if needed.intersection(op.outputs):
            op.inputs = [originals.get(index, index) for index in op.inputs]
            needed.update(op.inputs)
            kept.append(op)
    graph.operators = kept[::-1]
