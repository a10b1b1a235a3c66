"""Times coldframe beside Model Garden, on the same real images: `make bench`.

python -m benchmarks.beside_garden [--shared=FOLDER] [--rounds=5] [GROUP ...]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import turns
from benchmarks.folders import photo_folder
from benchmarks.sides.settings import mobilenet_launch
from benchmarks.turns import CPU, PEAK, WALL, Row, Side
from coldframe.datasets import convert

GROUPS = {
    "inputs": [
        Row("RetinaNet 640 input per image, targets: device", CPU, "input", "device_input"),
        Row("The same with `prepare`", CPU, "input", "prepared_input"),
        Row("The same with targets: host", CPU, "input", "host_input"),
        Row("targets: device beside decoding alone", CPU, "device_input", "decoding", "ours"),
    ],
    "photos": [Row("RetinaNet 640 input from 4000x3000", CPU, "photo_input", "photo_input")],
    "yolo": [
        Row("YOLO 512 mosaic per image, targets: device", CPU, "mosaic", "device_mosaic"),
        Row("The same with targets: host", CPU, "mosaic", "host_mosaic"),
    ],
    "classes": [Row("Classification 224 input per image", CPU, "classes", "classes")],
    "pixels": [Row("Segmentation 512 input per image", CPU, "pixels", "pixels")],
    "ops": [
        Row("Anchor assignment at 640 px, 8 boxes", CPU, "assign_8", "assign_8"),
        Row("The same with 100 boxes", CPU, "assign_100", "assign_100"),
        Row("Focal loss and gradient per image, 91 classes", CPU, "focal", "focal"),
    ],
    "mobilenet": [Row("Training per image, MobileNetV2", WALL, "mobilenet", "mobilenet")],
    "resnet": [Row("Training per image, ResNet-50", WALL, "resnet", "resnet")],
    "nms": [Row("Box decoding and NMS per image", WALL, "detect", "detect")],
    "scoring": [Row("COCO scoring per image, of 5,000", WALL, "score", "score")],
    "memory": [Row("A process that reads RetinaNet 640 input", PEAK, "input", "device_input")],
}
MOST_ROUNDS = {"nms": 2, "scoring": 2, "memory": 2, "launch": 3, "photos": 3}
LAUNCHERS = (["-m", "official.vision.train"], "steps/sec"), (["train.py"], "Saved ")
"""Each side's command, and what it prints once a step is done. Ours has saved a checkpoint too."""


def launches(rounds: int, records: str, settings: str) -> None:
    figures: tuple[list[turns.Figures], ...] = [], []
    for _ in range(rounds):
        for (program, sign), measured in zip(LAUNCHERS, figures, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                flags = mobilenet_launch(records, settings, folder)
                measured.append(turns.time_until(sign, [*program, *flags]))
    turns.print_row("Launch to the end of the first step, MobileNetV2", WALL, *figures)


def main() -> None:
    names = [*GROUPS, "launch"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--shared", default="../shared/data", help="has coco_tiny and garden_yaml")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    coco, settings = Path(args.shared, "coco_tiny"), f"{args.shared}/garden_yaml"
    with tempfile.TemporaryDirectory() as folder:
        convert(coco, boxes := Path(folder, "records"))
        for task in {"classes", "pixels"} & set(args.groups):
            convert(coco, Path(folder, task), task=task)
        if "photos" in args.groups:
            convert(photo_folder(coco, Path(folder, "photo")), Path(folder, "photos"))
        turns.print_heading("Model Garden")
        for name in args.groups:
            rounds = min(args.rounds, MOST_ROUNDS.get(name, args.rounds))
            records = f"{Path(folder, name) if Path(folder, name).exists() else boxes}/train-*"
            if name == "launch":
                launches(rounds, records, settings)
            else:
                sides = {side: Side(side, records, settings) for side in ("garden", "ours")}
                turns.run_group(GROUPS[name], rounds, sides)


if __name__ == "__main__":
    main()
