"""Small keypoint records and configs. Boxes are x first here, as in the NumPy reference."""

import functools
import io

import numpy as np
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.configs.skeleton import Skeleton
from coldframe.tasks.keypoints.decoder import KeypointDecoder
from tests.support import example

HEIGHT, WIDTH = 60, 90
NAMES = ["nose", "left_ear", "right_ear", "left_paw", "right_paw"]
PAIRS = [(1, 2), (3, 4)]
SIGMAS = [0.03, 0.05, 0.05, 0.08, 0.08]
SKELETON = {"names": NAMES, "flip_pairs": [NAMES[1:3], NAMES[3:]], "sigmas": SIGMAS}


def crowd():
    """Pixels, boxes, parts and areas of three overlapping objects. One is smaller than a crop."""
    random = np.random.default_rng(3)
    coarse = Image.fromarray(random.integers(0, 256, (HEIGHT // 3, WIDTH // 3, 3), np.uint8))
    boxes = np.array([[10.2, 4.3, 50.8, 55.1], [30.4, 20.1, 57.3, 38.9], [35.1, 9.8, 85.9, 46.2]])
    points = random.uniform(boxes[:, None, :2], boxes[:, None, 2:], (3, len(NAMES), 2))
    points[2, 0] = 51, 30  # On the first box's edge.
    points[2, 1] = 40.3, 25.2  # Occluded, within both other boxes.
    points[1, 4] = 75.4, 45.3  # Outside its own box.
    visibility = np.array([[2, 2, 0, 1, 2], [2, 1, 2, 2, 2], [2, 1, 2, 0, 2]])
    parts = np.dstack([points / [WIDTH, HEIGHT], visibility])
    pixels = np.asarray(coarse.resize((WIDTH, HEIGHT)))
    return pixels, boxes / ([WIDTH, HEIGHT] * 2), parts, np.array([1200.0, 400.0, 900.0])


def record(pixels, boxes, parts, areas, changes=None):
    """With only the keys of the original format, spelt out."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    x, y, visibility = np.reshape(parts, (-1, 3)).T
    features = {
        "image/id": "7",
        "image/encoded": buffer.getvalue(),
        "image/height": pixels.shape[0],
        "image/width": pixels.shape[1],
        "image/object/bbox/count": len(boxes),
        "image/object/parts/x": x,
        "image/object/parts/y": y,
        "image/object/parts/v": visibility.astype(int).tolist(),
        "image/object/area": areas,
    }
    for name, side in zip(
        ("xmin", "ymin", "xmax", "ymax"), np.reshape(boxes, (-1, 4)).T, strict=True
    ):
        features[f"image/object/bbox/{name}"] = side
    return example(features | (changes or {}))


def experiment(path="", *overrides):
    """A tiny hourglass on tight 32 px crops, without augmentation."""
    data = {"input_path": str(path), "global_batch_size": 2, "parser": {"targets": "host"}}
    plain = {"aug_box_shift_probability": 0, "aug_color_probability": 0, "aug_rand_hflip": False}
    network = {"hourglass": {"num_stacks": 2, "depth": 1, "num_filters": 8}}
    settings = {
        "runtime": {"mixed_precision_dtype": "float32"},
        "task": {
            "skeleton": SKELETON,
            "model": {"input_size": [32, 32, 3], "heatmap_stride": 2, "network": network},
            "heatmaps": {"scale_sigmas_by_area": False, "sigmas": 1.5},
            "train_data": data,
            "validation_data": data,
        },
    }
    layers = [settings, {"task.train_data.parser": plain}, *({"task": o} for o in overrides)]
    return coldframe.get_experiment("keypoints_hourglass_coco", overrides=layers)


def task(path="", *overrides):
    return coldframe.get_task(experiment(path, *overrides).task)


@functools.cache
def _decoder():
    return KeypointDecoder(Skeleton(**SKELETON))


def decoded(record):
    """The record's examples. All tests share one decoder, since tracing it is slow."""
    examples = _decoder().expand(_decoder().traced_parse(tf.constant(record)))
    return [_decoder().traced_load(example) for example in examples]
