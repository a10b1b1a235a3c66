"""Gives each class of a dataset one id. Classes are joined by name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from coldframe.datasets.notes import Notes
from coldframe.records.label_entries import MAX_ID


def class_ids(
    declared: Iterable[tuple[int | None, str]], used: Iterable[str], notes: Notes
) -> dict[str, int]:
    """The source's own ids if they agree. Otherwise names are sorted and numbered from 1."""
    pairs = set(declared)
    names = sorted({name for _, name in pairs}.union(used))
    ids = {name: id for id, name in pairs if id is not None and 0 <= id <= MAX_ID}
    note_spellings(names, notes)
    if len(pairs) == len(names) == len(set(ids.values())):
        return ids
    if any(id is not None for id, _ in pairs):
        notes.add(
            "The source's class ids disagree or cannot be stored, so classes were joined by name "
            "and numbered from 1."
        )
    return {name: id for id, name in enumerate(names, 1)}


def note_spellings(names: Iterable[str], notes: Notes) -> None:
    spellings = defaultdict(list)
    for name in names:
        letters = filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())
        spellings["".join(letters) or name].append(f'"{name}"')
    for alike in spellings.values():
        if len(alike) > 1:
            notes.count("Classes kept apart, though spelt almost alike", " and ".join(alike))
