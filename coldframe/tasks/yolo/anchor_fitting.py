"""Fits anchors to a dataset's boxes, by k-means with IoU as the measure of nearness."""

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.checks import check_sample, explained
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import DataError
from coldframe.evaluation.box_statistics import concentric_iou

FILES_READ = 64
RECORDS_READ = 4096
MAX_BOXES = 20_000
RESTARTS = 8
ROUNDS = 50


def sample_box_sizes(reader: Reader, size: tuple[int, int], letter_box: bool) -> np.ndarray:
    """[n, 2] widths and heights, in pixels of an input of `size`, from a fixed sample."""
    canvas = tf.constant(size, tf.float32)

    def image_size(example: Example) -> tf.Tensor:
        return tf.cast(tf.stack([example["height"], example["width"]]), tf.float32)

    def sizes(example: Example) -> tf.Tensor:
        boxes = example["groundtruth_boxes"][~example["groundtruth_is_crowd"]]
        extent = canvas
        if letter_box:
            stored = image_size(example)
            is_known = tf.reduce_all(stored > 0)
            shape = tf.cond(
                is_known, lambda: stored, lambda: image_size(reader.decoder.load(example))
            )
            extent = shape * tf.reduce_min(canvas / shape)
        return ((boxes[:, 2:] - boxes[:, :2]) * extent)[:, ::-1]

    files = min(len(reader.source.parts), FILES_READ)
    examples = reader.examples(reader.source.sample(files, RECORDS_READ // files))
    with explained(reader):
        found = np.concatenate(
            [np.zeros((0, 2)), *examples.map(as_graph(sizes)).as_numpy_iterator()]
        )
    if not len(found):
        check_sample(reader)
        raise DataError(
            f"{reader.source.parts[0].path}: the first records hold no box to fit anchors to. "
            "List anchors in task.model.anchor_boxes.boxes."
        )
    return found[:: -(-len(found) // MAX_BOXES)]


def fit_anchors(sizes: np.ndarray, count: int) -> np.ndarray:
    """[count, 2] sizes that overlap the [n, 2] `sizes` best, smallest first. Always the same."""
    # Unlike a Generator's, this stream is the same in every NumPy, so a run can resume under any.
    random = np.random.RandomState(0)
    sizes = np.maximum(sizes, 1.0)
    trials = [_refined(sizes, _spread(sizes, count, random)) for _ in range(RESTARTS)]
    best = max(trials, key=lambda anchors: mean_fit(sizes, anchors))
    return best[np.argsort(best.prod(axis=1), kind="stable")].round(1)


def mean_fit(sizes: np.ndarray, anchors: np.ndarray) -> float:
    return float(concentric_iou(sizes, anchors).max(axis=1).mean())


def _spread(sizes: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Draws each next anchor from the boxes that fit worst so far, so rare sizes get one."""
    anchors = sizes[[random.randint(len(sizes))]]
    while len(anchors) < count:
        chances = (1 - concentric_iou(sizes, anchors).max(axis=1)) ** 2 + 1e-12
        anchors = np.vstack([anchors, sizes[random.choice(len(sizes), p=chances / chances.sum())]])
    return anchors


def _refined(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    for _ in range(ROUNDS):
        nearest, before = concentric_iou(sizes, anchors).argmax(axis=1), anchors.copy()
        for index in np.unique(nearest):
            anchors[index] = np.median(sizes[nearest == index], axis=0)
        if (anchors == before).all():
            break
    return anchors
