"""Time and peak memory of `coldframe convert` as the count and the size of images grow.

    python benchmarks/convert_scaling.py

Time per image should stay level as the count grows, and memory should not follow the bytes.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from coldframe.console import Table, print_tables

CONVERT = "import sys; from coldframe.cli.main import main; sys.exit(main())"
BOXES_PER_IMAGE = 5


def write_coco(folder: Path, count: int, side: int) -> int:
    """Writes distinct JPEGs and their annotations, and gives the bytes of the JPEGs."""
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(noise).save(buffer, "jpeg", quality=90)
    jpeg = buffer.getvalue()
    (folder / "images").mkdir(parents=True)
    for id in range(count):
        comment = b"\xff\xfe\x00\x0a" + b"%08d" % id
        (folder / "images" / f"{id}.jpg").write_bytes(jpeg[:2] + comment + jpeg[2:])
    document = {
        "images": [{"id": id, "file_name": f"{id}.jpg"} for id in range(count)],
        "annotations": [
            {"image_id": id, "category_id": 1, "bbox": [box, box, side / 2, side / 3]}
            for id in range(count)
            for box in range(BOXES_PER_IMAGE)
        ],
        "categories": [{"id": 1, "name": "thing"}],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return count * len(jpeg)


def measure(count: int, side: int) -> list[int | float]:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        image_bytes = write_coco(source, count, side)
        command = [sys.executable, "-c", CONVERT, "convert", str(source), f"--out={out}"]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("The conversion failed.")
    cpu_ms = 1000 * (usage.ru_utime + usage.ru_stime) / count
    peak_mb = usage.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
    return [count, image_bytes // 2**20, seconds, 1000 * seconds / count, cpu_ms, peak_mb]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="the largest count")
    count = parser.parse_args().images
    # The smallest come first: on Linux, a child's peak memory starts from its parent's.
    cases = [
        (count // 50, 48),
        (count // 50, 800),
        (count // 10, 48),
        (count // 3, 48),
        (count, 48),
    ]
    columns = ["images", "image MB", "seconds", "ms/image", "CPU ms/image", "peak MB"]
    print_tables([Table("coldframe convert", columns, [measure(*case) for case in cases])])


if __name__ == "__main__":
    main()
