"""What the sides on TensorFlow share: kinds of work, and their inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.sides.serving import Work
from benchmarks.sides.settings import BATCH, IMAGES_PER_TURN

SCORED_IMAGES = 5000
ANCHORS, CLASSES = 76725, 91


def reading(
    dataset: tf.data.Dataset,
    then: Callable[..., Any] = lambda *batch: None,
    images: int = IMAGES_PER_TURN,
) -> Work:
    batches = iter(dataset)

    def turn() -> float:
        for _ in range(images // BATCH):
            then(*next(batches))
        return images

    return turn


def training(config: Any, steps: int) -> Work:
    """coldframe's. Its modules are imported here, since Model Garden's side needs Keras 2."""
    from coldframe.engine.learner import Learner
    from coldframe.engine.startup import import_tensorflow_quietly
    from coldframe.engine.strategy import build_cluster
    from coldframe.engine.train_loop import TrainLoop
    from coldframe.tasks.base import get_task

    import_tensorflow_quietly()  # As train.py does. It also sets the allocator.
    task = get_task(config.task)
    config.task = task.resolve()
    loop = TrainLoop(Learner(config, task, build_cluster(config.runtime)), [])
    return lambda: loop.run(steps).steps * config.examples_per_step


def calling(function: Callable[..., Any], *arguments: Any, times: int = 3, units: int = 1) -> Work:
    graph = tf.function(function)

    def turn() -> float:
        for _ in range(times):
            graph(*arguments)
        return times * units

    return turn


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


def network_outputs(batch: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Logits and offsets by level at 640 px. About 9,000 scores of an image pass 0.05."""
    generator = np.random.default_rng(0)

    def by_level(mean: float, deviation: float, width: int) -> dict[str, Any]:
        shapes = {str(level): [batch, *[640 >> level] * 2, 9 * width] for level in range(3, 8)}
        draws = {level: generator.normal(mean, deviation, s) for level, s in shapes.items()}
        return {level: tf.constant(values, tf.float32) for level, values in draws.items()}

    return by_level(-6, 1, CLASSES), by_level(0, 0.2, 4)


def scored_images() -> dict[str, np.ndarray]:
    """Per 640 px image, 7 true boxes and 100 detections, of which a third lie near a true box."""
    generator = np.random.default_rng(0)
    size = np.exp(generator.uniform(np.log(12), np.log(300), (SCORED_IMAGES, 107, 2)))
    low = generator.uniform(0, 640 - size)
    boxes = np.concatenate([low, low + size], axis=-1).astype(np.float32)
    classes = generator.integers(1, 81, (SCORED_IMAGES, 107))
    near = np.arange(35) % 7
    jitter = generator.normal(0, 0.07, (SCORED_IMAGES, 35, 4)) * np.tile(size[:, near], 2)
    boxes[:, 7:42], classes[:, 7:42] = boxes[:, near] + jitter, classes[:, near]
    return {
        "true_boxes": boxes[:, :7],
        "true_classes": classes[:, :7],
        "areas": size[:, :7].prod(axis=-1).astype(np.float32),
        "boxes": boxes[:, 7:],
        "classes": classes[:, 7:],
        "scores": -np.sort(-generator.uniform(0.05, 1, (SCORED_IMAGES, 100))).astype(np.float32),
    }
