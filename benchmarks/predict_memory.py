"""Peak memory of `coldframe predict` on few images and on many, pictures included. Linux only.

python -m benchmarks.predict_memory RUN IMAGE
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTS = (60, 600)
GROWTH_ALLOWED = 1.1


def peak_megabytes(run: str, image: Path, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}{image.suffix}").symlink_to(image.absolute())
        flags = [f"--model_dir={run}", f"--out={folder}/out", folder]
        process = subprocess.Popen([sys.executable, "-m", "coldframe", "predict", *flags])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed.")
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    few, many = (peak_megabytes(sys.argv[1], Path(sys.argv[2]), count) for count in COUNTS)
    print(f"{COUNTS[0]} images: {few:.0f} MB. {COUNTS[1]}: {many:.0f} MB. Ratio {many / few:.3f}.")
    sys.exit(many / few > GROWTH_ALLOWED)
