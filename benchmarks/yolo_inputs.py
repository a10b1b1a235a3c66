"""CPU time per image of YOLOv4's mosaic pipeline at 512 px, beside Model Garden's.

    .venv-garden/bin/python benchmarks/yolo_inputs.py ANNOTATIONS.json yolov4_512_tpu.yaml

Both read the same records under the same file of settings, in one process and in alternating
rounds. Time is that of all threads, taken once the shuffle buffers are full.
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from typing import Any

from official.core import exp_factory, task_factory
from official.modeling import hyperparams
from official.projects.yolo.common import registry_imports  # noqa: F401

import coldframe
from coldframe.console import Table, print_tables
from coldframe.datasets.cache import converted

BATCH = 8
GARDEN = "Model Garden"


def pipelines(source: str, settings: str) -> dict[str, Iterator[Any]]:
    data = {"global_batch_size": BATCH, "shuffle_buffer_size": 64}
    files: list[Any] = [settings, converted(source, hold_out=False) / "data.yaml"]
    config = coldframe.get_experiment("yolo_darknet", files, {"task.train_data": data})
    task = coldframe.get_task(config.task)
    ours = task.resolve().train_data

    theirs = exp_factory.get_exp_config("yolo_darknet")
    hyperparams.override_params_dict(theirs, settings, is_strict=True)
    theirs.task.train_data.override(data | {"input_path": ours.input_path})
    datasets = {GARDEN: task_factory.get_task(theirs.task).build_inputs(theirs.task.train_data)}
    for form in ("host", "device"):
        ours.parser.targets = form
        datasets[f"coldframe, targets: {form}"] = task.build_inputs(ours)
    return {name: iter(dataset) for name, dataset in datasets.items()}


def milliseconds_per_image(batches: Iterator[Any], count: int) -> float:
    """Starts and ends with every buffer full, so the work counted is that of `count` batches."""
    start = time.process_time()
    for _ in range(count):
        next(batches)
    wait_until_idle()
    return 1000 * (time.process_time() - start) / (count * BATCH)


def wait_until_idle() -> None:
    before = -1.0
    while (now := time.process_time()) - before > 0.005:
        before = now
        time.sleep(0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", help="COCO annotations, or any dataset that convert reads")
    parser.add_argument("settings", help="Model Garden's yolov4_512_tpu.yaml")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, default=16, help="in each round")
    args = parser.parse_args()

    readers = pipelines(args.source, args.settings)
    for batches in readers.values():
        milliseconds_per_image(batches, 4)
    times: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(args.rounds):
        for name, batches in readers.items():
            times[name].append(milliseconds_per_image(batches, args.batches))
    theirs = statistics.median(times[GARDEN])
    rows = [
        [name, ", ".join(f"{t:.1f}" for t in own), f"{theirs / statistics.median(own):.1f}"]
        for name, own in times.items()
    ]
    print_tables([Table("Mosaic at 512 px", ["pipeline", "CPU ms per image", "times fewer"], rows)])


if __name__ == "__main__":
    main()
