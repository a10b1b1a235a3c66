"""Starts `train.py` on a small detector, as a user would."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def launch(model_dir: str, overrides: str, mode: str) -> "subprocess.Popen[str]":
    command = [sys.executable, "train.py", "--experiment=retinanet_coco", f"--mode={mode}"]
    command += ["--config_file=configs/demo.yaml", "--config_file=benchmarks/small_detector.yaml"]
    command += [f"--model_dir={model_dir}", f"--params_override={overrides}"]
    return subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process: "subprocess.Popen[str]") -> None:
    output = process.communicate()[0]
    if process.returncode:
        sys.exit(output)
