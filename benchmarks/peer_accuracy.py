"""Gives coldframe, Ultralytics and torchvision the same minutes on one dataset, and scores them.

    python -m benchmarks.peer_accuracy DATA [--minutes=15] [--peers=PYTHON] [--side=NAME]...

DATA is in YOLO's layout, with the folders train and valid. Ultralytics starts from random weights,
and torchvision from the ImageNet ResNet-18 that `detector_small` takes. pycocotools scores all.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.beside_peers import ALIKE
from benchmarks.turns import QUIET
from coldframe.models.pretrained import hub

SIDES = "coldframe", "ultralytics", "torchvision"
Found = dict[str, list[list[float]]]
"""For each file, rows of pixel xyxy, a score and a class."""


def ours(data: Path, minutes: float, names: list[str]) -> Found:
    run, out = f"--model_dir={data.parent / 'run'}", data.parent / "found"
    command = sys.executable, "-m", "coldframe"
    _run(*command, "train", f"--data={data}", f"--minutes={minutes}", run, cache=data.parent)
    flags = f"--out={out}", "--threshold=0", "--no_pictures", str(data / "valid/images")
    _run(*command, "predict", run, *flags, cache=data.parent)
    found: Found = {}
    for entry in json.loads((out / "predictions.json").read_text()):
        x, y, width, height = entry["bbox"]
        row = [x, y, x + width, y + height, entry["score"], names.index(entry["category_name"])]
        found.setdefault(Path(entry["file_name"]).name, []).append(row)
    return found


def theirs(side: str, python: str, data: Path, minutes: float, size: int) -> Found:
    weights = [hub.locate(hub.IMAGENET[18])] if side == "torchvision" else []
    arguments = str(data), str(minutes), str(size), *weights
    _run(python, "-m", f"benchmarks.sides.{side}", *arguments, cache=data.parent)
    return json.loads((data / "found.json").read_text())


def score(data: Path, found: Found, classes: int) -> tuple[float, float]:
    """AP and AP50."""
    paths, objects, results = sorted((data / "valid/images").iterdir()), [], []
    for id, path in enumerate(paths):
        width, height = Image.open(path).size
        for line in (data / "valid/labels" / f"{path.stem}.txt").read_text().splitlines():
            kind, x, y, w, h = map(float, line.split())
            box = [(x - w / 2) * width, (y - h / 2) * height, w * width, h * height]
            own = {"image_id": id, "category_id": int(kind), "bbox": box, "area": box[2] * box[3]}
            objects.append(own | {"id": len(objects) + 1, "iscrowd": 0})
        for x0, y0, x1, y1, value, kind in found.get(path.name, []):
            box = [x0, y0, x1 - x0, y1 - y0]
            results.append({"image_id": id, "category_id": int(kind), "bbox": box, "score": value})
    if not results:
        return 0.0, 0.0
    with contextlib.redirect_stdout(sys.stderr):
        truth = COCO()
        truth.dataset = {"info": {}, "annotations": objects}
        for key, count in {"images": len(paths), "categories": classes}.items():
            truth.dataset[key] = [{"id": id} for id in range(count)]
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[0], evaluation.stats[1]


def _run(*command: str, cache: Path) -> None:
    env = os.environ | QUIET | ALIKE | {"COLDFRAME_CACHE": str(cache / "cache")}
    subprocess.run(command, check=True, stdout=sys.stderr, env=env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="has the peers")
    parser.add_argument("--side", action="append", choices=SIDES)
    parser.add_argument("--size", type=int, default=512, help="the longer side of a peer's input")
    args = parser.parse_args()
    names = yaml.safe_load((args.data / "data.yaml").read_text())["names"]
    settings = {"train": "train/images", "val": "valid/images", "names": names}
    print("| Side | AP | AP50 |\n|---|---|---|")
    for side in args.side or SIDES:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "data")  # A copy, since Ultralytics writes beside the labels.
            for split in ("train", "valid"):
                shutil.copytree(args.data / split, data / split)
            (data / "data.yaml").write_text(json.dumps(settings))
            if side == "coldframe":
                found = ours(data, args.minutes, names)
            else:
                found = theirs(side, args.peers, data, args.minutes, args.size)
            ap, ap50 = score(data, found, len(names))
            print(f"| {side} | {ap:.3f} | {ap50:.3f} |", flush=True)


if __name__ == "__main__":
    main()
