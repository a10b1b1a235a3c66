"""TFLite, with built-in ops only: float, or with the network in calibrated int8."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.engine.startup import held_back_output
from coldframe.errors import UserError, missing_extra
from coldframe.inference.export import graphs
from coldframe.inference.export.graphs import Runner
from coldframe.inference.predictor import Predictor


def write(
    predictor: Predictor,
    path: str,
    spec: dict[str, tf.TensorSpec],
    calibration: Sequence[dict[str, np.ndarray]] | None,
) -> None:
    _interpreter_class()
    with tempfile.TemporaryDirectory() as folder, held_back_output():
        function = graphs.fixed_function(predictor, spec)
        graphs.save(folder, {"serving_default": function}, predictor.model.variables)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        content = _converted(converter)
        if calibration is not None:
            from coldframe.inference.export.int8 import quantise  # It needs the export extra.

            content = quantise(content, calibration)
    Path(path).write_bytes(content)


def _converted(converter: Any) -> bytes:
    with held_back_output():
        try:
            return bytes(converter.convert())
        except Exception as error:  # Its class is private to TensorFlow.
            if not (missing := re.search("TF Select ops: (.+)", str(error))):
                raise
    raise UserError(
        f"TFLite has no built-in {missing[1].strip()} for the types that the task uses. Cast "
        "pixels to float32 before the op, override Serving.parse_fixed, or use another --format."
    )


def reload(path: str, threads: int | None = None) -> Runner:
    with held_back_output():
        interpreter = _interpreter_class()(model_path=path, num_threads=threads)
        interpreter.allocate_tensors()  # It announces its delegate here, or else in the first run.
        runner = interpreter.get_signature_runner()
    return lambda inputs: dict(runner(**inputs))


def _interpreter_class() -> Any:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise missing_extra("export", "TFLite") from error
    return Interpreter
