"""Ultralytics' side, through its documented interface alone.

FOLDER                  serves `beside_peers`
FOLDER MINUTES SIZE     trains for so long, and writes FOLDER/found.json
"""

import itertools
import json
import os
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

from benchmarks.sides import offline  # isort: split

import matplotlib
import torch
from ultralytics import YOLO, settings as own_settings
from ultralytics.cfg import get_cfg
from ultralytics.data import build_dataloader, build_yolo_dataset

from benchmarks.sides import settings
from benchmarks.sides.serving import Work, serve

FOLDER, SMALLEST = Path(sys.argv[1]), "yolo26n.yaml"


def keep_to_itself() -> None:
    """No telemetry and no trackers; and a font, which it would otherwise try to download."""
    own_settings.update({key: False for key, value in own_settings.items() if value is True})
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    for file in Path(offline.SETTINGS.name).rglob("settings.json"):
        shutil.copy(font, file.with_name("Arial.ttf"))


def model() -> Any:
    """On a CPU it leaves one core idle, unless it is told otherwise."""
    made = YOLO(SMALLEST)
    for moment in ("on_train_start", "on_predict_start"):
        made.add_callback(moment, lambda _: torch.set_num_threads(os.cpu_count() or 1))
    return made


def train(made: Any, data: Path, **options: Any) -> None:
    made.train(
        data=data / "data.yaml", project=FOLDER / "runs", device="cpu", plots=False, **options
    )


def mosaic(name: str, images: int) -> Work:
    names = dict(enumerate(json.loads((FOLDER / name / "data.yaml").read_text())["names"]))
    config, data = get_cfg(overrides={"imgsz": 640}), {"names": names, "channels": 3}
    dataset = build_yolo_dataset(config, str(FOLDER / name / "train/images"), settings.BATCH, data)
    batches = itertools.chain.from_iterable(
        itertools.repeat(build_dataloader(dataset, settings.BATCH, workers=0))
    )
    return lambda: sum(len(b["img"]) for b in itertools.islice(batches, images // settings.BATCH))


def training() -> Work:
    """Its trainer runs on a thread, and is held between turns."""
    made, asked, done = model(), threading.Semaphore(0), threading.Semaphore(0)
    made.add_callback("on_train_batch_start", lambda _: asked.acquire())
    made.add_callback("on_train_batch_end", lambda _: done.release())
    size = settings.STEP_BATCH
    options = {"imgsz": settings.SMALL_SIDE, "batch": size, "nbs": size, "val": False}
    # On a CPU without bfloat16, its default for long runs takes most of a step.
    options["optimizer"] = "AdamW"
    threading.Thread(
        target=train, args=(made, FOLDER / "coco_copies"), kwargs=options, daemon=True
    ).start()

    def turn() -> float:
        asked.release(settings.SMALL_STEPS)
        if not all(done.acquire(timeout=300) for _ in range(settings.SMALL_STEPS)):
            sys.exit("Ultralytics' trainer has stopped.")
        return settings.SMALL_STEPS * size

    return turn


def prediction(*, as_onnx: bool) -> Work:
    os.chdir(FOLDER)  # It exports to the working directory.
    made, side = model(), settings.SMALL_SIDE
    if as_onnx:
        shutil.move(made.export(format="onnx", imgsz=side), "theirs.onnx")
        made = YOLO("theirs.onnx", task="detect")
    options = {"imgsz": side, "conf": settings.THRESHOLD, "device": "cpu", "stream": True}
    return lambda: len([r.boxes.xyxy for r in made.predict("coco/train/images", **options)])


def learn(minutes: float, side: int) -> None:
    made, started = model(), time.monotonic()
    train(made, FOLDER, time=minutes / 60, imgsz=side)
    results = made.predict(FOLDER / "valid/images", imgsz=side, conf=0.001, stream=True)
    found = {Path(result.path).name: result.boxes.data.tolist() for result in results}
    (FOLDER / "found.json").write_text(json.dumps(found))
    print(f"{made.trainer.epoch + 1} epochs in {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    keep_to_itself()
    if sys.argv[2:]:
        learn(float(sys.argv[2]), int(sys.argv[3]))
    else:
        serve(
            {
                "mosaic": lambda: mosaic("coco_copies", settings.IMAGES_PER_TURN),
                "photo_mosaic": lambda: mosaic("photo_copies", settings.PHOTOS_PER_TURN),
                "small": training,
                "predict": lambda: prediction(as_onnx=False),
                "onnx": lambda: prediction(as_onnx=True),
            }
        )
