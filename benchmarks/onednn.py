"""Images a second of the small recipes with oneDNN off and on. It needs a CPU with AVX-512.

python -m benchmarks.onednn [RECIPE...]

Older CPUs are imitated by capping the instructions that oneDNN may use. Below AVX2, a step with
oneDNN takes minutes, so that is not timed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.launching import ROOT

INSTRUCTION_SETS = ("AVX512_CORE", "AVX2")
DATA = {"retinanet_small": "shapes", "yolo_small": "shapes", "keypoints_small": "figures"}
TRAINER = "trainer={train_steps: 16, summary_interval: 2, input_pictures: false}"


def images_a_second(recipe: str, instructions: str, switch: str) -> float:
    variables = {"ONEDNN_MAX_CPU_ISA": instructions, "TF_ENABLE_ONEDNN_OPTS": switch}
    settings = f"task.train_data.input_path=demo:{DATA[recipe]},{TRAINER}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "train.py", f"--experiment={recipe}", "--mode=train"]
        command += [f"--model_dir={folder}", f"--params_override={settings}"]
        subprocess.run(
            command, cwd=ROOT, env=os.environ | variables, capture_output=True, check=True
        )
        lines = Path(folder, "metrics.jsonl").read_text().splitlines()[1:]
    return statistics.median(json.loads(line)["examples_per_second"] for line in lines)


def main() -> None:
    for recipe in sys.argv[1:] or DATA:
        for instructions in INSTRUCTION_SETS:
            off, on = (images_a_second(recipe, instructions, switch) for switch in "01")
            print(f"{recipe}, {instructions}: {off:.1f} off, {on:.1f} on, {on / off:.2f} times")


if __name__ == "__main__":
    main()
