"""Plants 20 mistakes in a run's validation labels, and counts those that `review` ranks high.

    python -m benchmarks.planted_mistakes RUN [--seeds=10]

There are four of each kind. One counts as found if a row among the first 40 is of its image and
overlaps it by half.
"""

import argparse
from collections import Counter
from typing import Any

import numpy as np

from coldframe.engine.validation import ValidationPass
from coldframe.evaluation.assignment import box_iou
from coldframe.inference.evaluate import learner_for

KINDS = "missing", "class", "loose", "doubled", "nothing"
EACH, ROWS = 4, 40
KEYS = "groundtruth_boxes", "groundtruth_classes", "groundtruth_area", "groundtruth_is_crowd"


def plant(example: dict[str, Any], kind: str, ids: list[int], random: np.random.Generator) -> Any:
    """Changes `example`, and gives the place of the mistake as yxyx fractions."""
    at = random.integers(count := len(example[KEYS[0]]))
    box = example[KEYS[0]][at]
    rows = {
        "missing": np.delete(np.arange(count), at),
        "class": range(count),
        "loose": range(count),
    }
    example.update({key: example[key][list(rows.get(kind, [*range(count), at]))] for key in KEYS})
    boxes, classes, size = example[KEYS[0]], example[KEYS[1]], np.tile(box[2:] - box[:2], 2)
    if kind == "class":
        classes[at] = random.choice([id for id in ids if id != classes[at]])
    elif kind == "loose":
        box = boxes[at] = (box + random.uniform(0.1, 0.5, 4) * size * [-1, -1, 1, 1]).clip(0, 1)
    elif kind == "doubled":
        box = boxes[-1] = (box + random.uniform(-0.05, 0.05, 4) * size).clip(0, 1)
    elif kind == "nothing":
        starts = random.uniform(0, 1 - size[:2], (100, 2))
        places = np.hstack([starts, starts + size[:2]])
        box = boxes[-1] = places[box_iou(places[:, None], boxes).max(axis=1).argmin()]
    return box


def found(task: Any, pairs: list[Any], metrics: Any, seed: int) -> Counter[str]:
    random, reviewer = np.random.default_rng(seed), task.build_reviewer()
    labelled = [at for at, (example, _) in enumerate(pairs) if len(example[KEYS[0]])]
    kinds = dict(zip(random.permutation(labelled).tolist(), KINDS * EACH, strict=False))
    places = {}
    for at, (example, prediction) in enumerate(pairs):
        example = {key: example[key] for key in KEYS}
        if at in kinds:
            box = plant(example, kinds[at], list(task.classes.names), random)
            places[at] = (box * np.tile(prediction["image_size"], 2))[[1, 0, 3, 2]]
        reviewer.update(example, prediction)
    first = sorted(reviewer.suspects(metrics), key=lambda one: -one.score)[:ROWS]
    hits = {
        one.example
        for one in first
        if one.example in places
        and box_iou(np.array(one.box or one.suggested_box), places[one.example]) >= 0.5
    }
    return Counter(kinds[at] for at in hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    (learner, _), pairs = learner_for(args.run, "val", None), []
    metrics = ValidationPass(learner).run(observe=lambda *pair: pairs.append(pair)).scores.metrics
    counts = [found(learner.task, pairs, metrics, seed) for seed in range(args.seeds)]
    print(f"AP50 {metrics['AP50']:.3f}. Found of 20: {sorted(own.total() for own in counts)}")
    print({kind: sum(own[kind] for own in counts) / args.seeds for kind in KINDS})


if __name__ == "__main__":
    main()
