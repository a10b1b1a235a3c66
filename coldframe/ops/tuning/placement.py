"""Finds the large tensors that a graph would hold in the host's memory, if it ran on a GPU.

TensorFlow's build for Linux registers its GPU kernels whether or not there is a GPU. Each says
which types it takes, and which of its arguments it keeps on the host.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework import function_def_to_graph, kernels

LARGE = 64
"""Elements. Shapes, paddings and a number for each example are fewer."""
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_CONTROL = {"If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile"}
_OF_SHAPES = {"Shape", "BroadcastGradientArgs", "BroadcastArgs", "Range", "DynamicStitch"}


class Visit(NamedTuple):
    op: str
    tensor: str
    reason: str

    def __str__(self) -> str:
        return f"{self.op}: {self.tensor} {self.reason}"


def can_audit() -> bool:
    return bool(_gpu_kernels("Conv2D"))


def host_visits(graph: tf.Graph) -> list[Visit]:
    """Of a traced function's graph, and of all that it calls. XLA keeps its part on the device."""
    results = {tensor.op for tensor in graph.outputs}  # They are bound for the host anyway.
    return _visits(graph, [op for op in _live_ops(graph) if op not in results])


def _visits(graph: tf.Graph, ops: list[tf.Operation]) -> list[Visit]:
    visits = []
    for op in ops:
        if op.type in _CALLS | _CONTROL:
            attributes = op.node_def.attr
            if "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b:
                continue
            for value in attributes.values():
                for name in filter(None, (f.name for f in (value.func, *value.list.func))):
                    called = _graph_of(graph, name)
                    visits += _visits(called, _live_ops(called))
        tensors, reason = _on_host(op)
        large = [tensor for tensor in tensors if _is_large(tensor)]
        visits += [
            Visit(f"{op.name} ({op.type})", f"{t.dtype.name} {t.shape}", reason) for t in large[:1]
        ]
    return visits


def _live_ops(graph: Any) -> list[tf.Operation]:
    """Those that an output or a side effect needs. TensorFlow drops the rest."""
    pending, live = [t.op for t in graph.outputs] + list(graph.control_outputs), set()
    while pending:
        if (op := pending.pop()) not in live:
            live.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return [op for op in graph.get_operations() if op in live]


def _graph_of(caller: Any, name: str) -> tf.Graph:
    function = caller._get_function(name)
    return function.graph or function_def_to_graph.function_def_to_graph(function.cached_definition)


def _on_host(op: tf.Operation) -> tuple[list[tf.Tensor], str]:
    if op.type == "Placeholder" or op.type in _CALLS:  # A call is inlined.
        return [], ""
    tensors = [*op.inputs, *op.outputs]
    if op.type in _CONTROL:
        return [t for t in tensors if t.dtype == tf.int32], "passes through the host"
    kernel = next((k for k in _gpu_kernels(op.type) if _accepts(k, op)), None)
    if kernel is None:
        return tensors, "has no GPU kernel"
    kept = [t for name, t in _arguments(op) if name in kernel.host_memory_arg]
    return kept, "is kept in the host's memory"


@functools.cache
def _gpu_kernels(op_type: str) -> list[Any]:
    """In the order that TensorFlow tries them. DEFAULT ones serve any accelerator."""
    found = [k for k in kernels.get_registered_kernels_for_op(op_type).kernel if not k.label]
    found.sort(key=lambda kernel: -kernel.priority)
    return [k for device in ("GPU", "DEFAULT") for k in found if k.device_type == device]


def _accepts(kernel: Any, op: tf.Operation) -> bool:
    def holds(constraint: Any) -> bool:
        value, allowed = op.node_def.attr[constraint.name], constraint.allowed_values.list
        if not allowed.type:
            return value.s in allowed.s or value.i in allowed.i or value.b in allowed.b
        return set(value.list.type or [value.type]) <= set(allowed.type)

    return all(map(holds, kernel.constraint))


def _arguments(op: tf.Operation) -> Iterator[tuple[str, tf.Tensor]]:
    """Each input and output, with the name that its kernel knows it by."""
    for names, tensors in ((op.op_def.input_arg, op.inputs), (op.op_def.output_arg, op.outputs)):
        remaining = iter(tensors)
        for argument in names:
            count = op.get_attr(argument.number_attr) if argument.number_attr else 1
            count = len(op.get_attr(argument.type_list_attr)) if argument.type_list_attr else count
            yield from ((argument.name, next(remaining)) for _ in range(count))


def _is_large(tensor: tf.Tensor) -> bool:
    if tensor.dtype in (tf.resource, tf.variant):
        return False
    if not tensor.shape.is_fully_defined():
        return tensor.op.type not in _OF_SHAPES
    return math.prod(tensor.shape) > LARGE
