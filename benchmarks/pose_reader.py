"""Records per CPU second of the pose table reader, against parsing one record at a time.

The slower side is the same reader with TensorFlow's plain fixed-length parser, which checks less.
Start-up, in which the graph is optimised and the shuffle buffers fill, is shown apart.

    python benchmarks/pose_reader.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.datasets import convert
from coldframe.records.pose_keys import POSE_KEYS as KEYS
from coldframe.records.pose_profiles import STD13, STD16
from coldframe.tasks.pose.tables import read_pose_tables

BATCH_SIZES = [128, 64, 64]
BATCHES, ROUNDS = 100, 3
REQUIRED_RATIO = 3


def one_at_a_time(num_objects: int, **_: Any) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    groups = {
        KEYS.image_sizes: ([KEYS.height, KEYS.width], [2], tf.int64),
        KEYS.keypoints_2d: (KEYS.points(STD13.names, 2), [13, 2], tf.float32),
        KEYS.keypoint_scores_2d: (KEYS.scores(STD13.names, 2), [13], tf.float32),
        KEYS.keypoints_3d: (KEYS.points(STD16.names, 3), [16, 3], tf.float32),
    }
    spec = {
        key: tf.io.FixedLenFeature([num_objects], dtype)
        for keys, _, dtype in groups.values()
        for key in keys
    }

    def parse(record: tf.Tensor) -> dict[str, tf.Tensor]:
        values = tf.io.parse_single_example(record, spec)
        return {
            name: tf.reshape(tf.stack([values[key] for key in keys], 1), [num_objects, *shape])
            for name, (keys, shape, _) in groups.items()
        }

    return parse


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        convert("demo:poses", Path(folder, "data"))
        tables = [f"{folder}/data/train-*"] * len(BATCH_SIZES)
        sides = {"batches": {}, "one at a time": {"input_example_parser_creator": one_at_a_time}}
        datasets = {
            name: read_pose_tables(
                tables, BATCH_SIZES, 2, "2DSTD13", "3DSTD16", shuffle=True, seed=0, **options
            )
            for name, options in sides.items()
        }
        iterators, first_batches = {}, []
        for name, dataset in datasets.items():
            started = time.process_time()
            iterators[name] = iter(dataset)
            first_batches.append(next(iterators[name]))
            print(f"{name}: first batch after {time.process_time() - started:.2f} CPU seconds")
        tf.nest.map_structure(np.testing.assert_array_equal, *first_batches)
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(ROUNDS):
            for name, iterator in iterators.items():
                started = time.process_time()
                for _ in range(BATCHES):
                    next(iterator)
                seconds[name].append(time.process_time() - started)
    rates = {name: BATCHES * sum(BATCH_SIZES) / np.median(s) for name, s in seconds.items()}
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} records per CPU second")
    ratio = rates["batches"] / rates["one at a time"]
    print(f"ratio {ratio:.1f}")
    raise SystemExit(int(ratio < REQUIRED_RATIO))


if __name__ == "__main__":
    main()
