"""Times coldframe beside torchvision and Ultralytics, from random weights: `make bench-peers`.

    python -m benchmarks.beside_peers [--peers=PYTHON] [--shared=FOLDER] [--rounds=5] [GROUP ...]

Every side gets the allocator settings that coldframe's commands make, and the same cores: one for
input, and all for the rest.
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

import onnx

from benchmarks import folders
from benchmarks.turns import CPU, WALL, Row, Side, print_heading, run_group
from coldframe.datasets import convert
from coldframe.engine.startup import MALLOC_OPTIONS

GROUPS = {
    "resnet": [
        Row("Training RetinaNet per image: torchvision", WALL, "resnet", "resnet", "torchvision"),
        Row("The same, set to channels last", WALL, "channels_last", "resnet", "torchvision"),
    ],
    "small": [Row("Training per image: YOLO26n", WALL, "small", "small", "ultralytics")],
    "mosaic": [
        Row("Mosaic per image, for `scaled_yolo`", CPU, "mosaic", "yolo_mosaic", "ultralytics"),
        Row("Mosaic per image, for `detector_coco`", CPU, "mosaic", "mosaic", "ultralytics"),
    ],
    "photos": [Row("The same from 4000x3000", CPU, "photo_mosaic", "photo_mosaic", "ultralytics")],
    "predict": [
        Row(
            "File to boxes: YOLO26n's and our `predict`", WALL, "predict", "predict", "ultralytics"
        ),
        Row("File to boxes: YOLO26n's ONNX, our `predict`", WALL, "onnx", "predict", "ultralytics"),
        Row("File to boxes: both ONNX exports", WALL, "onnx", "onnx", "ultralytics"),
    ],
}
ALIKE = {
    "MALLOC_TRIM_THRESHOLD_": str(MALLOC_OPTIONS[-1]),
    "MALLOC_TOP_PAD_": str(MALLOC_OPTIONS[-2]),
    "MALLOC_MMAP_THRESHOLD_": str(MALLOC_OPTIONS[-3]),
    "OMP_NUM_THREADS": str(os.cpu_count()),
}


def gigaflops(path: Path) -> float:
    """Of the convolutions in an ONNX file, at two for a multiplication and its addition."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
    shapes = {
        value.name: [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]
        for value in [*graph.value_info, *graph.output]
    } | {weight.name: list(weight.dims) for weight in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return sum(2e-9 * math.prod(shapes[n.output[0]] + shapes[n.input[1]][1:]) for n in convolutions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="has the peers")
    parser.add_argument("--shared", type=Path, default="../shared/data", help="has coco_tiny")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, coco = Path(name), args.shared / "coco_tiny"
        convert(coco, folder / "records")
        folders.coco_folder(coco, folder / "coco")
        folders.coco_folder(coco, folder / "coco_copies", 40)
        if "photos" in args.groups:
            convert(folders.photo_folder(coco, folder / "photo"), folder / "photos")
            folders.photo_folder(coco, folder / "photo_copies", 80)
        sides = {
            "ours": Side("ours_by_peers", name, env=ALIKE),
            "torchvision": Side("torchvision", name, python=args.peers, env=ALIKE),
            "ultralytics": Side("ultralytics", name, python=args.peers, env=ALIKE),
        }
        cores = sorted(os.sched_getaffinity(0))
        print_heading("Peer")
        for group in args.groups:
            # Ultralytics' loader has one thread, and cores that work side by side slow each other.
            os.sched_setaffinity(0, cores[:1] if GROUPS[group][0].unit == CPU else cores)
            run_group(GROUPS[group], args.rounds, sides)
        if "predict" in args.groups:
            theirs, ours = (gigaflops(folder / f"{side}.onnx") for side in ("theirs", "ours"))
            print(f"\nAn image takes {theirs:.1f} GFLOPs in YOLO26n, {ours:.1f} in detector_small.")


if __name__ == "__main__":
    main()
