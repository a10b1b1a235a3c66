"""Which items train, validate and test."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from coldframe.datasets.dataset import DatasetItem
from coldframe.datasets.holding_out import Known, held_out, rank
from coldframe.datasets.notes import Notes
from coldframe.errors import DataError

SPLITS = ("train", "val", "test")
SPLIT_KEYS = ("split", "subset", "set")
"""What a column or an attribute that states the split is called."""

_SPELLINGS = {
    "train": "train training trainval trn",
    "val": "val valid validation validate validating minival eval evaluation",
    "test": "test testing tst",
}
_WORDS = {
    word + ending: split
    for split, words in _SPELLINGS.items()
    for word in words.split()
    for ending in ("", "set", "data")
}


def split_named(path: str | PurePath) -> str | None:
    """Of a path within a dataset, where "dev/labels.json" and "dev.json" are splits too."""
    whole = (split_called(PurePath(part).stem) for part in PurePath(path).parts[-2:])
    return split_worded(path) or next(filter(None, whole), None)


def split_worded(path: str | PurePath) -> str | None:
    """The split that a name such as "instances_val2017" stands for. A path's last such part.

    For paths outside a dataset, where "dev" is the folder of someone's projects.
    """
    for part in reversed(PurePath(path).parts):
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)
        if named := [_WORDS[word.lower()] for word in words if word.lower() in _WORDS]:
            return "train" if named[-2:] == ["train", "val"] else named[-1]
    return None


def split_called(name: str) -> str | None:
    """The split whose whole name this is, in any spelling: "Valid", but not "cat_valid"."""
    word = re.sub(r"[\W_]", "", name.lower())
    return "val" if word in ("dev", "devset", "development") else _WORDS.get(word)


def split_lists(names: Collection[str]) -> list[tuple[str, str]]:
    """Those of these keys or file stems that list a split, each after its split.

    The usual spellings win: beside train and val, trainval and minival only repeat their images.
    """
    chosen = []
    for split in SPLITS:
        named = [name for name in sorted(names) if split_called(name) == split]
        usual = [name for name in named if name.lower() in (*SPLITS, "valid", "validation")]
        chosen += [(split, name) for name in usual or named]
    return chosen


def split_stated(value: object) -> str | None:
    """The split in a cell or an attribute that is there to name one."""
    return split_called(value) or split_named(value) if isinstance(value, str) else None


def split_among(attributes: Mapping[str, object]) -> str | None:
    """The split that one of an image's attributes states."""
    stated = (split_stated(v) for k, v in attributes.items() if k.strip().lower() in SPLIT_KEYS)
    return next(filter(None, stated), None)


def no_such_split(source: str, split: str, splits: Sequence[str]) -> DataError:
    return DataError(
        f"{source}: has no {split} split, but {' and '.join(splits)}. Choose with --split, or "
        "give --data the folder or annotation file of one split."
    )


def scored_whole(source: str) -> str:
    return f"{source} is not split, so all of it is scored, even what the run trained on."


def arrange(
    items: Sequence[DatasetItem],
    notes: Notes,
    *,
    hold_out: bool = True,
    known: Known | None = None,
) -> dict[str, list[DatasetItem]]:
    """The source's own splits, completed so that there is "train" and, if possible, "val".

    Without `hold_out`, a source of one split stays whole, under the name "train".
    """
    splits = {name: [item for item in items if item.split == name] for name in SPLITS}
    placed = {item.group for item in items if item.split}
    loose = [item for item in items if not item.split and item.group not in placed]
    for item in items:
        if not item.split and (splits["train"] or item.group in placed):
            notes.count("Left out for being in none of the source's splits", item.group)
    if loose and not splits["train"]:
        splits["train"] = loose
        if placed:
            notes.add("The source names no train split, so all that is in no other split trains.")
    elif not splits["train"]:
        name = "val" if splits["val"] else "test"
        splits["train"], splits[name] = splits[name], []
        if hold_out:
            notes.add(f"The source has no train split, so its {name} split is used to train.")

    if not splits["val"] and any(item.is_labelled for item in splits["test"]):
        splits["val"], splits["test"] = splits["test"], []
        notes.add("The source has no validation split, so its test split is written as val.")
    elif not splits["val"] and hold_out:
        held = held_out(splits["train"], known or Known(), notes)
        splits["val"] = [item for item in splits["train"] if item.group in held]
        splits["train"] = [item for item in splits["train"] if item.group not in held]
        notes.add(
            "The source has no validation split, so a seeded 80/20 split was made."
            if splits["val"]
            else "There is too little data to split, so validation will score the training data."
        )
    elif splits["val"] and not any(item.is_labelled for item in splits["val"]):
        notes.add("The validation split has no labels, so its scores will mean nothing.")
    # Sources are often sorted by class or by scene, which a shuffle buffer is too small to undo.
    splits["train"].sort(key=lambda item: rank("order", item.group))
    return {name: members for name, members in splits.items() if members}
