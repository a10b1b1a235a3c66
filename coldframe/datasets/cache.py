"""Lets `input_path` name a dataset: it is converted on first use, and again when it changes."""

import dataclasses
import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock

from coldframe import files
from coldframe.console import log
from coldframe.datasets import output
from coldframe.datasets.conversion import read_dataset, write_dataset, wrong_kind
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.earlier import last_conversion
from coldframe.datasets.registry import DEMO_PREFIX, demo_datasets, find_formats
from coldframe.datasets.source import Source, signature
from coldframe.datasets.splits import no_such_split, scored_whole
from coldframe.datasets.tfrecord import holds_records
from coldframe.errors import DataError
from coldframe.records import kinds

STATE = "state.json"
READING = 5
"""Raised whenever a source is read differently, so that older conversions are not used again."""


def is_dataset_source(input_path: str) -> bool:
    """True for "demo:NAME", an annotation file, a dataset folder and a converted folder.

    False for records, whether named by file, glob or folder. In a bucket, only a converted folder
    is a dataset.
    """
    if input_path.startswith(DEMO_PREFIX) or output.converted_folder(input_path):
        return True
    if files.is_remote(input_path) or not os.path.exists(os.path.expanduser(input_path)):
        return False
    source = Source(Path(input_path).expanduser())
    # Records are often kept beside the annotation file that they were made from.
    return not holds_records(source.path) and bool(find_formats(source))


def records_folder(input_path: str, *, hold_out: bool = True, task: str | None = None) -> str:
    """As `converted`, and for a converted folder in a bucket too."""
    ready = output.converted_folder(input_path)
    folder = ready or str(converted(input_path, hold_out=hold_out, task=task))
    check_kind(input_path, folder, task)
    return folder


def check_kind(source: str, folder: str, task: str | None) -> None:
    """Refuses labels that a task cannot learn from. Boxes are any plugin's default, so are lax."""
    counts = output.all_counts(output.read_summary(folder)).get("train", {})
    has_other_records = kinds.kind_of(counts) in ("classes", "pixels")
    is_strict = has_other_records or task not in ("boxes", "keypoints")
    if task and is_strict and kinds.COUNTED[task] not in counts:
        raise wrong_kind(source, counts, task)


def converted(
    input_path: str, *, hold_out: bool = True, only: str | None = None, task: str | None = None
) -> Path:
    """The folder that holds the data.yaml of this source. Its notes are logged on every call.

    Turn `hold_out` off when training and validation name different sources. A source of one
    split then stays whole, and both sides of its data.yaml name all of it. `only` does the same
    with the split of that name alone. `task` is the kind of label to read, if there is a choice.
    """
    if ready := output.converted_folder(input_path):
        return Path(ready)
    hold_out = hold_out and not only
    if input_path.startswith(DEMO_PREFIX):
        name = input_path.removeprefix(DEMO_PREFIX)
        demo_datasets.get(name)
        task = None
    else:
        input_path = os.path.abspath(os.path.expanduser(input_path))
        name = Path(input_path).stem
    # The name goes into globs and comma-separated lists of paths.
    name = "".join(character if character.isalnum() else "_" for character in name[:40])
    key = [input_path, hold_out, output.FORMAT_VERSION]
    keys = [[*key, *filter(None, [only, kind])] for kind in (task, None, *kinds.COUNTED)]
    home, *others = (files.cache_dir() / "datasets" / f"{name}-{_hash(key)}" for key in keys)
    home.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(home / "lock"):
        folder = _current(home) or _renew(input_path, [home, *others], task, only, hold_out)
    for note in output.read_summary(folder)["notes"]:
        log.warning(note)
    return folder


def changed_source(record_file: str) -> str | None:
    """The source that this file in the cache was made from, if it has changed since."""
    folder = Path(record_file).parent
    if folder.parent.parent != files.cache_dir() / "datasets":
        return None
    source = _state(folder.parent).get("source", "")
    return source if os.path.exists(source) and _current(folder.parent) != folder else None


def _state(home: Path) -> dict[str, Any]:
    """What `_renew` stored of the last conversion. Empty if that cannot be read."""
    try:
        return dict(json.loads((home / STATE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _current(home: Path) -> Path | None:
    """The last conversion, if it is whole and nothing that it read has changed."""
    if (state := _state(home)).get("reading") != READING:
        return None
    folder = home / state["folder"]
    try:
        is_whole = _sizes(folder) == state["sizes"]
    except OSError:
        return None
    is_current = is_whole and all(signature(path) == old for path, old in state["read"].items())
    return folder if is_current else None


def _renew(
    input_path: str, homes: Sequence[Path], task: str | None, only: str | None, hold_out: bool
) -> Path:
    """Converts into the first of `homes`. The others may hold it as other kinds of label."""
    home = homes[0]
    log.info(f"Converting {input_path} into {home}")
    source = Source(Path(input_path), task=task)
    if input_path.startswith(DEMO_PREFIX):
        generate = demo_datasets.get(input_path.removeprefix(DEMO_PREFIX))
        source.has(Path(inspect.getfile(generate)))
        format, dataset = input_path, generate()
    else:
        format, dataset = read_dataset(source)
    if only:
        dataset = _one_split(dataset, only, source)
    new = home / "new"
    shutil.rmtree(new, ignore_errors=True)
    earlier = [own / last for own in homes if (last := _state(own).get("folder"))]
    earlier += last_conversion(source.path)
    write_dataset(dataset, new, format, source.notes, hold_out=hold_out, earlier=earlier)
    folder = _keep(new)
    state = {"folder": folder.name, "sizes": _sizes(folder), "read": source.signatures}
    origin = {"reading": READING, "source": input_path}
    files.write_atomically(home / STATE, json.dumps(state | origin))
    return folder


def _one_split(dataset: Dataset, split: str, source: Source) -> Dataset:
    """As the source names it. A source of one split is that split, whatever its name."""
    splits = {item.split for item in dataset.items}
    if split not in splits and len(splits) > 1:
        raise no_such_split(str(source.path), split, sorted(filter(None, splits)))
    items = [item for item in dataset.items if item.split == split or split not in splits]
    if not any(item.is_labelled for item in items):
        raise DataError(
            f"{source.path}: has no labels to score against{f' in {split}' * (split in splits)}. "
            "For images without labels, use `coldframe predict`."
        )
    if split not in splits:
        source.notes.add(scored_whole(str(source.path)))
    return dataclasses.replace(dataset, items=items)


def _keep(new: Path) -> Path:
    """Names a conversion for its content, so that a run can resume on a fresh copy of its data."""
    digests = [files.sha256(path) for path in sorted(new.iterdir()) if path.name != output.SUMMARY]
    folder = new.with_name(_hash(digests))
    folder.mkdir(exist_ok=True)
    for path in list(new.iterdir()):
        path.replace(folder / path.name)
    new.rmdir()
    # The version before this one stays, since a run may still be reading it.
    others = [path for path in folder.parent.iterdir() if path.is_dir() and path != folder]
    for path in sorted(others, key=os.path.getmtime)[:-1]:
        shutil.rmtree(path, ignore_errors=True)
    return folder


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.iterdir()}


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
