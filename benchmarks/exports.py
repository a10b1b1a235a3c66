"""Scores `predict` and each export of a detector with pycocotools, beside the run's own AP.

    python -m benchmarks.exports RUN

The validation images must share one size, which the fixed-size formats are exported with.
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import coldframe
from coldframe.engine.runs.metrics_file import MetricsFile
from coldframe.inference.export import onnx, saved_model, tflite
from coldframe.inference.job import Job
from coldframe.tasks.serving import read_pixels


def write_images(predictor: Any, folder: Path) -> COCO:
    """Writes the validation images as `<id>.jpg`, and gives their truth."""
    reader = predictor.task.build_reader(predictor.task.config.validation_data)
    images, objects = [], []
    for id, example in enumerate(reader.examples().as_numpy_iterator(), 1):
        (folder / f"{id}.jpg").write_bytes(example["image"])
        images.append({"id": id})
        boxes = example["groundtruth_boxes"] * np.tile([example["height"], example["width"]], 2)
        rows = zip(
            boxes, example["groundtruth_classes"], example["groundtruth_is_crowd"], strict=True
        )
        for (top, left, bottom, right), category, is_crowd in rows:
            box = [left, top, right - left, bottom - top]
            facts = {
                "category_id": int(category),
                "area": box[2] * box[3],
                "iscrowd": int(is_crowd),
            }
            objects.append({"id": len(objects) + 1, "image_id": id, "bbox": box, **facts})
    truth = COCO()
    categories = [{"id": id} for id in predictor.class_names]
    truth.dataset = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    truth.createIndex()
    return truth


def average_precision(truth: COCO, results: list[dict[str, Any]]) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(truth, truth.loadRes(results), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return float(scoring.stats[0])


def main(run: str) -> None:
    predictor = coldframe.load(run)
    line = next(m for m in MetricsFile(run).read("validation") if m["step"] == predictor.step)
    print(f"metrics.jsonl: AP {line['AP']:.4f}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth = write_images(predictor, folder)
        Job(predictor, f"{folder}/out", draws=False).run([name], [])
        results = json.loads((folder / "out/predictions.json").read_text())
        print(f"predictions.json: AP {average_precision(truth, results):.4f}")
        images = {id: read_pixels(f"{folder}/{id}.jpg") for id in truth.imgs}
        for runtime, int8 in [(saved_model, False), (onnx, False), (tflite, False), (tflite, True)]:
            format, path = runtime.__name__.rpartition(".")[2], folder / f"{runtime.__name__}{int8}"
            size = None if runtime is saved_model else images[1].shape[:2]
            coldframe.export(run, path, format, image_size=size, int8=int8)
            serve, results = runtime.reload(str(path)), []
            for id, image in images.items():
                found = {key: value[0] for key, value in serve({"image": image[None]}).items()}
                results += [{"image_id": id, **e} for e in predictor.serving.entries(found)]
            megabytes = sum(p.stat().st_size for p in [path, *path.rglob("*")]) / 1e6
            score = average_precision(truth, results)
            print(f"{format}{' int8' * int8}: AP {score:.4f}, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
