"""How often AP's interval covers the truth, and what intervals cost beside scoring.

python -m benchmarks.intervals
"""

import time

import numpy as np

from coldframe.evaluation.box_scores import score_boxes
from coldframe.evaluation.intervals import add_intervals
from tests.evaluation.simulated import image, scored

SETS, POPULATION = 200, 20_000


def coverage(images: int, classes: int) -> float:
    random, covered = np.random.default_rng(0), 0
    known = score_boxes([image(random, classes) for _ in range(POPULATION)], {}).metrics["AP"]
    for _ in range(SETS):
        add_intervals(scores := scored([image(random, classes) for _ in range(images)]))
        covered += scores.metrics["AP_low"] <= known <= scores.metrics["AP_high"]
    return covered / SETS


def main() -> None:
    random = np.random.default_rng(0)
    images = [image(random, classes=80, objects=7, strays=94) for _ in range(5000)]
    started = time.perf_counter()
    score_boxes(images, {})
    alone = time.perf_counter() - started
    add_intervals(scored(images))
    whole = time.perf_counter() - started - alone
    print(f"5,000 images of 100 detections: {alone:.1f} s; {whole:.1f} s with intervals")
    for count, classes in ((30, 3), (70, 3), (70, 10)):
        print(f"{count} images, {classes} classes: covered in {coverage(count, classes):.1%}")


if __name__ == "__main__":
    main()
