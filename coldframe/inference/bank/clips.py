"""Where and when the frames of each record were taken."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from coldframe.dataloaders.reader import Reader
from coldframe.errors import DataError
from coldframe.records import keys
from coldframe.records.times import capture_time

_EPOCH = datetime(1970, 1, 1)


class ClipFacts(NamedTuple):
    location: bytes
    ids: list[bytes]
    times: np.ndarray
    """Of each frame in seconds, or NaN. Whole days fall on the camera's midnight."""


def records_of(reader: Reader) -> Iterator[tuple[tf.train.SequenceExample, str, int]]:
    """Each record with its file and number, in the order of the reader's frames."""
    for serialized, file, number in reader.source.records().as_numpy_iterator():
        try:
            record = tf.train.SequenceExample.FromString(serialized)
        except DecodeError:
            raise DataError(
                f"{file.decode()}, record {number}: is not a tf.SequenceExample. Convert again."
            ) from None
        yield record, file.decode(), int(number)


def clip_facts(record: tf.train.SequenceExample, file: str, number: int) -> ClipFacts:
    ids = per_frame(record, keys.SOURCE_ID)
    places = [*per_frame(record, keys.LOCATION)]
    places += [_value(record.context.feature.get(key)) for key in (keys.LOCATION, keys.CLIP_ID)]
    location = next((place for place in places if place not in (None, b"")), None)
    if location is None:
        raise DataError(
            f"{file}, record {number}: {keys.LOCATION} is missing, and so is {keys.CLIP_ID}. "
            "Write one of them, to tell which clips are from the same camera."
        )
    times = [_seconds(date) for date in per_frame(record, keys.DATE_CAPTURED)] or [
        stamp / 1e6 if isinstance(stamp, int) else math.nan
        for stamp in per_frame(record, keys.TIMESTAMP)
    ]
    if times and len(times) != len(ids):
        key = keys.DATE_CAPTURED if per_frame(record, keys.DATE_CAPTURED) else keys.TIMESTAMP
        raise DataError(
            f"{file}, record {number}: {key} has {len(times)} entries, and {keys.SOURCE_ID} has "
            f"{len(ids)}. Write one of each for every frame."
        )
    name = location if isinstance(location, bytes) else str(location).encode()
    return ClipFacts(name, ids, np.array(times or [math.nan] * len(ids)))


def per_frame(record: tf.train.SequenceExample, key: str) -> list[Any]:
    """The first value of each entry of a feature list, or None where there is none."""
    steps = record.feature_lists.feature_list.get(key)
    return [_value(feature) for feature in steps.feature] if steps else []


def _value(feature: tf.train.Feature | None) -> Any:
    kind = feature and feature.WhichOneof("kind")
    return next(iter(getattr(feature, kind).value), None) if kind else None


def _seconds(date: Any) -> float:
    time = capture_time(date.decode(errors="replace")) if isinstance(date, bytes) else None
    return (time - _EPOCH).total_seconds() if time else math.nan
