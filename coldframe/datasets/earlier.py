"""The splits that earlier conversions gave to a source's images."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from coldframe import files
from coldframe.datasets import tfrecord
from coldframe.records import keys


def remember(source: Path, folder: Path) -> None:
    """Notes where `source` was last converted to. A machine without a cache does without."""
    with contextlib.suppress(OSError):
        files.write_atomically(_pointer(source), os.fsencode(folder))


def last_conversion(source: Path) -> list[Path]:
    try:
        return [Path(os.fsdecode(_pointer(source).read_bytes()))]
    except OSError:
        return []


def earlier_splits(folders: Iterable[Path], names: Collection[str]) -> dict[str, str]:
    """The split of each of `names`, by the first of these converted folders that has it."""
    found: dict[str, str] = {}
    for folder in dict.fromkeys(folders):
        if len(found) < len(names) and any(folder.glob("val-*.tfrecord")):
            found = _matched(_splits_in(folder), names) | found
    return found


def _splits_in(folder: Path) -> dict[str, str]:
    return {
        name: split
        for split in ("train", "val")
        for shard in folder.glob(f"{split}-*.tfrecord")
        for name in tfrecord.texts_in(shard, keys.FILE_NAME, keys.LOCATION)
    }


def _matched(stored: dict[str, str], names: Collection[str]) -> dict[str, str]:
    """A name gains folders at its front when images are added in a folder beside its own."""
    lost = stored.keys() - set(names)
    moves = [
        (name[: cut + 1], name, name[cut + 1 :])
        for name in names
        for cut, letter in enumerate(name)
        if letter == "/" and name not in stored and name[cut + 1 :] in lost
    ]
    fronts = Counter(front for front, _, _ in sorted(moves)).most_common(1)
    moved = {name: stored[old] for front, name, old in moves if front == fronts[0][0]}
    return {name: stored[name] for name in names if name in stored} | moved


def _pointer(source: Path) -> Path:
    return files.cache_dir() / "conversions" / hashlib.sha256(os.fsencode(source)).hexdigest()[:24]
