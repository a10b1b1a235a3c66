"""Encodes items on every core and writes them, in order, into shards of even length."""

import itertools
import math
import os
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from coldframe.datasets import tfrecord
from coldframe.datasets.dataset import DatasetItem, Encoded
from coldframe.datasets.notes import Notes
from coldframe.progress import progress

SHARD_BYTES = 100 * 2**20

_Result = tuple[DatasetItem, Encoded, Notes]


@dataclass
class Totals:
    examples: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    barren: set[int] = field(default_factory=set)
    """The `id` of each item that gave no example, or no object."""
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    copies: set[str] = field(default_factory=set)
    """The names of images whose very bytes are in an earlier split."""

    def add(self, item: DatasetItem, encoded: Encoded) -> None:
        examples = len(encoded.records) if encoded.examples is None else encoded.examples
        self.examples += examples
        self.counts.update(encoded.counts)
        self.thumbnails.update(encoded.thumbnails)
        if not examples or encoded.counts.get("objects") == 0:
            self.barren.add(id(item))


def write_shards(
    splits: Mapping[str, Sequence[DatasetItem]], folder: Path, notes: Notes
) -> dict[str, Totals]:
    totals = {split: Totals() for split in splits}
    first_seen: dict[bytes, tuple[str, str]] = {}
    done = itertools.count(1)
    with (
        closing(_encode_all(itertools.chain(*splits.values()))) as results,
        progress("converting", sum(map(len, splits.values()))) as update,
    ):
        for split, items in splits.items():
            for name, length in _shards(split, items):
                with open(folder / name, "wb") as stream:
                    for item, encoded, item_notes in itertools.islice(results, length):
                        stream.writelines(map(tfrecord.framed, encoded.records))
                        totals[split].add(item, encoded)
                        notes.update(item_notes)
                        totals[split].copies.update(_copies(encoded, split, first_seen, notes))
                        update(next(done))
                    stream.flush()
                    os.fsync(stream.fileno())
    return totals


def _shards(split: str, items: Sequence[DatasetItem]) -> list[tuple[str, int]]:
    """The name of each shard, and how many items go into it."""
    count = min(len(items), math.ceil(sum(item.size for item in items) / SHARD_BYTES) or 1)
    names = (f"{split}-{index:05d}-of-{count:05d}.tfrecord" for index in range(count))
    return [(name, len(items[index::count])) for index, name in enumerate(names)]


def _copies(
    encoded: Encoded, split: str, first_seen: dict[bytes, tuple[str, str]], notes: Notes
) -> Iterator[str]:
    for name, digest in encoded.digests.items():
        first_split, first_name = first_seen.setdefault(digest, (split, name))
        if first_split != split:
            kind = f"Images in {split} that are byte-identical to one in {first_split}"
            example = name if name == first_name else f"{name} = {first_name}"
            notes.count(f"{kind}, which flatters scores", example)
            yield name


def _encode_all(items: Iterable[DatasetItem]) -> Generator[_Result, None, None]:
    """Only a few results wait at a time, so memory does not grow with the dataset.

    Reading, hashing and decoding release the GIL. Threads, unlike processes, are safe to start
    once TensorFlow is running, and none outlives a killed conversion.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = cores or 1
    waiting: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            waiting.append(pool.submit(_encode, item))
            if len(waiting) >= 4 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _encode(item: DatasetItem) -> _Result:
    notes = Notes()
    return item, item.encode(notes), notes
