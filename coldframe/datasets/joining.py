"""Makes one dataset of what one or more sources gave, with the user's changes to its classes."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coldframe.datasets.box_records import BoxItem
from coldframe.datasets.class_ids import note_spellings
from coldframe.datasets.class_records import ClassItem, class_task
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.mask_records import MaskItem
from coldframe.datasets.notes import Notes
from coldframe.datasets.pixels.mask_files import MAX_CLASSES
from coldframe.datasets.pixels.records import MaskFileItem, PaintedItem, pixel_task
from coldframe.datasets.reclassing import changes_asked, new_ids, note_changes, reclassed
from coldframe.errors import DataError
from coldframe.records import kinds
from coldframe.records.keys import IGNORED_PIXEL


def label_kind(dataset: Dataset) -> str | None:
    """Of `records.kinds`, or None if its items are not single images."""
    by_item = {
        (MaskFileItem, PaintedItem): "pixels",
        (MaskItem,): "masks",
        (ClassItem,): "classes",
        (BoxItem,): "keypoints" if "skeleton" in dataset.task else "boxes",
    }
    return next((kind for own, kind in by_item.items() if isinstance(dataset.items[0], own)), None)


def combined_dataset(
    datasets: Sequence[Dataset],
    rename: Mapping[str, str] | Sequence[str],
    drop: Sequence[str],
    notes: Notes,
) -> Dataset:
    """Classes are joined by name, after `rename` and `drop`."""
    if len(datasets) == 1 and not rename and not drop:
        return datasets[0]
    kind = _one_kind(datasets)
    known = {name for dataset in datasets for name in dataset.classes.values()}
    changes = changes_asked(known, rename, drop)
    note_changes(datasets, changes, notes)
    ids = new_ids(datasets, changes, IGNORED_PIXEL if kind == "pixels" else None)
    if len(datasets) > 1:
        _note_classes(datasets, changes, ids, notes)
    parts = [reclassed(dataset, changes, ids) for dataset in datasets]
    task = _task(parts, kind)
    if kind == "classes" and not task["train_data"]["is_multilabel"]:
        if len(ids) < 2:
            raise DataError("One class would be left, but a classifier needs two or more.")
        parts = [dataclasses.replace(p, items=[i for i in p.items if i.is_labelled]) for p in parts]
    if len(parts) == 1:
        return dataclasses.replace(parts[0], task=task)
    parts = _told_apart(parts, notes)
    items = [item for part in parts for item in part.items]
    origin = " and ".join(part.origin for part in parts)
    return Dataset(items, parts[0].classes, task, origin, parts)


def source_name(origin: str, others: Sequence[str]) -> str:
    """The shortest end of its path that tells it from the `others`, among which it may be."""
    parts, rest = Path(origin).parts, [Path(other).parts for other in others if other != origin]
    length = next(n for n in itertools.count(1) if all(o[-n:] != parts[-n:] for o in rest))
    return "/".join(parts[-length:]).lstrip("/")


def _one_kind(datasets: Sequence[Dataset]) -> str | None:
    first, kind = datasets[0], label_kind(datasets[0])
    for other in datasets[1:]:
        if not (own := label_kind(other)) or not kind:
            where = first.origin if own else other.origin
            raise DataError(f"{where}: only labelled images can be joined. Convert it alone.")
        if own != kind:
            raise DataError(
                f"{other.origin}: holds {kinds.MEANINGS[own]}, but {first.origin} holds "
                f"{kinds.MEANINGS[kind]}. Name a kind that both have with --task."
            )
        if other.task.get("skeleton") != first.task.get("skeleton"):
            raise DataError(
                f"{other.origin}: has another skeleton than {first.origin}. Give both the same "
                "keypoints, in the same order."
            )
    return kind


def _note_classes(
    datasets: Sequence[Dataset],
    changes: Mapping[str, str | None],
    ids: Mapping[str, int],
    notes: Notes,
) -> None:
    note_spellings(sorted(ids), notes)
    origins = [dataset.origin for dataset in datasets]
    for dataset in datasets:
        own = {changes.get(name, name) for name in dataset.classes.values()}
        for name in (name for name in ids if name not in own):
            lacking = source_name(dataset.origin, origins)
            notes.count(f"Classes that {lacking} lacks, so its images count as showing none", name)


def _task(parts: Sequence[Dataset], kind: str | None) -> Mapping[str, Any]:
    if kind == "classes":
        return class_task(any(part.task["train_data"]["is_multilabel"] for part in parts))
    if kind != "pixels":
        return parts[0].task
    if max(parts[0].classes) >= IGNORED_PIXEL or len(parts[0].classes) < 2:
        raise DataError(
            f"Pixels can have 2 to {MAX_CLASSES} classes. Change --rename and --drop to fit."
        )
    first = parts[0].items[0]
    if isinstance(first, MaskFileItem) and set(parts[0].classes) <= set(first.coding.ids.values()):
        return pixel_task(first.coding.settings())
    return pixel_task()


def _told_apart(parts: Sequence[Dataset], notes: Notes) -> list[Dataset]:
    """An image keeps its name and its id, unless an earlier source has taken them."""
    origins, result = [part.origin for part in parts], []
    names: set[str] = set()
    ids: set[str] = set()
    own_ids = {i.source_id for part in parts for i in part.items if isinstance(i, BoxItem)}
    unused = (id for id in map(str, itertools.count(1)) if id not in own_ids)
    for part in parts:
        images = [item for item in part.items if isinstance(item, BoxItem)]
        folder, items = source_name(part.origin, origins), []
        for item in images:
            name = f"{folder}/{item.name}" if item.name in names else item.name
            if name != item.name:
                notes.count("Images named after their source, as another has their name", name)
            id = next(unused) if item.source_id in ids else item.source_id
            items.append(dataclasses.replace(item, name=name, source_id=id))
        names.update(item.name for item in items)
        ids.update(item.source_id for item in items)
        result.append(dataclasses.replace(part, items=items))
    return result
