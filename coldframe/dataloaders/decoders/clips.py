"""Reads one tf.SequenceExample inside a graph, and checks its lists against each other."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.dataloaders.decoder import first
from coldframe.dataloaders.faults import Check, attempt, first_fault
from coldframe.records import keys

FRAME_KEYS = (keys.ENCODED, keys.SOURCE_ID, keys.FILE_NAME)
REGION_KEYS = (*keys.REGION_BOX, keys.REGION_CLASS_NAME, keys.REGION_CONFIDENCE)
DTYPES = {
    **dict.fromkeys([*FRAME_KEYS, keys.REGION_CLASS_NAME, keys.BANK_IMAGE_IDS], tf.string),
    **dict.fromkeys([*keys.REGION_BOX, keys.REGION_CONFIDENCE, keys.BANK], tf.float32),
    **dict.fromkeys(
        [keys.HEIGHT, keys.WIDTH, keys.BANK_FEATURE_LENGTH, keys.REGION_IS_ANNOTATED], tf.int64
    ),
}
UNREADABLE = "it is not a tf.SequenceExample with features of the expected types."

_XMIN = keys.REGION_BOX[1]
_REMEDIES = {
    keys.REGION_IS_ANNOTATED: "Write it, or set the decoder's fully_annotated to true.",
    keys.BANK_FEATURE_LENGTH: "Add a memory bank to the records with `coldframe bank`.",
}


class Steps(NamedTuple):
    """A feature list: all its values, and how many belong to each entry."""

    values: tf.Tensor
    counts: tf.Tensor


class Clip(NamedTuple):
    """T frames with M boxes in all. With a fault, one frame that has no boxes, and no bank."""

    images: tf.Tensor
    source_ids: tf.Tensor
    file_names: tf.Tensor
    is_annotated: tf.Tensor
    counts: tf.Tensor
    """[T] int32: the boxes of each frame."""
    boxes: tf.Tensor
    """[M, 4], frame after frame."""
    names: tf.Tensor
    weights: tf.Tensor
    size: tf.Tensor
    bank: tf.Tensor
    """[C, D]."""
    bank_ids: tf.Tensor
    fault: tf.Tensor


# Traced once for each set of keys, however many pipelines read clips.
@tf.function(autograph=False)
def read_clip(
    serialized: tf.Tensor,
    context_keys: Sequence[str],
    list_keys: Sequence[str],
    feature_length: int | None = None,
) -> Clip:
    """Reads and requires only the given keys. Never fails: a fault comes back as text.

    `feature_length` is the only length of a bank's rows to accept, if given.
    """
    context, lists, unreadable = _parse(serialized, context_keys, list_keys)
    frames = tf.size(lists[keys.ENCODED].counts)
    counts = {key: _fit(steps.counts, frames, 0) for key, steps in lists.items()}
    length = first(context[keys.BANK_FEATURE_LENGTH], 0)
    singles = [k for k in (keys.HEIGHT, keys.WIDTH, keys.BANK_FEATURE_LENGTH) if k in context_keys]
    fault = first_fault(
        (unreadable, lambda: [UNREADABLE]),
        (frames == 0, lambda: [f"{keys.ENCODED} is missing from its feature lists."]),
        _one_value_each({key: context[key] for key in singles}),
        _one_entry_per_frame({key: lists[key] for key in list_keys}, frames, lists[_XMIN]),
        _right_counts({key: counts[key] for key in list_keys}, counts[_XMIN]),
        *_bank_checks(context, context_keys, length, feature_length),
    )
    sound = tf.cast(fault == "", tf.int32)
    frames = tf.maximum(frames * sound, 1)
    boxes = _fit(counts[_XMIN], frames, 0) * sound
    total = tf.reduce_sum(boxes)

    # A frame without confidences takes the 1 that is put before the stored ones.
    is_stored = tf.repeat(_fit(counts[keys.REGION_CONFIDENCE], frames, 0) > 0, boxes)
    place = tf.where(is_stored, tf.cumsum(tf.cast(is_stored, tf.int32)), 0)
    weights = tf.gather(tf.concat([[1.0], lists[keys.REGION_CONFIDENCE].values], 0), place)

    columns = feature_length or tf.maximum(tf.cast(length, tf.int32) * sound, 1)
    rows = tf.size(context[keys.BANK]) // columns * sound
    images, source_ids, file_names = (_fit(lists[key].values, frames, "") for key in FRAME_KEYS)
    return Clip(
        images,
        source_ids,
        file_names,
        is_annotated=(_fit(lists[keys.REGION_IS_ANNOTATED].values, frames, 1) != 0) | (sound == 0),
        counts=boxes,
        boxes=tf.stack([lists[key].values[:total] for key in keys.REGION_BOX], axis=1),
        names=lists[keys.REGION_CLASS_NAME].values[:total],
        weights=weights,
        size=tf.stack([first(context[key], -1) for key in (keys.HEIGHT, keys.WIDTH)]),
        bank=tf.reshape(context[keys.BANK][: rows * columns], [rows, columns]),
        bank_ids=context[keys.BANK_IMAGE_IDS],
        fault=fault,
    )


def _parse(
    serialized: tf.Tensor, context_keys: Sequence[str], list_keys: Sequence[str]
) -> tuple[dict[str, tf.Tensor], dict[str, Steps], tf.Tensor]:
    """Every key of DTYPES, empty if it is absent or not asked for; and whether parsing failed."""
    empty = {key: tf.zeros([0], dtype) for key, dtype in DTYPES.items()}
    no_steps = {key: Steps(values, tf.zeros([0], tf.int32)) for key, values in empty.items()}

    def parse(record: tf.Tensor) -> Any:
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {key: tf.io.RaggedFeature(DTYPES[key]) for key in context_keys},
            {key: tf.io.RaggedFeature(DTYPES[key]) for key in list_keys},
        )
        return context, {k: Steps(v.values, v.row_lengths()) for k, v in lists.items()}, False

    nothing = {k: empty[k] for k in context_keys}, {k: no_steps[k] for k in list_keys}, True
    context, lists, unreadable = attempt(parse, serialized, nothing)
    return empty | context, no_steps | lists, unreadable


def _fit(values: tf.Tensor, length: tf.Tensor, filler: int | str) -> tf.Tensor:
    return tf.concat([values, tf.fill([length], tf.constant(filler, values.dtype))], 0)[:length]


def _missing(key: str) -> str:
    return f"{key} is missing. {_REMEDIES.get(key, 'Write it.')}"


def _one_value_each(context: Mapping[str, tf.Tensor]) -> Check:
    sizes = tf.stack([tf.size(values) for values in context.values()])

    def message() -> list[Any]:
        index = tf.argmax(sizes != 1)
        several = tf.gather([f"{key} has several values. Write one." for key in context], index)
        return [tf.where(sizes[index] == 0, tf.gather([*map(_missing, context)], index), several)]

    return tf.reduce_any(sizes != 1), message


def _one_entry_per_frame(lists: Mapping[str, Steps], frames: tf.Tensor, xmin: Steps) -> Check:
    """Optional lists may be absent, and so may the box lists of a clip without boxes."""
    entries = tf.stack([tf.size(steps.counts) for steps in lists.values()])
    is_optional = tf.constant([key in (keys.FILE_NAME, keys.REGION_CONFIDENCE) for key in lists])
    is_of_boxes = tf.constant([key in REGION_KEYS for key in lists])
    has_boxes = tf.reduce_any([tf.size(lists.get(k, xmin).values) > 0 for k in REGION_KEYS])
    wrong = (entries != frames) & ((entries > 0) | ~(is_optional | (is_of_boxes & ~has_boxes)))

    def message() -> list[Any]:
        index = tf.argmax(wrong)
        unequal = [
            *(
                tf.gather(list(lists), index),
                " has ",
                tf.as_string(entries[index]),
                " entries for ",
            ),
            *(tf.as_string(frames), f" frames in {keys.ENCODED}. Write one for each frame."),
        ]
        missing = tf.gather([*map(_missing, lists)], index)
        return [tf.where(entries[index] == 0, missing, tf.strings.join(unequal))]

    return tf.reduce_any(wrong), message


def _right_counts(counts: Mapping[str, tf.Tensor], boxes: tf.Tensor) -> Check:
    """In each frame, a list holds one value, or one for each box."""
    found = tf.stack(list(counts.values()))
    wanted = tf.where([[key in REGION_KEYS] for key in counts], boxes, 1)
    may_be_empty = tf.constant([[key == keys.REGION_CONFIDENCE] for key in counts])
    is_absent = tf.reduce_all(found == 0, 1, True) & [[key == keys.FILE_NAME] for key in counts]
    wrong = (found != wanted) & ~(may_be_empty & (found == 0)) & ~is_absent

    def message() -> list[Any]:
        key, frame = tf.unstack(tf.concat([tf.where(wrong), [[0, 0]]], 0)[0], 2)
        reasons = [f", one for each in {_XMIN}." if k in REGION_KEYS else "." for k in counts]
        return [
            *(tf.gather(list(counts), key), " has ", found[key, frame], " values in frame "),
            *(frame + 1, ". Write ", wanted[key, frame], tf.gather(reasons, key)),
        ]

    # Every message is made once any check fails, even if there is no frame to index.
    found, wanted = (tf.pad(values, [[0, 0], [0, 1]]) for values in (found, wanted))
    return tf.reduce_any(wrong), message


def _bank_checks(
    context: Mapping[str, tf.Tensor], read: Sequence[str], length: tf.Tensor, wanted: int | None
) -> list[Check]:
    if keys.BANK not in read:
        return []
    bank, ids = context[keys.BANK], tf.size(context[keys.BANK_IMAGE_IDS], tf.int64)
    size, divisor = tf.size(bank, tf.int64), tf.maximum(length, 1)
    rows, again = size // divisor, " Build the bank again with `coldframe bank`."
    return [
        (
            (length < 1) | (length >= 2**31) | (size % divisor != 0),
            lambda: [
                *(f"{keys.BANK} has ", size, " values, which do not make rows of "),
                *(f"{keys.BANK_FEATURE_LENGTH}, ", length, f".{again}"),
            ],
        ),
        (
            length != (wanted or length),
            lambda: [
                *(f"{keys.BANK_FEATURE_LENGTH} is ", length, f", but the model takes {wanted}. "),
                "Build all banks with the same detector.",
            ],
        ),
        (
            (ids > 0) & (ids != rows),
            lambda: [f"{keys.BANK_IMAGE_IDS} has ", ids, " ids for ", rows, f" rows.{again}"],
        ),
        (
            ~tf.reduce_all(tf.math.is_finite(bank)),
            lambda: [f"{keys.BANK} holds NaN or infinite values.{again}"],
        ),
    ]
