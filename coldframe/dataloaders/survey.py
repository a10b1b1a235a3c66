"""Measures a dataset, for settings that are left to the data."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.checks import (
    RECORDS_CHECKED,
    check_sample,
    explained,
    loaded_examples,
    sample_of,
)
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import DataError
from coldframe.records import keys

MOST_COUNTED = 20_000
"""Examples that are searched for the most crowded. Training counts what a later one loses."""
FEW_OBJECTS = 5


class Sizes(NamedTuple):
    """Heights and widths in pixels, from a sample of the examples."""

    images: np.ndarray
    """[n, 2]."""
    objects: np.ndarray
    """[m, 2], without crowds."""
    image_of: np.ndarray
    """[m]: each object's row in `images`."""
    classes: np.ndarray
    """[m]."""

    @property
    def shares(self) -> np.ndarray:
        """[m]: each object's share of a mean over classes, such as AP. Rare ones count for less."""
        _, own, counts = np.unique(self.classes, return_inverse=True, return_counts=True)
        weights = 1 / np.maximum(counts[own], FEW_OBJECTS)
        return weights / (weights.sum() or 1)


def sampled_examples(reader: Reader, count: int = RECORDS_CHECKED) -> Iterator[Example]:
    """The first sound ones of several files, without pixels but with their true size."""
    sample, is_empty, is_sound = sample_of(reader, count), True, True
    with explained(reader):
        for example in itertools.islice(loaded_examples(reader, sample), count):  # Of clips too.
            is_sound &= not example[FAULT]
            if not example[FAULT]:
                is_empty = False
                yield example
    if is_empty:
        check_sample(reader)
        raise DataError(
            f"{reader.source.parts[0].path}: starts with no sound example, so the model cannot be "
            "sized. `coldframe inspect` lists the faults."
        )
    if is_sound and count == RECORDS_CHECKED and not reader.decoder.expands:
        reader.decoder.sound_samples.add(tuple(reader.source.parts))


def sample_sizes(reader: Reader, boxes: str = "groundtruth_boxes") -> Sizes:
    """`boxes` names the objects."""
    examples = list(sampled_examples(reader))
    images = np.array([(e["height"], e["width"]) for e in examples], float)
    corners = [e[boxes].reshape(-1, 4) for e in examples]
    classes = [np.zeros(len(own)) for own in corners]
    if boxes == "groundtruth_boxes":
        corners, classes = (
            [e[name][~e["groundtruth_is_crowd"]] for e in examples]
            for name in (boxes, "groundtruth_classes")
        )
    image_of = np.repeat(np.arange(len(examples)), list(map(len, corners)))
    low, high = np.split(np.concatenate(corners), 2, axis=1)
    return Sizes(images, (high - low) * images[image_of], image_of, np.concatenate(classes))


def usual_box_side(shards: list[str]) -> float:
    """The median in the first records, as a share of the side of an image. 1 if they have none."""
    spec = dict.fromkeys(keys.BOX, tf.io.FixedLenSequenceFeature([], tf.float32, True))
    records = tf.data.TFRecordDataset(shards).take(RECORDS_CHECKED)
    parsed = records.map(as_graph(lambda record: tf.io.parse_single_example(record, spec)))
    boxes = [[row[key] for key in keys.BOX] for row in parsed.ignore_errors().as_numpy_iterator()]
    areas = [area for y0, x0, y1, x1 in boxes for area in (y1 - y0) * (x1 - x0)]
    return float(np.sqrt(np.median(areas or [1])))


def most_objects(reader: Reader) -> int:
    """In one image. No image is decoded."""

    def more(most: tf.Tensor, example: dict[str, tf.Tensor]) -> tf.Tensor:
        return tf.maximum(most, tf.size(example["groundtruth_classes"]))

    with explained(reader):
        return int(reader.examples().take(MOST_COUNTED).reduce(0, as_graph(more)))
