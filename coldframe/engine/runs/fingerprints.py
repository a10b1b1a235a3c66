"""Tells whether record files hold the same data as before, wherever they now are."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from coldframe import files
from coldframe.console import log

ALWAYS_READ = 2**28
"""Up to this many bytes, reading everything is too quick to be worth avoiding."""
READERS = 16
HEAD = 2**16


class Fingerprint(TypedDict):
    content: str
    signature: str | None
    """Of the files' paths, sizes and times. While it holds, they need not be read again."""


def fingerprint(paths: Iterable[str], known: Fingerprint | None = None) -> Fingerprint:
    """Mending a label seldom changes a file's size, so every byte is read."""
    paths = sorted(set(paths))
    with ThreadPoolExecutor(READERS) as pool:
        stats = list(pool.map(files.signature, paths))
        size = sum(size for size, _ in stats)
        has_times = all(time for _, time in stats)
        signature = _digest([paths, stats]) if size > ALWAYS_READ and has_times else None
        if signature and known and known["signature"] == signature:
            return known
        if size > ALWAYS_READ:
            log.info(f"Reading {size / 1e9:.1f} GB of records once, to know them again later.")
        return Fingerprint(
            content=_digest(sorted(pool.map(files.sha256, paths))), signature=signature
        )


def names_and_sizes(paths: Iterable[str]) -> str:
    """All that format version 1 kept of a run's training data."""
    return _digest(sorted((os.path.basename(path), files.size(path)) for path in paths))


def copies(paths: Sequence[str], others: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of one from each that are the same file, or have the same size and beginning."""
    with ThreadPoolExecutor(READERS) as pool:
        sizes = dict(zip([*paths, *others], pool.map(files.size, [*paths, *others]), strict=True))
        shared = {sizes[path] for path in paths} & {sizes[path] for path in others} - {0}
        alike = [path for path in sizes if sizes[path] in shared]
        heads = pool.map(lambda path: hashlib.sha256(files.read_bytes(path, HEAD)).digest(), alike)
        keys = {path: (sizes[path], head) for path, head in zip(alike, heads, strict=True)}
    by_key = {keys[path]: path for path in others if path in keys}
    return [(path, by_key[keys[path]]) for path in paths if keys.get(path) in by_key]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
