"""Resident memory over 2,000 steps and 20 evaluations, and with ten times the data. Linux only.

python -m benchmarks.memory
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.launching import finish, launch
from coldframe.datasets.cache import converted

STEPS, INTERVAL = 2000, 100
GROWTH_ALLOWED = 1.1


def megabytes_at_each_evaluation(folder: Path, copies: int) -> list[float]:
    records = folder / f"records{copies}"
    records.mkdir()
    for copy in range(copies):
        for shard in converted("demo:shapes").glob("train-*"):
            shutil.copy(shard, records / f"{copy}-{shard.name}")
    intervals = f"validation_interval: {INTERVAL}, checkpoint_interval: {INTERVAL}"
    overrides = (
        f"task.train_data.input_path={records},trainer={{train_steps: {STEPS}, {intervals}}}"
    )
    process = launch(str(folder / f"run{copies}"), overrides, "train_and_eval")
    assert process.stdout
    sizes = []
    for line in process.stdout:
        if line.startswith("Step "):
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes.append(int(status.partition("VmRSS:")[2].split()[0]) / 1024)
    finish(process)
    print(f"{copies} x the data, MB: {' '.join(f'{size:.0f}' for size in sizes)}")
    return sizes


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (megabytes_at_each_evaluation(Path(folder), n) for n in (1, 10))
    ratios = {
        "last evaluation over the second": small[-1] / small[1],
        "ten times the data over once": large[-1] / small[-1],
    }
    for name, ratio in ratios.items():
        print(f"{name}: {ratio:.3f}")
    sys.exit(max(ratios.values()) > GROWTH_ALLOWED)


if __name__ == "__main__":
    main()
