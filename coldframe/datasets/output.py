"""The folder that a conversion writes. It appears whole or not at all."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import filelock
import yaml

from coldframe import files
from coldframe.console import log
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.edits import merged_config
from coldframe.datasets.notes import some_of
from coldframe.errors import DataError
from coldframe.records.documents import read_text
from coldframe.records.label_map import format_label_map, read_label_map
from coldframe.records.yaml_reader import MAX_YAML_BYTES

FORMAT_VERSION = 1
CONFIG = "data.yaml"
LABEL_MAP = "label_map.pbtxt"
SUMMARY = "summary.json"

_SHARD = re.compile(r"(train|val|test)-\d{5}-of-\d{5}\.tfrecord")
_DESKTOP_CLUTTER = (".DS_Store", "Thumbs.db")


class Summary(TypedDict):
    """The content of summary.json."""

    format_version: int
    format: str
    splits: dict[str, dict[str, int]]
    classes: list[str]
    notes: list[str]
    masks: NotRequired[dict[str, int]]
    """By split. Apart from `splits`, which are as in version 1 for a source with polygons."""


def all_counts(summary: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """Each split's counts, with that of any masks."""
    masks = {split: {"masks": count} for split, count in summary.get("masks", {}).items()}
    return {split: counts | masks.get(split, {}) for split, counts in summary["splits"].items()}


def read_summary(folder: files.PathLike) -> Any:
    """A `Summary`, with whatever else its writer stored."""
    return json.loads(files.read_bytes(os.path.join(folder, SUMMARY)))


def is_converted(folder: files.PathLike) -> bool:
    """Whether a conversion wrote this folder."""
    try:
        is_described = files.exists(os.path.join(folder, CONFIG))
        return is_described and {"format_version", "splits"} <= set(read_summary(folder))
    except (OSError, ValueError, TypeError, RecursionError):
        return False


def converted_folder(input_path: str) -> str | None:
    """The folder, if `input_path` names a converted one or its data.yaml, in a bucket too."""
    if not files.is_remote(input_path):
        path = os.path.abspath(os.path.expanduser(input_path))
    elif re.search(r"[*?]|\.(tf)?record(\.\w+|-\d+-of-\d+)?$", input_path):
        return None  # Plainly records, which spares a request.
    else:
        path = input_path.rstrip("/")
    folder = os.path.dirname(path) if os.path.basename(path) == CONFIG else path
    return folder if is_converted(folder) else None


def shards(folder: str, split: str) -> str:
    """The pattern of one split's record files."""
    return os.path.join(folder, f"{split}-*.tfrecord")


def write_descriptions(
    folder: Path, dataset: Dataset, examples: Mapping[str, int], summary: Summary
) -> None:
    """Writes all but the shards. `examples` counts the examples of each split."""
    task: dict[str, Any] = {}
    written = {}
    if dataset.classes:
        files.write_atomically(folder / LABEL_MAP, format_label_map(dataset.classes))
        written[LABEL_MAP] = files.sha256(folder / LABEL_MAP)
        task["label_map"] = f"${{config_dir}}/{LABEL_MAP}"
    task |= dataset.task
    splits = {"train_data": "train", "validation_data": "val" if "val" in examples else "train"}
    if examples.get("test"):
        splits["test_data"] = "test"
    for key, split in splits.items():
        pattern = f"${{config_dir}}/{split}-*.tfrecord"
        task[key] = {"input_path": pattern, "num_examples": examples[split], **task.get(key, {})}
    # Given to a run that had other data, it must not leave that data's test split.
    task.setdefault("test_data", {"input_path": "", "num_examples": None})
    config = yaml.safe_dump({"task": task}, sort_keys=False, allow_unicode=True)
    # By this, the next conversion into the folder tells what the user has edited.
    stored = {**summary, "written": written | {CONFIG: config}}
    files.write_atomically(folder / SUMMARY, json.dumps(stored, indent=2) + "\n")
    files.write_atomically(folder / CONFIG, config)


def check_destination(out: Path, *, overwrite: bool) -> None:
    """Refuses an `out` whose replacement would lose anything but an earlier conversion."""
    if not out.exists():
        return
    if not out.is_dir():
        raise DataError(f"{out}: is a file. Give --out the name of a new folder.")
    if os.path.ismount(out) or out == Path.cwd():
        raise DataError(f"{out}: is in use, and cannot be replaced. Try --out={out / 'records'}.")
    names = sorted(name for name in os.listdir(out) if name not in _DESKTOP_CLUTTER)
    others = [n for n in names if n not in (CONFIG, LABEL_MAP, SUMMARY) and not _SHARD.fullmatch(n)]
    if foreign := others if is_converted(out) else names:
        raise DataError(
            f"{out}: holds files that convert did not write ({some_of(foreign)}), so it is never "
            "replaced. Give --out a new or empty folder."
        )
    if names and not overwrite:
        raise DataError(f"{out}: holds an earlier conversion. Add --overwrite to replace it.")


@contextlib.contextmanager
def staged(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """Gives an empty hidden folder, which becomes `out` if the block ends without an error.

    The user's edits to the data.yaml and the label map in `out` are kept.
    """
    work = out.with_name(f".{out.name}.partial")
    work.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(work / "lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise DataError(f"{out}: another conversion is writing it. Wait for that one.") from None
    new, old = work / "new", work / "old"
    try:
        for left_by_killed_run in (new, old):
            shutil.rmtree(left_by_killed_run, ignore_errors=True)
        new.mkdir()
        yield new
        check_destination(out, overwrite=overwrite)  # It may have changed in the meantime.
        kept = _keep_edits(out, new) if is_converted(out) else []
        if out.exists():
            out.rename(old)
        new.rename(out)
        for note in kept:
            log.warning(note)
    except OSError as error:
        if error.filename is None:  # A failed write, as on a full disk, names no file.
            error.filename = str(out)
        raise
    finally:
        shutil.rmtree(work, ignore_errors=True)
        lock.release()


def _keep_edits(out: Path, new: Path) -> list[str]:
    """Puts them into the files in `new`, or refuses. Gives a note for each file."""
    summary = read_summary(out)
    written, notes = summary.get("written", {}), []
    edited = read_text(out / CONFIG, max_bytes=MAX_YAML_BYTES)
    if edited != written.get(CONFIG):
        fresh = read_text(new / CONFIG, max_bytes=MAX_YAML_BYTES)
        config, keys = merged_config(out / CONFIG, edited, written.get(CONFIG), fresh)
        files.write_atomically(new / CONFIG, config)
        if keys:
            notes.append(f"Kept from the earlier {CONFIG}, as your edits: {some_of(keys)}.")
    if (out / LABEL_MAP).exists() and _is_edited(out / LABEL_MAP, summary):
        if LABEL_MAP in written:
            fits = read_summary(new)["written"].get(LABEL_MAP) == written[LABEL_MAP]
        else:
            fits = summary.get("classes") == read_summary(new)["classes"]
        if not fits:
            raise DataError(
                f"{out / LABEL_MAP}: holds your edits, but the new conversion has other classes. "
                "Give --out a new folder, and copy what still applies."
            )
        shutil.copyfile(out / LABEL_MAP, new / LABEL_MAP)
        notes.append(f"Kept the earlier {LABEL_MAP}, which holds your edits.")
    return notes


def _is_edited(label_map: Path, summary: Mapping[str, Any]) -> bool:
    if digest := summary.get("written", {}).get(LABEL_MAP):
        return files.sha256(label_map) != digest
    classes = read_label_map(label_map)
    is_as_written = label_map.read_bytes() == format_label_map(classes).encode()
    return not is_as_written or [classes[id] for id in sorted(classes)] != summary.get("classes")
