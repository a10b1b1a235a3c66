"""Splits a dataset and writes its shards, a second time if the first shows the split to be poor."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from coldframe.datasets.dataset import Dataset, DatasetItem
from coldframe.datasets.earlier import earlier_splits
from coldframe.datasets.holding_out import Known, rank
from coldframe.datasets.joining import source_name
from coldframe.datasets.likeness import alike
from coldframe.datasets.notes import Notes
from coldframe.datasets.related import original_of
from coldframe.datasets.shards import Totals, write_shards
from coldframe.datasets.splits import SPLITS, arrange

_Splits = dict[str, list[DatasetItem]]


def write_splits(
    dataset: Dataset, folder: Path, said: Notes, hold_out: bool, earlier: Sequence[Path]
) -> tuple[dict[str, Totals], Notes]:
    """Only encoding shows what images look like, and which give nothing. Few sources need it.

    Images keep the splits that they have in the `earlier` converted folders.
    """
    parts = dataset.parts or [dataset]
    is_made = hold_out and any(all(item.split != "val" for item in p.items) for p in parts)
    before = earlier_splits(earlier, {item.group for item in dataset.items}) if is_made else {}
    splits, notes = _arranged(parts, said, hold_out, Known(before))
    totals = write_shards(splits, folder, notes)
    if is_made:
        sides = [side for side in ("train", "val") if side in splits]
        is_spoilt = any(len(totals[side].barren) == len(splits[side]) for side in sides)
        barren = {item for total in totals.values() for item in total.barren if is_spoilt}
        thumbnails = {name: t for total in totals.values() for name, t in total.thumbnails.items()}
        remade, again = _arranged(parts, said, hold_out, Known(before, thumbnails, barren))
        if [*map(id, remade["train"])] != [*map(id, splits["train"])]:
            for shard in folder.iterdir():
                shard.unlink()
            totals, notes = write_shards(remade, folder, again), again
    _note_leaks(totals, notes)
    return totals, notes


def _arranged(
    parts: Sequence[Dataset], said: Notes, hold_out: bool, known: Known
) -> tuple[_Splits, Notes]:
    """Each source is split by itself, so adding one leaves the others as they were."""
    notes = copy.deepcopy(said)
    if len(parts) == 1:
        return arrange(parts[0].items, notes, hold_out=hold_out, known=known), notes
    named = [{item.split for item in part.items} for part in parts]
    # Files such as train.json and val.json are the splits of one dataset.
    are_splits = any(own <= {"val", "test"} for own in named) and any(
        own & {"train", None} for own in named
    )
    splits: _Splits = {name: [] for name in SPLITS}
    for part, own in zip(parts, named, strict=True):
        own_notes = Notes()
        if are_splits and (own <= {"val", "test"} or (own == {"train"} and {"val"} in named)):
            found = {name: [item for item in part.items if item.split == name] for name in SPLITS}
        else:
            found = arrange(part.items, own_notes, hold_out=len(part.items) > 1, known=known)
        notes.update(own_notes, f"{source_name(part.origin, [p.origin for p in parts])}: ")
        for name, items in found.items():
            splits[name] += items
    if not splits["val"]:
        notes.add("There is too little data to split, so validation will score the training data.")
    splits["train"].sort(key=lambda item: rank("order", item.group))
    return {name: items for name, items in splits.items() if items}, notes


def _note_leaks(totals: Mapping[str, Totals], notes: Notes) -> None:
    """Images that are like one in an earlier split. Identical files have a note of their own."""
    images = [(split, name) for split in totals for name in totals[split].thumbnails]
    splits = np.array([split for split, _ in images])
    first: dict[str, int] = {}
    like = {}
    for row, (split, name) in enumerate(images):
        original = original_of(file := name.rpartition("/")[2])
        if original != file and splits[other := first.setdefault(original, row)] != split:
            like[row] = other
    for row, others in alike([totals[split].thumbnails[name] for split, name in images]):
        for other in others[splits[others] != splits[row]][:1].tolist():
            like[row] = other
    for row, other in sorted(like.items()):
        (split, name), (other_split, other_name) = images[row], images[other]
        if name not in totals[split].copies:
            kind = f"Images in {split} that are near-duplicates of one in {other_split}"
            notes.count(f"{kind}, which flatters scores", f"{name} is like {other_name}")
