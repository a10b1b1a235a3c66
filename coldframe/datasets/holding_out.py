"""Chooses the validation part of a source that names none."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from coldframe.datasets.dataset import DatasetItem, class_names
from coldframe.datasets.notes import Notes
from coldframe.datasets.related import families

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Known:
    """What is known of items beside their labels."""

    earlier: Mapping[str, str] = field(default_factory=dict)
    """By group: its split in an earlier conversion."""
    thumbnails: Mapping[str, bytes] = field(default_factory=dict)
    """By group."""
    barren: Collection[int] = ()
    """The `id` of each item that gives no object, and so is not held out."""


@dataclass
class _Unit:
    """Groups that go to one side together."""

    groups: set[str] = field(default_factory=set)
    size: int = 0
    classes: set[str] = field(default_factory=set)
    is_held: bool = False
    is_fixed: bool = False


def rank(seed: str, name: str) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode(errors="replace")).digest()


def held_out(items: Sequence[DatasetItem], known: Known, notes: Notes) -> set[str]:
    """The groups to validate on."""
    items = [item for item in items if id(item) not in known.barren]
    groups = {item.group for item in items}
    if not groups:
        return set()
    family = families(list(groups), known.thumbnails, notes)
    for group in sorted(group for group in groups if family[group] != group):
        kind = "Copies, near-duplicates and frames of one video, split as one with another image"
        notes.count(kind, f"{group} with {family[group]}")
    fresh = _chosen(_units(items, family, {}))
    kept = _chosen(_units(items, family, known.earlier)) if known.earlier else fresh
    if kept == fresh or not set() < kept < groups:
        return fresh
    notes.add("Images that were converted before have kept their splits.")
    return kept


def _units(
    items: Sequence[DatasetItem], family: Mapping[str, str], earlier: Mapping[str, str]
) -> list[_Unit]:
    """In the order of a hash of their names, which adding data does not change."""
    sides = {family[group]: earlier[group] for group in sorted(family) if group in earlier}
    units: dict[tuple[str, str | None], _Unit] = {}
    for item in items:
        side = earlier.get(item.group) or sides.get(family[item.group])
        new = _Unit(is_held=side == "val", is_fixed=side is not None)
        unit = units.setdefault((family[item.group], side), new)
        unit.groups.add(item.group)
        unit.classes.update(class_names(item))
        unit.size += 1
    return [units[key] for key in sorted(units, key=lambda key: rank("split", key[0]))]


def _chosen(units: Sequence[_Unit]) -> set[str]:
    free = [unit for unit in units if not unit.is_fixed]
    wanted = VALIDATION_SHARE * sum(unit.size for unit in units)
    held = sum(unit.size for unit in units if unit.is_held)
    for unit in free[:-1] if len(free) == len(units) else free:
        if not held or unit.size <= 2 * (wanted - held):
            unit.is_held = True
            held += unit.size
    _place_rare_classes(units, free, wanted)
    return {group for unit in units if unit.is_held for group in unit.groups}


def _place_rare_classes(units: Sequence[_Unit], free: Sequence[_Unit], wanted: float) -> None:
    """Every class trains, and is validated too if it is in two units. Then the share is mended."""
    counts = Counter((name, unit.is_held) for unit in units for name in unit.classes)
    sizes: Counter[bool] = Counter()
    for unit in units:
        sizes[unit.is_held] += unit.size

    def is_spare(unit: _Unit) -> bool:
        are_left = all(counts[name, unit.is_held] > 1 for name in unit.classes)
        return are_left and sizes[unit.is_held] > unit.size

    def move(unit: _Unit) -> None:
        for side, sign in ((unit.is_held, -1), (not unit.is_held, 1)):
            counts.update({(name, side): sign for name in unit.classes})
            sizes[side] += sign * unit.size
        unit.is_held = not unit.is_held

    before = [unit.is_held for unit in free]
    names = sorted({name for name, _ in counts})
    names.sort(key=lambda name: counts[name, False] + counts[name, True])
    for side in (False, True):
        for name in (name for name in names if not counts[name, side]):
            able = [u for u in free if name in u.classes and (is_spare(u) or not side)]
            if able:
                move(min(able, key=lambda unit: (not is_spare(unit), unit.size)))
    if before != [unit.is_held for unit in free]:
        for unit in free:
            excess = (sizes[True] - wanted) * (1 if unit.is_held else -1)
            if (unit.size < 2 * excess or not sizes[True]) and is_spare(unit):
                move(unit)
    if not sizes[True]:  # Each unit has a class of its own, and something must validate.
        for unit, was_held in zip(free, before, strict=True):
            unit.is_held = was_held
