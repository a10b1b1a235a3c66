"""Time and peak memory of `coldframe convert` as the count and the size of images grow.

    python benchmarks/convert_scaling.py [--photos=FOLDER]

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


def noise(side: int) -> list[bytes]:
    pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "jpeg", quality=90)
    return [buffer.getvalue()]


def write_coco(folder: Path, count: int, jpegs: list[bytes]) -> int:
    """Writes distinct JPEGs and their annotations, and gives the bytes of the JPEGs."""
    (folder / "images").mkdir(parents=True)
    chosen = [jpegs[id % len(jpegs)] for id in range(count)]
    for id, jpeg in enumerate(chosen):
        comment = b"\xff\xfe\x00\x0a" + b"%08d" % id
        (folder / "images" / f"{id}.jpg").write_bytes(jpeg[:2] + comment + jpeg[2:])
    document = {
        "images": [{"id": id, "file_name": f"{id}.jpg"} for id in range(count)],
        "annotations": [
            {"image_id": id, "category_id": 1, "bbox": [box, box, 24, 16]}
            for id in range(count)
            for box in range(BOXES_PER_IMAGE)
        ],
        "categories": [{"id": 1, "name": "thing"}],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return sum(map(len, chosen))


def measure(count: int, jpegs: list[bytes]) -> list[int | float]:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        image_bytes = write_coco(source, count, jpegs)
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
    parser.add_argument("--photos", type=Path, help="copy the JPEGs in here, in place of noise")
    args = parser.parse_args()
    count, small = args.images, noise(48)
    # The smallest come first: on Linux, a child's peak memory starts from its parent's.
    cases = [(count // 50, small), (count // 50, noise(800)), (count // 10, small), (count, small)]
    if args.photos:
        photos = [path.read_bytes() for path in sorted(args.photos.rglob("*.jpg"))]
        cases = [(count // 50, photos), (count, photos)]
    columns = ["images", "image MB", "seconds", "ms/image", "CPU ms/image", "peak MB"]
    print_tables([Table("coldframe convert", columns, [measure(*case) for case in cases])])


if __name__ == "__main__":
    main()
