"""Times coldframe beside Model Garden, on the same real images: `make bench`.

    python -m benchmarks.beside_garden [--data=COCO_FOLDER] [--rounds=5] [ROW ...]

Each side runs in a fresh process of its own, and they take turns, so that a drift in the
machine's speed touches both. Figures are CPU milliseconds over all threads.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from coldframe.console import Table, print_tables
from coldframe.datasets import convert

# Name: what is measured, then the work of each side.
ROWS = {
    "device": ("RetinaNet 640 input, targets: device, per image", "input", "device_input"),
    "prepared": ("The same with `prepare`, per image", "input", "prepared_input"),
    "host": ("RetinaNet 640 input, targets: host, per image", "input", "host_input"),
    "decode": ("JPEG decoding alone, per image", "input", "decoding"),
    "assign8": ("Anchor assignment, 8 boxes", "assign_8", "assign_8"),
    "assign100": ("Anchor assignment, 100 boxes", "assign_100", "assign_100"),
    "focal": ("Focal loss and gradient, 91 classes, one image", "focal", "focal"),
    "check": ("The check of one split before training", None, "check"),
}


class Side:
    def __init__(self, name: str, records: str) -> None:
        command = [sys.executable, "-m", f"benchmarks.sides.{name}", records]
        quiet = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | quiet,
        )

    def measure(self, work: str) -> float:
        assert self._process.stdin and self._process.stdout
        print(work, file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--data", default="../shared/data/coco_tiny")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    times: dict[tuple[str, str], list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        convert(args.data, Path(folder, "records"))
        sides = {name: Side(name, f"{folder}/records/train-*") for name in ("garden", "ours")}
        work = [(side, ROWS[row][n]) for row in args.rows for n, side in enumerate(sides, 1)]
        for _ in range(args.rounds):
            for side, name in dict.fromkeys(work):
                if name:
                    times.setdefault((side, name), []).append(sides[side].measure(name))
        for process in sides.values():
            process.close()
    rows = []
    for title, their_work, our_work in map(ROWS.__getitem__, args.rows):
        theirs, ours = times.get(("garden", str(their_work))), times["ours", our_work]
        ratios = [a / b for a, b in zip(theirs or [], ours, strict=False)]
        rows.append([title, theirs and spread(theirs), spread(ours), theirs and spread(ratios)])
    columns = ["Work", "Model Garden", "coldframe", "Ratio"]
    print_tables([Table("CPU ms: median (lowest to highest)", columns, rows)])


if __name__ == "__main__":
    main()
