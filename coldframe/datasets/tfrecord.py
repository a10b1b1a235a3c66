"""Example and SequenceExample records and their framing, without the wait for TensorFlow.

example({keys.HEIGHT: ints([480]), keys.CLASS_NAME: strings(["cat"])})
"""

import contextlib
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf.message import DecodeError

from coldframe.records.protos import message_classes

Feature = Any

# On the wire a map is a list of key and value pairs. As a list, it keeps its order.
_MESSAGES = message_classes(
    {
        "Bytes": {"value": "bytes[]"},
        "Floats": {"value": "float[]"},
        "Ints": {"value": "int64[]"},
        "Feature": {"bytes_list": "Bytes", "float_list": "Floats", "int64_list": "Ints"},
        "NamedFeature": {"key": "string", "value": "Feature"},
        "Features": {"feature": "NamedFeature[]"},
        "Example": {"features": "Features"},
        "Steps": {"feature": "Feature[]"},
        "NamedSteps": {"key": "string", "value": "Steps"},
        "FeatureLists": {"feature_list": "NamedSteps[]"},
        "SequenceExample": {"context": "Features", "feature_lists": "FeatureLists"},
    }
)


def ints(values: Iterable[int]) -> Feature:
    return {"int64_list": {"value": [int(value) for value in values]}}


def floats(values: Iterable[float]) -> Feature:
    return {"float_list": {"value": [float(value) for value in values]}}


def strings(values: Iterable[str | bytes]) -> Feature:
    encoded = [v.encode(errors="replace") if isinstance(v, str) else v for v in values]
    return {"bytes_list": {"value": encoded}}


def example(features: Mapping[str, Feature]) -> bytes:
    """A serialised tf.train.Example."""
    return bytes(_MESSAGES["Example"](features=_named(features)).SerializeToString())


def sequence_example(
    context: Mapping[str, Feature], lists: Mapping[str, Iterable[Feature]]
) -> bytes:
    """A serialised tf.train.SequenceExample. Each of `lists` holds one feature per step."""
    steps = [{"key": key, "value": {"feature": list(lists[key])}} for key in lists]
    fields = {"context": _named(context), "feature_lists": {"feature_list": steps}}
    return bytes(_MESSAGES["SequenceExample"](**fields).SerializeToString())


def _named(features: Mapping[str, Feature]) -> dict[str, Any]:
    return {"feature": [{"key": key, "value": value} for key, value in features.items()]}


def framed(record: bytes) -> bytes:
    """A record as a TFRecord file holds it."""
    length = struct.pack("<Q", len(record))
    return b"".join((length, _checksum(length), record, _checksum(record)))


def texts_in(shard: Path, key: str, list_key: str) -> Iterator[str]:
    """Each record's feature `key`, and its feature list `list_key`, up to any damage."""
    with open(shard, "rb") as stream, contextlib.suppress(DecodeError):
        while len(start := stream.read(12)) == 12 and _checksum(start[:8]) == start[8:]:
            content = stream.read(struct.unpack("<Q", start[:8])[0] + 4)[:-4]
            record = _MESSAGES["SequenceExample"].FromString(content)  # An Example is one too.
            features = [one.value for one in record.context.feature if one.key == key]
            for one in record.feature_lists.feature_list:
                features += one.value.feature if one.key == list_key else []
            yield from (v.decode(errors="replace") for f in features for v in f.bytes_list.value)


def holds_records(path: Path) -> bool:
    """Whether this file, or one directly in this folder, is named or begins like a TFRecord."""
    if path.is_dir():
        return any(child.is_file() and holds_records(child) for child in path.iterdir())
    if not path.is_file():
        return False
    if re.search(r"\.(tfrec\w*|records?)(-\d+-of-\d+)?(\.gz)?$", path.name, re.IGNORECASE):
        return True
    with open(path, "rb") as stream:
        start = stream.read(12)
    return _checksum(start[:8]) == start[8:]


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
