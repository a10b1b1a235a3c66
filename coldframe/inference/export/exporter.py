"""Writes an export, checks it in its own runtime, and only then puts it in place."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from coldframe import files
from coldframe.console import log
from coldframe.engine import gpus, outputs
from coldframe.errors import ConfigError, DataError, UserError
from coldframe.inference.export import graphs, hub, onnx, samples, saved_model, tflite
from coldframe.inference.predictor import Predictor, load
from coldframe.inference.trained import ImageSize
from coldframe.ops.tuning import devices
from coldframe.tasks.serving import ServingInputs

FORMAT_VERSION = 1
FORMATS = ("saved_model", "tflite", "onnx", "hub")
CHECKED, CALIBRATED = 8, 100
FLOAT_TOLERANCE = 0.005
"""The limit on the mean of `Serving.difference`, where 0 is equal and 1 unrelated."""


class Staged(NamedTuple):
    """An export that has passed its check, in a temporary folder."""

    path: str
    format: str
    spec: dict[str, tf.TensorSpec]
    runner: graphs.Runner
    difference: float
    contract: dict[str, Any]


def export(
    model_dir: files.PathLike,
    out: files.PathLike,
    format: str = "saved_model",
    *,
    image_size: ImageSize = None,
    int8: bool = False,
    sample: Sequence[str] = (),
) -> float:
    """Exports a run's model to `out`, and gives how far the reloaded export differs from it.

    The class names and the input contract go to `out.json`, or for a SavedModel to
    `out/assets.extra/coldframe.json`. An earlier export at `out` is replaced; nothing else is.
    "hub" is a packed run, which `load` and `init_checkpoint` take.

    An `image_size` of height and width is that of the images which TFLite or ONNX will be given.
    One number is the shorter side at which a detector runs, as in `load`.
    """
    out = os.fspath(out).rstrip("/")
    side, size = (image_size, None) if isinstance(image_size, int) else (None, image_size)
    _check_request(out, format, size, int8)
    gpus.claim()
    # The other runtimes are CPUs' too, and a GPU would round the expected values to TF32.
    with devices.on_host():
        predictor = load(model_dir, image_size=side)
        with staged(predictor, format, size, int8, sample) as made:
            publish(made, out)
    return made.difference


@contextlib.contextmanager
def staged(
    predictor: Predictor, format: str, image_size: Any, int8: bool, sample: Sequence[str]
) -> Iterator[Staged]:
    serving = predictor.serving
    is_fixed = bool(image_size) or format not in (*serving.any_size_formats, "hub")
    if is_fixed and not serving.has_fixed_form:
        raise ConfigError(f"This task has no {format} form. Use --format=saved_model.")
    if image_size and "image" not in serving.spec:
        raise ConfigError("This task takes no image. Leave out --image_size.")
    if predictor.tile and format != "hub":
        log.warning(
            f"The run predicts in tiles with a longer side of {predictor.tile:,} px, but this "
            "export takes one at a time: cut images before it, and merge the results after it."
        )
    spec = serving.fixed_spec(image_size) if is_fixed else serving.spec
    examples = _examples(predictor, sample, int8)
    if is_fixed:
        examples = [samples.to_fixed(given, spec) for given in examples]
    feeds = [graphs.feed(given, spec) for given in examples]
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "export")
        runner = _write_and_reload(predictor, path, format, spec, feeds if int8 else None)
        results = [runner(feed) for feed in feeds[:CHECKED]]
        expected = _expected(predictor, spec, format, examples, feeds)
        difference = _compare(predictor, expected, results, format, int8)
        contract = {} if format == "hub" else _contract(predictor, format, spec, results[0])
        yield Staged(path, format, spec, runner, difference, contract)


def publish(made: Staged, out: str) -> None:
    if made.format == "hub":
        hub.publish(made.path, out)
    else:
        _publish(made.path, out, made.format, json.dumps(made.contract, indent=2) + "\n")


def _write_and_reload(
    predictor: Predictor, path: str, format: str, spec: Any, calibration: list[Any] | None
) -> graphs.Runner:
    if format == "hub":
        hub.write(predictor, path, predictor.model_dir)
        return hub.reload(path)
    if format == "saved_model":
        saved_model.write(predictor, path)
        return saved_model.reload(path)
    if format == "tflite":
        tflite.write(predictor, path, spec, calibration)
        return tflite.reload(path)
    onnx.write(predictor, path, spec)
    return onnx.reload(path)


def _check_request(out: str, format: str, image_size: Any, int8: bool) -> None:
    if format not in FORMATS:
        raise ConfigError(f'"{format}" is not a format. Formats: {", ".join(FORMATS)}.')
    if int8 and format != "tflite":
        raise ConfigError("--int8 is for --format=tflite.")
    if image_size and format in ("saved_model", "hub"):
        raise ConfigError(
            f"{'A packed run' if format == 'hub' else 'A SavedModel'} takes images of any size. "
            "Leave out --image_size, or for a faster detector give one number, the shorter side."
        )
    if format == "hub":
        hub.check_out(out)
    else:
        check_out(out, format)


def check_out(out: str, format: str) -> None:
    """Raises if a file that is no earlier export stands in the way."""
    description = _contract_path(out, format)
    outputs.check(description, outputs.is_description)
    is_described = files.exists(description) and files.size(description) > 0

    def is_ours(path: str) -> bool:
        """Another tool's model may since have taken the place of the one described."""
        return is_described and f"{graphs.NETWORK_SCOPE}/".encode() in files.read_bytes(path)

    if format != "saved_model":
        outputs.check(out, is_ours)
    elif (
        files.exists(out) and not is_described and (not files.is_dir(out) or files.glob(f"{out}/*"))
    ):
        raise UserError(f"{out}: exists, and is not an earlier export. Choose another --out.")


def _examples(predictor: Predictor, sample: Sequence[str], int8: bool) -> list[ServingInputs]:
    if examples := samples.real_samples(predictor, sample, CALIBRATED if int8 else CHECKED):
        return examples
    has_data = predictor.task.config.train_data.is_set
    if int8:
        lack = "the run's data is gone" if has_data else "the model has no data"
        raise DataError(f"int8 needs real inputs, and {lack}. Give some to --sample.")
    why = "The run's data is gone" if has_data else "It has no data"
    log.warning(f"{why}, so the export is checked on noise. --sample does better.")
    return [samples.noise_sample(predictor)]


def _expected(
    predictor: Predictor, spec: Any, format: str, examples: list[ServingInputs], feeds: list[Any]
) -> list[dict[str, Any]]:
    if format == "saved_model" or spec.keys() == predictor.serving.spec.keys():
        return list(predictor.predictions(examples[:CHECKED], CHECKED))
    function = graphs.fixed_function(predictor, spec)
    results = [function(*map(tf.constant, feed.values())) for feed in feeds[:CHECKED]]
    return [{name: value.numpy()[0] for name, value in result.items()} for result in results]


def _compare(
    predictor: Predictor, expected: list[Any], results: list[Any], format: str, int8: bool
) -> float:
    differences = [
        predictor.serving.difference(want, {name: value[0] for name, value in got.items()})
        for want, got in zip(expected, results, strict=True)
    ]
    difference = float(np.mean(differences))
    limit = predictor.serving.int8_tolerance if int8 else FLOAT_TOLERANCE
    if not difference <= limit:
        fix = "Try another --format."
        if int8:
            fix = "Export in float. Other --sample inputs can help, but seldom a transformer."
        raise UserError(
            f"The {format} export differs from the trained model by {difference:.3g}, above the "
            f"limit of {limit}, so it was not written. {fix}"
        )
    if not any(predictor.serving.entries(prediction) for prediction in expected):
        log.warning("The model finds nothing in the inputs checked, so the check shows little.")
    return difference


def _contract(predictor: Predictor, format: str, spec: Any, result: Any) -> dict[str, Any]:
    batch = None if format == "saved_model" else 1
    return {
        "format_version": FORMAT_VERSION,
        "experiment": predictor.config.experiment,
        "step": predictor.step,
        "classes": [{"id": id, "name": name} for id, name in predictor.class_names.items()],
        "inputs": {
            name: {"dtype": s.dtype.name, "shape": [batch, *s.shape]} for name, s in spec.items()
        },
        "outputs": {
            name: {"dtype": value.dtype.name, "shape": [batch, *value.shape[1:]]}
            for name, value in sorted(result.items())
        },
        **({"score_threshold": predictor.threshold} if predictor.threshold else {}),
        "meaning": predictor.serving.contract(),
    }


def _contract_path(out: str, format: str) -> str:
    return f"{out}/assets.extra/coldframe.json" if format == "saved_model" else f"{out}.json"


def _publish(path: str, out: str, format: str, contract: str) -> None:
    if format != "saved_model":
        files.write_atomically(_contract_path(out, format), contract)
        return files.write_atomically(out, files.read_bytes(path))
    files.write_atomically(_contract_path(path, format), contract)
    names = [os.path.join(top, name) for top, _, found in os.walk(path) for name in found]
    if files.exists(graph := f"{out}/saved_model.pb"):
        files.remove(graph)
    # A server takes the folder for complete once the graph is there, so that goes last. The
    # description goes first, so that an interrupted export is known as ours.
    for name in sorted(names, key=lambda n: n.endswith("saved_model.pb") - n.endswith(".json")):
        files.write_atomically(f"{out}/{os.path.relpath(name, path)}", files.read_bytes(name))
