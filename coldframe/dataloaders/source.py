"""The files behind a DataConfig, as one ordered stream of serialised records."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from coldframe import files, registry
from coldframe.configs.data import DataConfig
from coldframe.dataloaders.dataset_fn import detect_file_type
from coldframe.dataloaders.faults import Fault
from coldframe.dataloaders.streams import shuffled
from coldframe.errors import DataError, did_you_mean
from coldframe.ops.tuning.internals import untuned

STOCK_TYPES = ("tfrecord", "tfrecord_compressed")
DEFAULT_CYCLE_LENGTH = 8
"""Fixed, since a width tuned to the machine would change the order of records."""
FILES_SNIFFED = 64
"""In a bucket, where each look costs a request, only this many files are checked one by one."""


class Part(NamedTuple):
    """A file, or the run of its records that a TFDS split takes."""

    path: str
    skip: int = 0
    take: int = -1


class Source:
    def __init__(
        self,
        parts: Sequence[Part],
        data: DataConfig,
        dataset_fn: Callable[[str | tf.Tensor], tf.data.Dataset] | None = None,
    ) -> None:
        """A `dataset_fn` takes the place of `data.file_type`."""
        self.parts = list(parts)
        self._data, self._dataset_fn = data, dataset_fn
        self._types = [data.file_type] * len(parts)
        if data.file_type in STOCK_TYPES and dataset_fn is None:
            many = len(parts) > FILES_SNIFFED and files.is_remote(parts[0].path)
            sniffed = [detect_file_type(part.path) for part in (parts[:1] if many else parts)]
            self._types = sniffed * len(parts) if many else sniffed

    def records(
        self,
        shard: int = 0,
        num_shards: int = 1,
        order: tf.Tensor | None = None,
        *,
        by_record: bool = False,
    ) -> tf.data.Dataset:
        """(serialised, file, record number) of one shard, in an order that the seed `order` picks.

        Shards take whole files if there are enough. If not, or `by_record`, every nth record.
        """
        indices = untuned(tf.data.Dataset.range(len(self.parts)))
        width = self._data.cycle_length or (DEFAULT_CYCLE_LENGTH if order is not None else 1)
        if len(self.parts) < num_shards or (by_record and num_shards > 1):
            return indices.interleave(self._read, cycle_length=width).shard(num_shards, shard)
        indices = indices.shard(num_shards, shard)
        if order is not None:
            indices = shuffled(indices, len(self.parts), order)
        return indices.interleave(self._read, cycle_length=width)

    def sample(self, num_files: int, per_file: int) -> tf.data.Dataset:
        """The first records of files spread over the source."""
        step = -(-len(self.parts) // num_files)
        chosen = untuned(tf.data.Dataset.range(0, len(self.parts), step))
        return chosen.flat_map(lambda index: self._read(index).take(per_file))

    def record(self, path: str, number: int) -> bytes:
        """One record again, to explain what is wrong with it."""
        index = [part.path for part in self.parts].index(path)
        return next(iter(self._open(self._types[index], path).skip(number - 1))).numpy()

    def damage(self) -> Iterator[Fault]:
        """Reads every file, and tells where each that is damaged stops being readable."""
        for part, file_type in zip(self.parts, self._types, strict=True):
            number = 1
            try:
                for _ in untuned(self._open(file_type, part.path).map(lambda _: 0)):
                    number += 1
            except tf.errors.OpError as error:
                reason = error.message.split("}} ")[-1].split(" [Op:")[0]
                what = "is not a TFRecord file, or is damaged" if number == 1 else "is cut short"
                problem = f"the file {what} ({reason}). Copy or convert it again."
                yield Fault(part.path, number, "", problem)

    def _open(self, file_type: str, path: str | tf.Tensor) -> tf.data.Dataset:
        return (self._dataset_fn or registry.load(registry.file_types.get(file_type)))(path)

    @tf.autograph.experimental.do_not_convert
    def _read(self, index: tf.Tensor) -> tf.data.Dataset:
        paths, skips, takes = zip(*self.parts, strict=True)
        path = tf.gather(paths, index)
        skip, take = (tf.gather(tf.constant(v, tf.int64), index) for v in (skips, takes))
        if len(set(self._types)) == 1:
            records = self._open(self._types[0], path)
        else:
            is_plain = tf.gather(self._types, index) == "tfrecord"
            records = tf.data.TFRecordDataset(path, tf.where(is_plain, "", "GZIP"))
        if self._data.skip_faulty_records:
            records = records.ignore_errors()  # The check before training counts these files.
        numbered = records.enumerate(start=1).skip(skip).take(take)
        return numbered.map(lambda number, record: (record, path, number))


def match_files(input_path: str | Sequence[str] | Mapping[str, str | Sequence[str]]) -> list[str]:
    """The files that `input_path` names, each once. Every pattern must match something."""
    if isinstance(input_path, Mapping):
        input_path = [path for entry in input_path.values() for path in match_files(entry)]
    matches: list[str] = []
    for entry in [input_path] if isinstance(input_path, str) else input_path:
        # A comma may be part of a folder's name.
        patterns = [entry] if _expand(entry) else [p.strip() for p in entry.split(",") if p.strip()]
        for pattern in patterns:
            matches += _expand(pattern) or _refuse(pattern)
    if not matches:
        raise DataError("input_path is not set. Name record files or a dataset folder.")
    return list(dict.fromkeys(matches))


def _expand(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    if files.is_dir(pattern):
        pattern = os.path.join(pattern, "*record*")
    return [path for path in files.glob(pattern) if files.is_remote(path) or os.path.isfile(path)]


def _refuse(pattern: str) -> list[str]:
    folder, name = os.path.split(pattern)
    if files.is_dir(folder or "."):
        names = [os.path.basename(path) for path in files.glob(os.path.join(folder, "*"))]
        hint = did_you_mean(
            name, [found[: len(name) - 1] + "*" for found in names] if name.endswith("*") else names
        )
    else:
        full = folder if files.is_remote(folder) else os.path.abspath(folder)
        hint = f" There is no folder {full}."
    raise DataError(f'input_path "{pattern}" matches no file.{hint} Check the path.')
