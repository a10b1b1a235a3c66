"""Batches of pose tables, for any tf.data pipeline.

    read_pose_tables(["a-*", "b-*"], [4, 2], 2, "LEGACY_2DCOCO13", "LEGACY_3DH36M17")

Each table goes: files -> shard -> shuffle -> repeat. Then: mix -> batch -> parse.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders import streams
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.faults import FAULT, NOTES, raise_fault
from coldframe.dataloaders.mixing import ExactTurns, RandomTurns, Turns, mixed
from coldframe.dataloaders.source import DEFAULT_CYCLE_LENGTH, Part, Source, match_files
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import ConfigError, DataError
from coldframe.records.pose_keys import POSE_KEYS, PoseKeys
from coldframe.tasks.pose.decoder import Names, PoseDecoder, check_counts

DatasetClass = Callable[[Any], tf.data.Dataset]


def read_pose_tables(
    input_table_patterns: Sequence[str],
    batch_sizes: Sequence[int],
    num_instances_per_record: int,
    keypoint_names_2d: Names = None,
    keypoint_names_3d: Names = None,
    *,
    feature_dim: int | None = None,
    num_classes: int | None = None,
    num_frames: int | None = None,
    shuffle: bool = False,
    num_epochs: int | None = None,
    shuffle_buffer_size: int = 4096,
    seed: int | None = None,
    num_shards: int = 1,
    shard_index: int | None = None,
    drop_remainder: bool = False,
    mixing: Literal["exact", "random"] = "exact",
    dataset_class: DatasetClass | None = None,
    input_example_parser_creator: Callable[..., Any] = PoseDecoder,
    common_module: PoseKeys = POSE_KEYS,
) -> tf.data.Dataset:
    """Dicts of [sum(batch_sizes), instances, (frames,) ...] tensors, with coordinates as stored.

    A batch holds `batch_sizes[i]` rows of table i, table by table, until a table ends and the
    others take its place. With `mixing="random"`, each row draws its table instead.

    `dataset_class(path)` gives the records of one file. `input_example_parser_creator` is called
    with PoseDecoder's arguments, and returns a Decoder or a function of one serialised record.
    Iterating raises InvalidArgumentError at a faulty record, naming its file, number and key.
    """
    _check_tables(input_table_patterns, batch_sizes)
    check_counts(num_epochs=num_epochs, shuffle_buffer_size=shuffle_buffer_size)
    _check_options(num_shards, shard_index, mixing)
    parser = input_example_parser_creator(
        keypoint_names_2d=keypoint_names_2d,
        keypoint_names_3d=keypoint_names_3d,
        num_objects=num_instances_per_record,
        num_frames=num_frames,
        feature_dim=feature_dim,
        num_classes=num_classes,
        common_module=common_module,
    )
    seed, shard = secrets.randbits(31) if seed is None else seed, shard_index or 0
    settings = DataConfig(cycle_length=DEFAULT_CYCLE_LENGTH)

    def table(index: int, pattern: str) -> tf.data.Dataset:
        parts = list(map(Part, match_files(str(pattern))))
        source = Source(parts, settings, dataset_class and _last_items(dataset_class))
        in_order = source.records(shard, num_shards, by_record=True)
        if num_epochs is None and not streams.length(in_order.take(1)):
            share = f" for shard {shard} of {num_shards}" if num_shards > 1 else ""
            raise DataError(f"{pattern}: holds no records{share}, so it cannot fill its rows.")

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            key = streams.epoch_key(number, seed, shard, index)
            records = source.records(shard, num_shards, key, by_record=True)
            return streams.shuffled(records, shuffle_buffer_size, key + 1)

        if not shuffle:
            return in_order.repeat(num_epochs)
        return tf.data.Dataset.range(num_epochs or streams.ENDLESS).flat_map(as_graph(epoch))

    turns: Turns = ExactTurns(np.repeat(np.arange(len(batch_sizes)), batch_sizes))
    if mixing == "random":
        turns = RandomTurns(batch_sizes, seed, shard)
    records = mixed([table(*entry) for entry in enumerate(input_table_patterns)], turns)
    size, parse = sum(batch_sizes), _parsing(parser)
    if getattr(parser, "takes_batches", False):
        return records.batch(size, drop_remainder).map(parse, tf.data.AUTOTUNE)
    return records.map(parse, tf.data.AUTOTUNE).batch(size, drop_remainder)


def read_denormalized_pose_tables(
    input_table_patterns: Sequence[str],
    batch_sizes: Sequence[int],
    num_instances_per_record: int,
    keypoint_names_2d: Names = None,
    keypoint_names_3d: Names = None,
    *,
    shuffle: bool,
    num_epochs: int | None,
    min_keypoint_score_2d: float = -1.0,
    common_module: PoseKeys = POSE_KEYS,
    **options: Any,
) -> tf.data.Dataset:
    """`read_pose_tables`, whose `options` it takes, with 2D points in pixels and their masks."""
    options.setdefault("drop_remainder", num_epochs is None)
    options.update(shuffle=shuffle, num_epochs=num_epochs, common_module=common_module)
    tables = input_table_patterns, batch_sizes, num_instances_per_record
    batches = read_pose_tables(*tables, keypoint_names_2d, keypoint_names_3d, **options)
    return batches.map(as_graph(lambda b: denormalised(b, min_keypoint_score_2d, common_module)))


def denormalised(example: Example, min_score: float, keys: PoseKeys = POSE_KEYS) -> Example:
    """With 2D points in pixels, and masks that are 1 where they score `min_score` or more."""
    if keys.keypoints_2d not in example:
        return example
    sizes = tf.cast(example[keys.image_sizes], tf.float32)
    points = example[keys.keypoints_2d] * sizes[..., None, :]
    masks = tf.ones_like(points[..., 0])
    if min_score >= 0:
        if keys.keypoint_scores_2d not in example:
            raise ConfigError("min_keypoint_score_2d needs a parser that reads the 2D scores.")
        masks = tf.cast(example[keys.keypoint_scores_2d] >= min_score, tf.float32)
    return example | {keys.keypoints_2d: points, keys.keypoint_masks_2d: masks}


def _parsing(parser: Any) -> Callable[..., Any]:
    if not isinstance(parser, Decoder):
        return lambda serialized, file, number: parser(serialized)

    def parse(serialized: tf.Tensor, file: tf.Tensor, number: tf.Tensor) -> Example:
        example = parser.load({FAULT: ""} | parser.parse(serialized))
        with tf.control_dependencies([raise_fault(example | {"file": file, "record": number})]):
            return {key: tf.identity(example[key]) for key in example.keys() - {FAULT, NOTES}}

    return as_graph(parse)


def _last_items(dataset_class: DatasetClass) -> DatasetClass:
    def values(path: Any) -> tf.data.Dataset:
        records = dataset_class(path)
        is_keyed = isinstance(records.element_spec, tuple)
        return records.map(as_graph(lambda *items: items[-1])) if is_keyed else records

    return values


def _check_tables(patterns: Sequence[str], batch_sizes: Sequence[int]) -> None:
    if isinstance(patterns, str) or isinstance(batch_sizes, int):
        raise ConfigError(
            "input_table_patterns and batch_sizes are lists, with an entry per table."
        )
    if len(patterns) == 0 or len(patterns) != len(batch_sizes):
        raise ConfigError(
            f"There are {len(patterns)} input_table_patterns and {len(batch_sizes)} batch_sizes. "
            "Give at least one table, and a batch size for each."
        )
    if min(batch_sizes) < 1:
        raise ConfigError(f"batch_sizes must each be at least 1, not {list(batch_sizes)}.")


def _check_options(num_shards: int, shard: int | None, mixing: str) -> None:
    check_counts(num_shards=num_shards)
    if shard not in range(num_shards) and (shard, num_shards) != (None, 1):
        raise ConfigError(f"shard_index must be from 0 to {num_shards - 1}, not {shard}.")
    if mixing not in ("exact", "random"):
        raise ConfigError(f'mixing must be "exact" or "random", not "{mixing}".')
