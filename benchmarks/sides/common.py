"""What both sides of `beside_garden` share: the workloads' inputs, and how they are timed."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

BATCH, IMAGES_PER_TURN, SHUFFLE = 8, 160, 100
ANCHORS, CLASSES = 76725, 91
Work = Callable[[], float]
"""Does one turn, and gives the number of units that it did."""


def serve(workloads: dict[str, Callable[[], Work]]) -> None:
    """Answers each name on standard input with that workload's CPU milliseconds per unit."""
    ready: dict[str, Work] = {}
    for name in map(str.strip, sys.stdin):
        if name not in ready:
            ready[name] = workloads[name]()
            ready[name]()
        start = _settled_clock()
        units = ready[name]()
        print(1000 * (_settled_clock() - start) / units, flush=True)


def _settled_clock() -> float:
    """CPU time once prefetching has stopped, so buffers are as full at the end as at the start."""
    while True:
        before = time.process_time()
        time.sleep(0.15)
        if time.process_time() - before < 0.005:
            return time.process_time()


def reading(dataset: tf.data.Dataset, then: Callable[..., Any] = lambda *batch: None) -> Work:
    batches = iter(dataset)

    def turn() -> float:
        for _ in range(IMAGES_PER_TURN // BATCH):
            then(*next(batches))
        return IMAGES_PER_TURN

    return turn


def calling(function: Callable[..., Any], *arguments: Any, times: int = 3) -> Work:
    graph = tf.function(function)
    return lambda: len([graph(*arguments) for _ in range(times)])


def random_boxes(count: int) -> tf.Tensor:
    generator = np.random.default_rng(0)
    size = np.exp(generator.uniform(np.log(12), np.log(400), (count, 2)))
    low = generator.uniform(0, 640 - size)
    return tf.constant(np.hstack([low, low + size]), tf.float32)


def logits_and_classes() -> tuple[tf.Tensor, tf.Tensor]:
    generator = np.random.default_rng(0)
    classes = generator.integers(0, CLASSES, (1, ANCHORS), np.int32)
    classes[generator.uniform(size=classes.shape) > 0.002] = -1
    logits = generator.normal(-4, 1, (1, ANCHORS, CLASSES))
    return tf.constant(logits, tf.float32), tf.constant(classes)


def gradient_of(loss: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[tf.Tensor], Any]:
    def both(logits: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss(logits)
        return value, tape.gradient(value, logits)

    return both
