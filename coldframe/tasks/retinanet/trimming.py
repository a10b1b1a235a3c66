"""Fits the input size to the shape of the training images."""

import numpy as np

from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.survey import sampled_examples
from coldframe.tasks.retinanet.config import RetinaNetModel

TRIM_STEP = 64


def trim_input(model: RetinaNetModel, reader: Reader) -> None:
    """Cuts from `input_size` the padding that every sampled training image would have."""
    sizes = np.array([(e["height"], e["width"]) for e in sampled_examples(reader)], float)
    fitted = sizes * np.min(model.size / sizes, axis=1, keepdims=True)
    rounded = np.ceil(fitted.max(axis=0).round() / TRIM_STEP).astype(int) * TRIM_STEP
    model.input_size = [*np.minimum(rounded, model.size).tolist(), 3]
    model.trim_input = None
