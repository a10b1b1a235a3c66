"""coldframe's side of `beside_peers`."""

import functools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

import coldframe
from benchmarks.sides import common, settings
from benchmarks.sides.serving import Work, serve
from coldframe.engine.startup import import_tensorflow_quietly

FOLDER = Path(sys.argv[1])
RECORDS = f"{FOLDER}/records/train-*"
MOSAICS = {
    "detector_coco": [],
    "scaled_yolo": [
        "task.model.input_size=[640,640,3]",
        "task.train_data.parser={targets: device, mosaic.mixup_frequency: 0}",
    ],
}


def small_detector() -> Any:
    side = settings.SMALL_SIDE
    task = {"init_checkpoint": None, "model": {"input_size": [side, side, 3], "min_level": 3}}
    overrides = {
        "runtime.mixed_precision_dtype": "float32",
        "task": task | {"tile": None, "train_data": {"global_batch_size": settings.STEP_BATCH}},
        "trainer": {"train_steps": 1000, "train_epochs": None},
    }
    return coldframe.get_experiment("detector_small", [FOLDER / "records/data.yaml"], overrides)


def small_training() -> Work:
    """Its first levels are frozen only where they are pretrained, so here every layer learns."""
    return common.training(small_detector(), settings.SMALL_STEPS)


def resnet_training() -> Work:
    overrides = settings.step_overrides(RECORDS)
    return common.training(coldframe.get_experiment("retinanet_resnetfpn_coco", [], overrides), 2)


def mosaic(recipe: str, name: str, images: int) -> Work:
    """Both recipes' inputs have what Ultralytics' has: mosaic, zoom, colour and a mirror."""
    overrides = [settings.input_overrides(f"{FOLDER}/{name}/train-*"), *MOSAICS[recipe]]
    task = coldframe.get_task(coldframe.get_experiment(recipe, [], overrides).task)
    return common.reading(task.build_inputs(task.resolve().train_data), images=images)


@functools.cache
def run() -> Path:
    config = small_detector()
    config.trainer.train_steps = 1
    coldframe.run(config, FOLDER / "run", mode="train")
    return FOLDER / "run"


def prediction() -> Work:
    model, images = coldframe.load(run()), FOLDER / "coco/train/images"
    return lambda: len([r["boxes"] for r in model.stream(images, threshold=settings.THRESHOLD)])


def onnx_prediction() -> Work:
    coldframe.export(run(), FOLDER / "ours.onnx", format="onnx")
    session, side = onnxruntime.InferenceSession(FOLDER / "ours.onnx"), settings.SMALL_SIDE

    def found(path: Path) -> np.ndarray:
        image = Image.open(path).convert("RGB")
        padded = ImageOps.pad(image, (side, side), Image.BILINEAR, centering=(0, 0))
        boxes, scores = session.run(["boxes", "scores"], {"image": np.asarray(padded)[None]})
        return boxes[scores >= settings.THRESHOLD] * max(image.size) / side

    return lambda: len([found(path) for path in (FOLDER / "coco/train/images").iterdir()])


if __name__ == "__main__":
    import_tensorflow_quietly()
    serve(
        {
            "resnet": resnet_training,
            "small": small_training,
            "yolo_mosaic": lambda: mosaic("scaled_yolo", "records", settings.IMAGES_PER_TURN),
            "mosaic": lambda: mosaic("detector_coco", "records", settings.IMAGES_PER_TURN),
            "photo_mosaic": lambda: mosaic("detector_coco", "photos", settings.PHOTOS_PER_TURN),
            "predict": prediction,
            "onnx": onnx_prediction,
        }
    )
