"""What each tuned form of an op gains in a whole training step on a CPU.

python -m benchmarks.tuned_forms [FORM ...]

Each form is replaced in turn by the standard one. All variants take steps by turns, in one process.
Reading a batch is timed apart from the step, which an accelerator would make far shorter.
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import coldframe
from coldframe.engine.startup import import_tensorflow_quietly

ROUNDS = 9
BATCHES_READ = 25
"""In each round. One batch takes too little time to measure, and comes out of a buffer."""
RECIPES = {
    "retinanet_small": "task.model.input_size=[256,320,3]",
    "retinanet_coco": "task.model.input_size=[256,256,3]",
    "retinanet_mobile_coco": "task.model.norm_activation.use_sync_bn=false",
}
COMMON = "task={init_checkpoint: null, model.num_classes: null, train_data.global_batch_size: 4}"
DATA = "task.train_data.input_path=demo:shapes,task.validation_data.input_path=demo:shapes"

Patch = contextlib.AbstractContextManager[object]
Round = Callable[[], tuple[float, float]]
"""Gives the seconds of a step, and those of reading its batch."""


def standard_forms() -> dict[str, Patch]:
    import keras
    import tensorflow as tf

    from coldframe.models import batch_norm, convolutions, upsampling
    from coldframe.ops.tuning import branches, resampling, unfolding, winograd

    def norm(layer: keras.Layer, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return keras.layers.BatchNormalization.call(layer, inputs, training)

    def pointwise(layer: keras.Layer, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        return convolutions._finish(layer, tf.nn.conv2d(inputs, kernel.value, 1, "SAME"))

    def standard(inputs: tf.Tensor, kernel: tf.Tensor, strides: Any = 1) -> tf.Tensor:
        return tf.nn.conv2d(inputs, kernel, strides, "SAME")

    return {
        "pointwise": mock.patch.object(convolutions, "_pointwise", pointwise),
        "winograd": mock.patch.object(winograd, "convolve", standard),
        "unfolding": mock.patch.object(unfolding, "convolve", standard),
        "batch_norm": mock.patch.object(batch_norm.BatchNorm, "call", norm),
        "upsampling": mock.patch.object(
            upsampling, "_double_with_gradient", keras.layers.UpSampling2D().call
        ),
        "resampling": mock.patch.object(resampling, "one_by_one", resampling.all_at_once),
        "branches": mock.patch.object(branches, "_KEEPS_CONDITIONALS", ""),
    }


def variants(recipe: str, patches: dict[str, Patch]) -> dict[str, Round]:
    import tensorflow as tf

    from coldframe.dataloaders.reader import Stream
    from coldframe.engine.learner import Learner
    from coldframe.engine.strategy import build_cluster
    from coldframe.engine.train_step import TrainStep

    config = coldframe.get_experiment(recipe, (), [COMMON, DATA, RECIPES[recipe]])
    task = coldframe.get_task(config.task)
    config.task = task.config
    step = TrainStep(Learner(config, task, build_cluster(config.runtime)))

    def trace(patch: Patch) -> Round:
        with patch:
            batches = iter(task.build_batches(task.config.train_data, None, Stream(seed=0)))
            function = tf.function(lambda batch: step([batch]), autograph=False)
            traced = function.get_concrete_function(next(batches))

        def run() -> tuple[float, float]:
            started = time.perf_counter()
            for _ in range(BATCHES_READ):
                batch = next(batches)
            read = time.perf_counter()
            traced(batch)
            return time.perf_counter() - read, (read - started) / BATCHES_READ

        return run

    return {name: trace(patch) for name, patch in patches.items()}


def main(wanted: Sequence[str]) -> None:
    import_tensorflow_quietly()
    forms = standard_forms()
    patches = {"none": contextlib.nullcontext()} | {name: forms[name] for name in wanted or forms}
    for recipe in RECIPES:
        runs = variants(recipe, patches)
        _warm_up, *rounds = ({name: run() for name, run in runs.items()} for _ in range(ROUNDS + 1))
        share = statistics.median(times["none"][1] / times["none"][0] for times in rounds)
        print(f"{recipe}: reading a batch takes {share:.1%} of the time of a step")
        for name in wanted or forms:
            step, reading = (
                statistics.median(times[name][part] / times["none"][part] for times in rounds)
                for part in (0, 1)
            )
            print(
                f"{recipe}: without {name}, a step takes {step:.2f} times as long, "
                f"and its input {reading:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
