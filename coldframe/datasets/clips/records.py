"""Frames as tf.SequenceExample records."""

import itertools
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from coldframe.datasets import Encoded
from coldframe.datasets.annotations import Box
from coldframe.datasets.box_records import OWN_CLASSES
from coldframe.datasets.images import StoredImage
from coldframe.datasets.tfrecord import Feature, floats, ints, sequence_example, strings
from coldframe.records import keys

CLIP_TASK = OWN_CLASSES | {
    data: {"decoder": {"type": "sequence_decoder"}} for data in ("train_data", "validation_data")
}


class Frame(NamedTuple):
    image: StoredImage
    name: str
    source_id: str
    boxes: Sequence[Box]
    """In fractions of the image. A crowd is stored with confidence 0, which is never scored."""
    is_annotated: bool
    time: datetime | float | None
    """The camera's clock, or seconds from the start of a video."""


def encode_clip(
    frames: Sequence[Frame], clip_id: str, location: str, more: Mapping[str, Feature] | None = None
) -> Encoded:
    """One record, or one for each run of frames of the same size. `more` joins the context."""
    records = []
    runs = itertools.groupby(frames, lambda frame: (frame.image.height, frame.image.width))
    for (height, width), run in runs:
        context = {keys.CLIP_ID: strings([clip_id]), **(more or {})}
        context |= {keys.HEIGHT: ints([height]), keys.WIDTH: ints([width])}
        records.append(_record(list(run), location, context))
    annotated = sum(frame.is_annotated for frame in frames)
    counts = {
        "images": len(frames),
        "objects": sum(not box.is_crowd for frame in frames for box in frame.boxes),
        "sequences": len(records),
        "annotated": annotated,
    }
    return Encoded(records, counts, {f.name: f.image.digest for f in frames}, annotated)


def _record(frames: Sequence[Frame], location: str, context: Mapping[str, Feature]) -> bytes:
    lists = {
        keys.ENCODED: [strings([frame.image.encoded]) for frame in frames],
        keys.SOURCE_ID: [strings([frame.source_id]) for frame in frames],
        keys.FILE_NAME: [strings([frame.name]) for frame in frames],
        keys.LOCATION: [strings([location])] * len(frames),
        keys.REGION_IS_ANNOTATED: [ints([frame.is_annotated]) for frame in frames],
        keys.REGION_CLASS_NAME: [strings(box.name for box in frame.boxes) for frame in frames],
        keys.REGION_CONFIDENCE: [floats(not b.is_crowd for b in frame.boxes) for frame in frames],
    }
    for key, corner in zip(keys.REGION_BOX, (1, 0, 3, 2), strict=True):
        lists[key] = [floats(box.corners[corner] for box in frame.boxes) for frame in frames]
    times = [frame.time for frame in frames]
    if seconds := [time for time in times if isinstance(time, float)]:
        lists[keys.TIMESTAMP] = [ints([round(time * 1e6)]) for time in seconds]
    elif any(times):
        lists[keys.DATE_CAPTURED] = [strings([str(time or "")]) for time in times]
    return sequence_example({**context, keys.FORMAT: strings([frames[0].image.format])}, lists)
