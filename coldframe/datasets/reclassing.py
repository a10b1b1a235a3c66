"""Renames, merges and drops the classes of a dataset that has been read."""

import dataclasses
import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from coldframe.datasets.dataset import Dataset, HasClasses, class_names
from coldframe.datasets.notes import Notes, some_of
from coldframe.errors import DataError, did_you_mean, plural

Changes = Mapping[str, str | None]
"""The new name of each class that changes, or None for one that is dropped."""


def changes_asked(
    known: Collection[str], rename: Mapping[str, str] | Sequence[str], drop: Sequence[str]
) -> Changes:
    """All apply at once, to the names that the sources have, so two classes can swap."""
    if (rename or drop) and not known:
        raise DataError("These labels have no classes, so --rename and --drop do not apply.")
    spelt = {_composed(name): name for name in known} | {name: name for name in known}
    pairs = rename.items() if isinstance(rename, Mapping) else (_pair(r, spelt) for r in rename)
    changes: dict[str, str | None] = {}
    for old, new in [*pairs, *((name, None) for name in drop)]:
        flag = "--drop" if new is None else "--rename"
        if (name := spelt.get(old, spelt.get(_composed(old)))) is None:
            hint = did_you_mean(old, known) or f" The classes are {some_of(sorted(known))}."
            raise DataError(f'{flag} names "{old}", which is no class of these labels.{hint}')
        if new is not None and not (new := spelt.get(_composed(new), new.strip())):
            raise DataError(f'--rename gives "{old}" no new name. To remove it, use --drop.')
        if changes.setdefault(name, new) != new:
            raise DataError(f'--rename and --drop give "{old}" two different ends. Keep one.')
    if known and not {changes.get(name, name) for name in known} - {None}:
        raise DataError("--drop names every class. Keep one or more.")
    return changes


def new_ids(
    datasets: Sequence[Dataset], changes: Changes, limit: int | None = None
) -> dict[str, int]:
    """The first source's classes keep their ids. Those that others add follow them.

    Where that would reach `limit`, they fill the gaps.
    """
    ids: dict[str, int] = {}
    first = sorted(datasets[0].classes.items(), key=lambda pair: (pair[1] in changes, pair[0]))
    for id, name in first:
        if (new := changes.get(name, name)) is not None:
            ids.setdefault(new, id)
    for dataset in datasets[1:]:
        for _, name in sorted(dataset.classes.items()):
            if (new := changes.get(name, name)) is not None and new not in ids:
                taken = set(ids.values())
                after = max(taken, default=0) + 1
                start = after if limit is None or after < limit else 0
                ids[new] = next(id for id in itertools.count(start) if id not in taken)
    return ids


def reclassed(dataset: Dataset, changes: Changes, ids: Mapping[str, int]) -> Dataset:
    classes = {id: name for name, id in ids.items()}
    if classes == dataset.classes and not changes:
        return dataset
    items = []
    for item in dataset.items:
        if not isinstance(item, HasClasses):
            raise DataError(f"{dataset.origin}: is in a format whose classes cannot be changed.")
        items.append(item.reclassed(changes, ids))
    return dataclasses.replace(dataset, items=items, classes=classes)


def note_changes(datasets: Sequence[Dataset], changes: Changes, notes: Notes) -> None:
    named = [class_names(item) for dataset in datasets for item in dataset.items]
    labels = Counter(name for names in named for name in names)
    images = Counter(name for names in named for name in set(names))
    known = {name for dataset in datasets for name in dataset.classes.values()}
    ends = Counter(changes.get(name, name) for name in known)
    for old, new in changes.items():
        done = f'Dropped "{old}"' if new is None else f'Renamed "{old}" to "{new}"'
        done = f'Merged "{old}" into "{new}"' if new and ends[new] > 1 else done
        notes.add(f"{done}: {plural(labels[old], 'label')} in {plural(images[old], 'image')}.")


def _pair(text: str, spelt: Collection[str]) -> tuple[str, str]:
    """Either name may hold "=" too."""
    pairs = [(text[:cut], text[cut + 1 :]) for cut, letter in enumerate(text) if letter == "="]
    if not pairs:
        raise DataError(f'--rename is "{text}". Write OLD=NEW, once for each class.')
    return next((pair for pair in pairs[::-1] if _composed(pair[0]) in spelt), pairs[0])


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())
