"""Fits the input size to the shape of the training images."""

import itertools

import numpy as np

from coldframe.dataloaders.checks import FILES_CHECKED, RECORDS_CHECKED, explained, loaded_examples
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.reader import Reader
from coldframe.tasks.retinanet.config import RetinaNetModel

TRIM_STEP = 64


def trim_input(model: RetinaNetModel, reader: Reader) -> None:
    """Cuts from `input_size` the padding that every sampled training image would have."""
    sample = reader.source.sample(FILES_CHECKED, RECORDS_CHECKED // 4).take(RECORDS_CHECKED)
    with explained(reader):
        # A record may hold a whole clip.
        examples = itertools.islice(loaded_examples(reader, sample), RECORDS_CHECKED)
        sizes = np.array([(e["height"], e["width"]) for e in examples if not e[FAULT]], float)
    if len(sizes):
        fitted = sizes * np.min(model.size / sizes, axis=1, keepdims=True)
        rounded = np.ceil(fitted.max(axis=0).round() / TRIM_STEP).astype(int) * TRIM_STEP
        model.input_size = [*np.minimum(rounded, model.size).tolist(), 3]
    model.trim_input = None
