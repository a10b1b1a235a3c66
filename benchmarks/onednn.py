"""Images a second of `retinanet_small` with oneDNN off and on. x86 only.

python -m benchmarks.onednn

Older CPUs are imitated by capping the instructions that oneDNN may use. TensorFlow's own kernels
call it for matrix products, so the cap holds on both sides.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.launching import ROOT

INSTRUCTION_SETS = ("DEFAULT", "AVX512_CORE", "AVX2", "AVX")
SETTINGS = (
    "task.train_data.input_path=demo:shapes,"
    "trainer={train_steps: 25, summary_interval: 5, input_pictures: false}"
)


def images_a_second(instructions: str, switch: str) -> float:
    variables = {"ONEDNN_MAX_CPU_ISA": instructions, "TF_ENABLE_ONEDNN_OPTS": switch}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "train.py", "--experiment=retinanet_small", "--mode=train"]
        command += [f"--model_dir={folder}", f"--params_override={SETTINGS}"]
        subprocess.run(
            command, cwd=ROOT, env=os.environ | variables, capture_output=True, check=True
        )
        lines = Path(folder, "metrics.jsonl").read_text().splitlines()[1:]
    return statistics.median(json.loads(line)["examples_per_second"] for line in lines)


def main() -> None:
    for instructions in sys.argv[1:] or INSTRUCTION_SETS:
        off, on = (images_a_second(instructions, switch) for switch in "01")
        print(f"{instructions}: {off:.1f} off, {on:.1f} on, {on / off:.2f} times")


if __name__ == "__main__":
    main()
