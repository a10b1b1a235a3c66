"""Videos of red and blue rectangles, and models that find those exactly, without a network."""

from fractions import Fraction

import av
import numpy as np
from scipy import ndimage

import coldframe
from coldframe.configs.class_table import set_classes
from tests import tiny  # noqa: F401  It registers tiny_retinanet.

RED, BLUE = 3, 70
NAMES = {RED: "=SUM(A1), \"red\" <b>&'é'", BLUE: "no: #blue"}
CHANNELS = {RED: 0, BLUE: 2}
PARTS = ["-top left", "bottom, right"]


def scene(*objects, size=(60, 100)):
    """Each object is a class, its top, left, bottom and right, and perhaps its score."""
    pixels = np.zeros((*size, 3), np.uint8)
    for id, top, left, bottom, right, *score in objects:
        pixels[top:bottom, left:right, CHANNELS[id]] = 255 * [*score, 1][0]
    return pixels


def crossing(count=12):
    """Red goes right along the top, and blue left along the bottom."""
    return [
        scene((RED, 4, 4 * n, 24, 4 * n + 16), (BLUE, 34, 80 - 4 * n, 54, 96 - 4 * n))
        for n in range(count)
    ]


def write_video(path, frames, times=None, codec="ffv1", pixels="bgr0", turn=0, options=None):
    """Without loss, unless another codec is named. `turn` is in degrees counter-clockwise."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        (stream.height, stream.width), stream.pix_fmt = frames[0].shape[:2], pixels
        stream.codec_context.time_base = tick = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn)
        for number, values in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values), format="rgb24")
            frame.pts, frame.time_base = (
                round(1000 * (times[number] if times else number / 10)),
                tick,
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def found_in(given):
    image = given["image"]
    if "box" in given:
        points = np.reshape(given["box"], (2, 2))
        return {"keypoints": points, "keypoint_scores": np.float32([1, 0.5]), "score": 0.75}
    rows = [
        (
            image[down, across, channel].max() / 255,
            id,
            down.start,
            across.start,
            down.stop,
            across.stop,
        )
        for id, channel in CHANNELS.items()
        for down, across in ndimage.find_objects(ndimage.label(image[..., channel] > 20)[0])
    ]
    table = np.float32([*sorted(rows, key=lambda row: -row[0]), [0, -1, 0, 0, 0, 0]])
    found = {"scores": table[:, 0], "classes": np.int32(table[:, 1]), "boxes": table[:, 2:]}
    return found | {
        "num_detections": np.int32(len(rows)),
        "image_size": np.float32(image.shape[:2]),
    }


def colours():
    config = coldframe.get_experiment("tiny_retinanet", overrides="task.score_threshold=0.5")
    set_classes(config.task, NAMES, "the scenes")
    config.task.init_checkpoint = "unchanged:"
    return config


def corners():
    """Its parts are two corners of the box."""
    network = {"hourglass": {"num_stacks": 1, "depth": 1, "num_filters": 8}}
    task = {"model": {"input_size": [32, 32, 3], "network": network}}
    task["losses.background"] = "unused"
    task |= {"skeleton": {"names": PARTS, "edges": [PARTS]}, "init_checkpoint": "unchanged:"}
    return coldframe.get_experiment("keypoints_hourglass_coco", overrides={"task": task})


def unchanged(_, model, __):
    return {name: weight.numpy() for name, weight in coldframe.named_weights(model).items()}


coldframe.register_weights("unchanged", unchanged)
