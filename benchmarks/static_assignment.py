"""What padding boxes cost RetinaNet's static assignment, which TPUs and GPUs use.

    python -m benchmarks.static_assignment

`retinanet_coco`'s anchors, a batch of 4, compiled by XLA. The cases take turns in one process.
"""

import functools
import statistics
import time

import numpy as np
import tensorflow as tf

import coldframe
from coldframe.tasks.retinanet.parser import RetinaNetParser

CASES = [(8, 8), (8, 100), (8, 1000), (100, 100)]
"""Real boxes an image, and the length that they are padded to."""
ROUNDS = 15


def labels(real: int, padded: int) -> dict[str, tf.Tensor]:
    low = np.random.default_rng(0).uniform(0, 400, (4, real, 2))
    boxes, classes = np.zeros((4, padded, 4), np.float32), np.full((4, padded), -1, np.int32)
    boxes[:, :real], classes[:, :real] = np.concatenate([low, low * 1.3 + 30], -1), 1
    values = {"boxes": boxes, "classes": classes, "weights": np.float32(classes > 0)}
    return {name: tf.constant(value) for name, value in values.items()}


def main() -> None:
    parser = RetinaNetParser(coldframe.get_experiment("retinanet_coco").task.model)
    assign = tf.function(parser.targets, jit_compile=True, autograph=False)
    calls = {case: functools.partial(assign, labels(*case)) for case in CASES}
    seconds: dict[tuple[int, int], list[float]] = {case: [] for case in CASES}
    for _ in range(ROUNDS + 1):
        for case, call in calls.items():
            started = time.perf_counter()
            call().classes.numpy()
            seconds[case].append(time.perf_counter() - started)
    medians = {case: statistics.median(times[1:]) for case, times in seconds.items()}
    for (real, padded), median in medians.items():
        ratio = median / medians[CASES[0]]
        print(
            f"{real} boxes padded to {padded}: {1e3 * median:.1f} ms, {ratio:.2f} times the first"
        )


if __name__ == "__main__":
    main()
