"""Kills a RetinaNet run at ten random moments, and compares its end with an unbroken run's.

python -m benchmarks.kill_and_resume
"""

import random
import sys
import tempfile
import time

import numpy as np

from benchmarks.launching import finish, launch
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.metrics_file import MetricsFile

KILLS = 10
SETTINGS = (
    "runtime.deterministic=true,"
    "trainer={train_steps: 400, checkpoint_interval: 7, summary_interval: 20}"
)


def main() -> None:
    generator = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        broken, unbroken = f"{folder}/broken", f"{folder}/unbroken"
        for _ in range(KILLS):
            process = launch(broken, SETTINGS, "train")
            assert process.stdout
            # Most kills come while it trains and saves; the rest while it is still starting.
            cue = "Saved" if generator.random() < 0.8 else "Training"
            next(line for line in process.stdout if cue in line)
            time.sleep(generator.uniform(0, 0.6))
            process.kill()
            process.communicate()
            print(f"Killed; the checkpoints are of steps {Checkpoints(broken).steps()}.")
            if process.returncode != -9:
                sys.exit("The run ended before it could be killed. Give it more steps.")
        finish(launch(broken, SETTINGS, "train"))
        finish(launch(unbroken, SETTINGS, "train"))
        first, second = (Checkpoints(path).require().arrays for path in (broken, unbroken))
        same = sum(np.array_equal(first[name], second[name]) for name in second)
        steps = [[line["step"] for line in MetricsFile(path).read()] for path in (broken, unbroken)]
    print(f"{same} of {len(second)} arrays are equal bit for bit.")
    print(f"metrics.jsonl has {len(steps[0])} lines, and {len(steps[1])} in the unbroken run.")
    sys.exit(same != len(second) or steps[0] != steps[1])


if __name__ == "__main__":
    main()
