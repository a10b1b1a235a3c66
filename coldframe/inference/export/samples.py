"""Real inputs, to calibrate an export with and to check it on."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from PIL import Image

from coldframe.console import log
from coldframe.dataloaders.source import match_files
from coldframe.errors import DataError
from coldframe.inference.inputs import find_inputs, read_items, record_items
from coldframe.inference.predictor import Predictor
from coldframe.tasks.serving import ServingInputs


def real_samples(predictor: Predictor, patterns: Sequence[str], count: int) -> list[ServingInputs]:
    """From `patterns`, or else from the run's training records if they are still there."""
    if patterns:
        inputs = find_inputs(patterns, predictor.serving.suffixes, out="")
        items = read_items(predictor, inputs, log.warning)
    else:
        try:
            paths = match_files(predictor.task.config.train_data.input_path)
        except DataError:
            return []
        items = record_items(predictor, paths, log.warning)
    return list(itertools.islice((given for item in items for given in item.examples), count))


def noise_sample(predictor: Predictor) -> ServingInputs:
    generator = np.random.default_rng(0)
    name, spec = next(iter(predictor.serving.fixed_spec().items()))
    values = generator.uniform(0, 255, spec.shape).astype(spec.dtype.as_numpy_dtype)
    return predictor.serving.accept({name: values})


def to_fixed(given: ServingInputs, spec: dict[str, tf.TensorSpec]) -> ServingInputs:
    """The inputs in a fixed form's shapes. An image is cut to its box, if any, and stretched."""
    if "image" not in spec:
        return given
    height, width, _ = spec["image"].shape
    image = Image.fromarray(given["image"])
    if "box" in given and "box" not in spec:
        top, left, bottom, right = map(round, given["box"])
        image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    return given | {"image": np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))}
