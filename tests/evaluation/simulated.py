"""Images with boxes, and a detector that errs in known ways."""

import numpy as np

from coldframe.evaluation.box_certainty import add_certainty
from coldframe.evaluation.box_scores import Detections, ImageTruth, score_boxes


def image(random, classes=3, objects=4, strays=6, crowds=0.0):
    """An image's objects are hard or easy together, so they are no independent sample."""
    count, ease = random.poisson(objects), random.beta(4, 2)
    boxes = np.hstack([random.uniform(0, 500, (count, 2)), random.uniform(20, 120, (count, 2))])
    ids = random.integers(1, classes + 1, count)
    truth = ImageTruth(boxes, ids, boxes[:, 2] * boxes[:, 3], random.random(count) < crowds)
    seen = random.random(count) < ease**0.5
    near = boxes + random.normal(0, 0.12 * (1.1 - ease), boxes.shape) * np.tile(boxes[:, 2:], 2)
    wild = np.hstack([random.uniform(0, 500, (strays, 2)), random.uniform(20, 120, (strays, 2))])
    scores = np.concatenate([random.beta(4, 2, count)[seen], random.beta(1.5, 4, strays)])
    guesses = np.concatenate([ids[seen], random.integers(1, classes + 1, strays)])
    return truth, Detections(np.vstack([near[seen], wild]), guesses, scores)


def scored(images):
    scores = score_boxes(images, {})
    add_certainty(scores, images, [f"{n:06d}" for n in range(len(images))], {}, 100)
    return scores
