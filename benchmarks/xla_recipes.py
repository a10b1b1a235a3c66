"""Compiles the training step of every built-in recipe with XLA, on generated data.

    python -m benchmarks.xla_recipes [--stage=optimized_hlo] [RECIPE ...]

The recipes keep their models and input sizes; only the data and the batch size change.
"""

import argparse
import time

import coldframe
from coldframe import registry
from coldframe.testing import check_compiles

DEMO_DATA = {
    "RetinaNetTaskConfig": "demo:shapes",
    "YoloTaskConfig": "demo:shapes",
    "KeypointTaskConfig": "demo:figures",
    "ContextTaskConfig": "demo:clips",
    "PoseTaskConfig": "demo:poses",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=registry.experiments.names())
    parser.add_argument("--stage", choices=["hlo", "optimized_hlo"], default="hlo")
    args = parser.parse_args()
    # Two names for one recipe are compiled once.
    for name in {registry.experiments.get(name): name for name in args.recipes}.values():
        source = DEMO_DATA[type(coldframe.get_experiment(name).task).__name__]
        data = {"input_path": source, "global_batch_size": 2}
        overrides = {"task.train_data": data, "task.validation_data": data}
        started = time.process_time()
        check_compiles(coldframe.get_experiment(name, overrides=overrides), stage=args.stage)
        print(f"{name}: compiled to {args.stage} in {time.process_time() - started:.0f} CPU s")


if __name__ == "__main__":
    main()
