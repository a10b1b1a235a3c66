"""What a look at a whole record, in Python, adds to the message of a fault."""

from collections.abc import Mapping

import tensorflow as tf

_KINDS = {tf.string: "bytes_list", tf.int64: "int64_list", tf.float32: "float_list"}


def record_keys(serialized: bytes) -> tuple[str, list[str]] | None:
    """The kind of a record and its keys, with per-frame keys marked; None if it is neither kind."""
    if (record := _either_kind(serialized)) is None:
        return None
    per_frame = [f"{key} (per frame)" for key in sorted(record.feature_lists.feature_list)]
    kind = "SequenceExample" if per_frame else "tf.Example"
    return kind, sorted(record.context.feature) + per_frame


def other_keys(expected: str, kind: str, keys: list[str]) -> str:
    """A hint that sets the `expected` keys beside what `record_keys` found."""
    return f" Expected keys: {expected}. Found a {kind} with: {', '.join(keys[:40]) or 'no keys'}."


def wrong_types(serialized: bytes, dtypes: Mapping[str, tf.DType]) -> list[str]:
    """A hint for each feature that is not of its type in `dtypes`."""
    if (record := _either_kind(serialized)) is None:
        return [" Check file_type, and that input_path names record files."]
    stored = {key: steps.feature for key, steps in record.feature_lists.feature_list.items()}
    stored = {key: [feature] for key, feature in record.context.feature.items()} | stored
    return [
        f" {key} is a {found}; write it as a {_KINDS[dtype]}."
        for key, dtype in dtypes.items()
        for found in {feature.WhichOneof("kind") for feature in stored.get(key, ())}
        if found not in (None, _KINDS[dtype])
    ]


def _either_kind(serialized: bytes) -> tf.train.SequenceExample | None:
    try:
        # An Example reads as a SequenceExample with only a context.
        return tf.train.SequenceExample.FromString(serialized)
    except Exception:
        return None
