"""Times coldframe beside Model Garden, on the same real images: `make bench`.

    python -m benchmarks.beside_garden [--shared=FOLDER] [--rounds=5] [GROUP ...]

For each group of rows, each side runs in a fresh process. They take turns, so that a drift in the
machine's speed touches both, and a ratio is the median of the ratios of the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.sides.settings import step_overrides
from coldframe.datasets import convert

QUIET = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
Figures = dict[str, float]


class Row(NamedTuple):
    title: str
    unit: str
    """A key of the figures that a side answers with."""
    theirs: str
    ours: str
    other_side: str = "garden"
    """Who does `theirs`."""


CPU, WALL, PEAK = "CPU ms", "wall ms", "peak MB"
GROUPS = {
    "inputs": [
        Row("RetinaNet 640 input per image, targets: device", CPU, "input", "device_input"),
        Row("The same with `prepare`", CPU, "input", "prepared_input"),
        Row("The same with targets: host", CPU, "input", "host_input"),
        Row("targets: device beside decoding alone", CPU, "device_input", "decoding", "ours"),
    ],
    "yolo": [
        Row("YOLO 512 mosaic per image, targets: device", CPU, "mosaic", "device_mosaic"),
        Row("The same with targets: host", CPU, "mosaic", "host_mosaic"),
    ],
    "classes": [Row("Classification 224 input per image", CPU, "classes", "classes")],
    "pixels": [Row("Segmentation 512 input per image", CPU, "pixels", "pixels")],
    "ops": [
        Row("Anchor assignment at 640 px, 8 boxes", CPU, "assign_8", "assign_8"),
        Row("The same with 100 boxes", CPU, "assign_100", "assign_100"),
        Row("Focal loss and gradient per image, 91 classes", CPU, "focal", "focal"),
    ],
    "mobilenet": [Row("Training per image, MobileNetV2", WALL, "mobilenet", "mobilenet")],
    "resnet": [Row("Training per image, ResNet-50", WALL, "resnet", "resnet")],
    "nms": [Row("Box decoding and NMS per image", WALL, "detect", "detect")],
    "scoring": [Row("COCO scoring per image, of 5,000", WALL, "score", "score")],
    "memory": [Row("A process that reads RetinaNet 640 input", PEAK, "input", "device_input")],
    "launch": [Row("Launch to the end of the first step, MobileNetV2", WALL, "launch", "launch")],
}
MOST_ROUNDS = {"nms": 2, "scoring": 2, "memory": 2, "launch": 3}
LAUNCHERS = {
    "garden": (["-m", "official.vision.train"], "steps/sec"),
    "ours": (["train.py"], "Saved "),
}
"""Each side's command, and what it prints once a step is done. Ours has saved a checkpoint too."""


class Side:
    def __init__(self, name: str, records: str, settings: str) -> None:
        self._name, self._records, self._settings = name, records, settings
        self._process: subprocess.Popen[str] | None = None

    def measure(self, work: str) -> Figures:
        if work == "launch":
            return self._launch()
        self._process = process = self._process or subprocess.Popen(
            [sys.executable, "-m", f"benchmarks.sides.{self._name}", self._records, self._settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | QUIET,
        )
        assert process.stdin and process.stdout
        print(work, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline() or sys.exit(f"{self._name}: {work} failed."))

    def close(self) -> None:
        if self._process:
            self._process.communicate()

    def _launch(self) -> Figures:
        program, sign = LAUNCHERS[self._name]
        overrides = step_overrides(self._records)
        overrides["trainer"] |= {"train_steps": 1, "steps_per_loop": 1, "summary_interval": 1}
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--experiment=retinanet_mobile_coco", "--mode=train", f"--model_dir={folder}"]
            flags += [f"--config_file={self._settings}/coco_mobilenetv2_tpu.yaml"]
            flags += [f"--params_override={json.dumps(overrides)}"]
            start, output = time.perf_counter(), []
            with subprocess.Popen(
                [sys.executable, "-u", *program, *flags],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=os.environ | QUIET,
            ) as process:
                for line in process.stdout or ():
                    output.append(line)
                    if sign in line:
                        process.kill()
                        return {WALL: 1000 * (time.perf_counter() - start)}
        sys.exit("".join(output))


def run_group(rows: list[Row], rounds: int, records: str, settings: str) -> None:
    sides = {name: Side(name, records, settings) for name in ("garden", "ours")}
    turns = [turn for row in rows for turn in ((row.other_side, row.theirs), ("ours", row.ours))]
    figures: dict[tuple[str, str], list[Figures]] = {turn: [] for turn in turns}
    try:
        for _ in range(rounds):
            for (side, work), measured in figures.items():
                measured.append(sides[side].measure(work))
    finally:
        for process in sides.values():
            process.close()
    for row in rows:
        theirs = [measured[row.unit] for measured in figures[row.other_side, row.theirs]]
        own = [measured[row.unit] for measured in figures["ours", row.ours]]
        ratios = [a / b for a, b in zip(theirs, own, strict=True)]
        cells = [row.title, row.unit, *map(spread, (theirs, own, ratios))]
        print(f"| {' | '.join(cells)} |", flush=True)


def spread(values: list[float]) -> str:
    middle = statistics.median(values)
    digits = 0 if middle >= 100 else 1 if middle >= 3 else 2
    return f"{middle:,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--shared", default="../shared/data", help="has coco_tiny and garden_yaml")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        convert(Path(args.shared, "coco_tiny"), records := Path(folder, "records"))
        for task in {"classes", "pixels"} & set(args.groups):
            convert(Path(args.shared, "coco_tiny"), Path(folder, task), task=task)
        print("| Work | Unit | Model Garden | coldframe | Times less |\n|---|---|---|---|---|")
        for name in args.groups:
            rounds = min(args.rounds, MOST_ROUNDS.get(name, args.rounds))
            own = Path(folder, name) if Path(folder, name).exists() else records
            run_group(GROUPS[name], rounds, f"{own}/train-*", f"{args.shared}/garden_yaml")


if __name__ == "__main__":
    main()
