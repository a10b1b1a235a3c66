"""Scores what `coldframe train --data` makes of each dataset, in each budget.

    python -m benchmarks.accuracy DATA... [--minutes=N]... [--seed=N]... [--experiment=NAME]...
    python -m benchmarks.accuracy DATA... --steps=500 --change=task.losses.focal_power=0

With --minutes every run starts with an empty cache, so its time includes the conversion and the
features. With --steps the runs share one, and each --change is tried beside the plain recipe.
Scores are those of the checkpoint that `predict` takes, the best on the validation split.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coldframe.console import Table, print_tables
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.metrics_file import MetricsFile

FIGURES = "mask_AP", "AP", "AP50", "accuracy", "mean_iou", "median_error_px"
COLUMNS = "Data Recipe Change Seed Budget Minutes Input Steps Validation Test"


def command(*words: str, cache: str) -> str:
    env = os.environ | {"COLDFRAME_CACHE": cache}
    done = subprocess.run(
        [sys.executable, "-m", "coldframe", *words], env=env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def figures(line: dict[str, float]) -> str:
    shown = FIGURES[-1:] if FIGURES[-1] in line else FIGURES
    return ", ".join(f"{name} {line[name]:.3f}" for name in shown if name in line)


def trial(flags: list[str], model_dir: Path, cache: str) -> tuple[str, list[str | int]]:
    """The recipe, and the cells from Minutes on."""
    started, place = time.monotonic(), f"--model_dir={model_dir}"
    command("train", *flags, place, cache=cache)
    minutes, settings = (time.monotonic() - started) / 60, RunDirectory(str(model_dir)).settings()
    lines = {line["step"]: line for line in MetricsFile(str(model_dir)).read("validation")}
    kept = lines[Checkpoints(str(model_dir)).require(prefer_best=True).state["step"]]
    test = ""
    if settings["task"]["test_data"]["input_path"]:
        test = figures(
            json.loads(command("evaluate", place, "--split=test", "--json", cache=cache))
        )
    size = "x".join(map(str, settings["task"]["model"].get("input_size", [])[:2]))
    return settings["experiment"], [f"{minutes:.1f}", size, max(lines), figures(kept), test]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--minutes", action="append", type=float)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", action="append", type=int)
    parser.add_argument("--experiment", action="append")
    parser.add_argument("--change", action="append", default=[], help="as --params_override")
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    args = parser.parse_args()

    axes = args.data, args.experiment or [""], ["", *args.change], args.seed or [0]
    cases, rows = itertools.product(*axes, args.minutes or [None]), []
    with tempfile.TemporaryDirectory() as work:
        for number, (data, recipe, change, seed, minutes) in enumerate(cases):
            settings = f"runtime.seed={seed}", args.steps and f"trainer.train_steps={args.steps}"
            flags = [f"--params_override={text}" for text in (*settings, change) if text]
            given = {"data": data, "experiment": recipe, "minutes": minutes}
            flags += [f"--{name}={value}" for name, value in given.items() if value]
            folder = args.out or Path(work)
            cache = folder / ("cache" if args.steps else f"cache{number}")
            recipe, cells = trial(flags, folder / f"run{number}", str(cache))
            if not args.steps:
                shutil.rmtree(cache / "features", ignore_errors=True)
            rows.append([Path(data).name, recipe, change, seed, f"{minutes or ''}", *cells])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print_tables([Table("From a folder to a model", COLUMNS.split(), rows)])


if __name__ == "__main__":
    main()
