"""Checks every built-in recipe for accelerators, on generated data and without one.

    python -m benchmarks.xla_recipes [--check=placement|compiles|steps] [RECIPE ...]

placement: nothing large would visit a GPU's host, in float32 or bfloat16.
compiles:  XLA accepts the whole training step.
steps:     five steps of each small recipe, compiled whole as on a TPU, against the plain graph's.

The recipes keep their models; only the data and the batch size change. --side shrinks images too,
since a CPU without bfloat16 instructions takes minutes for a step in that type.
"""

import argparse
import sys
import time

import numpy as np

import coldframe
from coldframe import registry
from coldframe.engine.startup import start_on_the_cpu

TOLERANCE = {"float32": 0.01, "bfloat16": 0.05}
"""Of each step's loss. Rounding grows from step to step, most under Adam, which takes a step of
full length even along a gradient that is all rounding."""


def losses_of(config: coldframe.ExperimentConfig, *, compiled: bool, steps: int = 5) -> np.ndarray:
    import tensorflow as tf

    from coldframe.dataloaders.reader import Stream
    from coldframe.engine.learner import Learner
    from coldframe.engine.plan import make_plan
    from coldframe.engine.train_step import TrainStep

    config, task, cluster, *_ = make_plan(config, "no-run", "train")
    step = TrainStep(Learner(config, task, cluster))
    function = tf.function(lambda batch: step([batch]), jit_compile=compiled, autograph=False)
    batches = task.build_batches(config.task.train_data, None, Stream(seed=0)).take(steps)
    return np.array([sum(map(float, function(batch).values())) for batch in batches])


def compare_steps(config: coldframe.ExperimentConfig) -> bool:
    plain, compiled = (losses_of(config, compiled=compiled) for compiled in (False, True))
    dtype = str(config.runtime.mixed_precision_dtype)
    errors = np.abs(compiled / plain - 1)
    print(
        f"  {dtype}: losses {plain.round(4)}, errors {' '.join(f'{e:.0e}' for e in errors)}",
        flush=True,
    )
    return bool(errors.max() <= TOLERANCE[dtype])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*")
    parser.add_argument("--check", choices=["placement", "compiles", "steps"], default="compiles")
    parser.add_argument("--stage", choices=["hlo", "optimized_hlo"], default="hlo")
    parser.add_argument("--side", type=int, help="of the input, in pixels")
    parser.add_argument("--dtype", choices=TOLERANCE, action="append")
    args = parser.parse_args()
    start_on_the_cpu()
    from coldframe.engine.trial import on_demo_data, trial_recipes
    from coldframe.testing import check_compiles, check_placement

    names = args.recipes or (
        trial_recipes() if args.check == "steps" else registry.experiments.names()
    )
    failures = 0
    # Two names for one recipe are checked once.
    for name in {registry.experiments.get(name): name for name in names}.values():
        started, config = time.process_time(), on_demo_data(name)
        if args.check == "compiles" or config.task.train_data.batch_size < 64:
            config.task.train_data.global_batch_size = 2
        if args.side and isinstance(config.task.model, coldframe.ImageModelConfig):
            config.task.model.input_size = [args.side, args.side, 3]
        for dtype in args.dtype or (["float32"] if args.check == "compiles" else TOLERANCE):
            config.runtime.mixed_precision_dtype = dtype
            if args.check == "steps":
                failures += not compare_steps(config)
            elif args.check == "placement":
                check_placement(config)
            else:
                check_compiles(config, stage=args.stage)
        print(f"{name}: {args.check} took {time.process_time() - started:.0f} CPU s", flush=True)
    print(f"{failures} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
