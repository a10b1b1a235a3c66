"""`demo:clips`: cameras that each see one kind of shape, clearly by day and as a blur by night.

A night frame shows where the shape is, and nothing of its class or of its camera. Only other
frames of the same camera can tell the class.
"""

from datetime import datetime, timedelta

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from coldframe.datasets import Dataset, Encoded, register_demo_dataset
from coldframe.datasets.annotations import Box
from coldframe.datasets.clips.records import CLIP_TASK, Frame, encode_clip
from coldframe.datasets.demos.scenes import Scene, as_jpeg, grainy
from coldframe.datasets.tfrecord import floats, ints, strings
from coldframe.records import keys

COLOURS = {"circle": (225, 90, 60), "square": (80, 120, 230), "triangle": (220, 210, 70)}
TRAIN_CAMERAS, VALIDATION_CAMERAS = 120, 30
HEIGHT, WIDTH = 48, 64
FRAMES = 3
HOURS = (10, 23, 38, 46)
"""When each camera takes a clip. Nobody has labelled the one of the second day."""
UNLABELLED_HOUR = 38
THUMBNAIL = 4


def generate() -> Dataset:
    splits = ["train"] * TRAIN_CAMERAS + ["val"] * VALIDATION_CAMERAS
    cameras = [Scene(n, split, f"camera_{n:03d}", _film) for n, split in enumerate(splits)]
    return Dataset(cameras, dict(enumerate(COLOURS, 1)), CLIP_TASK)


def _film(number: int, camera: str) -> Encoded:
    random, name = np.random.default_rng(number), list(COLOURS)[number % len(COLOURS)]
    shots = {h: [_shot(random, camera, name, h, n) for n in range(FRAMES)] for h in HOURS}
    # Thumbnails stand in for a detector's embeddings, so the data trains as it comes.
    rows = [(f.source_id, t) for clip in shots.values() for f, t in clip if t is not None]
    bank = {
        keys.BANK: floats(value for _, thumbnail in rows for value in thumbnail),
        keys.BANK_FEATURE_LENGTH: ints([3 * THUMBNAIL**2]),
        keys.BANK_IMAGE_IDS: strings(id for id, _ in rows),
    }
    clips = [
        encode_clip([frame for frame, _ in clip], f"{camera}/{hour}", camera, bank)
        for hour, clip in shots.items()
    ]
    counts = {key: sum(clip.counts[key] for clip in clips) for key in clips[0].counts}
    return Encoded([clip.records[0] for clip in clips], counts, examples=counts["annotated"])


def _shot(
    random: np.random.Generator, camera: str, name: str, hour: int, index: int
) -> tuple[Frame, np.ndarray | None]:
    """A frame, and a thumbnail of its shape. One frame in eight is empty."""
    time = datetime(2024, 5, 1) + timedelta(hours=hour, seconds=index)
    is_day, is_empty = 6 < time.hour < 20, random.random() < 1 / 8
    side = int(random.integers(16, 29))
    x, y = int(random.integers(WIDTH - side + 1)), int(random.integers(HEIGHT - side + 1))
    place = (x, y, x + side, y + side)
    picture = _picture(random, name, None if is_empty else place, is_day)
    is_annotated = hour != UNLABELLED_HOUR
    box = Box(name, (np.array(place) / ((WIDTH, HEIGHT) * 2)).tolist(), "")
    id = f"{camera}_{hour}_{index}"
    boxes = [box] if is_annotated and not is_empty else []
    thumbnail = np.asarray(picture.crop(place).resize((THUMBNAIL, THUMBNAIL))).ravel() / 64 - 2
    frame = Frame(as_jpeg(picture), f"{id}.jpg", id, boxes, is_annotated, time)
    return frame, None if is_empty else thumbnail


def _picture(
    random: np.random.Generator, name: str, place: tuple[int, ...] | None, is_day: bool
) -> Image.Image:
    low, high = ((30, 60, 30), (80, 120, 70)) if is_day else (15, 45)
    ground = Image.fromarray(random.integers(low, high, (4, 5, 3), np.uint8))
    picture = ground.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    if place:
        draw = ImageDraw.Draw(picture)
        left, top, right, bottom = place[0], place[1], place[2] - 1, place[3] - 1
        if not is_day:
            draw.rounded_rectangle((left, top, right, bottom), (right - left) // 3, (120, 120, 120))
        elif name == "triangle":
            corners = [((left + right) / 2, top), (right, bottom), (left, bottom)]
            draw.polygon(corners, COLOURS[name])
        else:
            shape = draw.ellipse if name == "circle" else draw.rectangle
            shape((left, top, right, bottom), COLOURS[name])
    if not is_day:
        picture = picture.filter(ImageFilter.GaussianBlur(1.5))
    return grainy(picture, random, 5 if is_day else 14)


register_demo_dataset("clips", generate)
