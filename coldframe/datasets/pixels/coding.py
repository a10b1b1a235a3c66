"""Works out from the masks themselves which values are classes, and which are ignored."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coldframe.datasets.notes import some_of
from coldframe.datasets.pixels.legends import Legend, Value, colour_text, read_legend
from coldframe.datasets.pixels.mask_files import GREY, MAX_CLASSES, MaskFile, counted, read_mask
from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.progress import progress
from coldframe.records.keys import IGNORED_PIXEL

NEAR = 20
"""Indices lie this close together. Grey levels that were chosen to be seen lie further apart."""
RARE = 0.01
"""Black that covers less of a colour dataset is no background: nobody painted it."""
_NO_CLASS = re.compile(r"_*(un(labell?ed|annotated|defined)|void|ignored?)_*", re.IGNORECASE)


class Coding(NamedTuple):
    """How the values of a source's masks stand for classes."""

    by_colour: bool
    ids: dict[int, int]
    """The stored id of each value: IGNORED_PIXEL for one that is ignored."""
    names: dict[int, str]
    """By id."""
    colours: dict[int, int]
    """Of each value, if the masks have a palette."""
    held: Mapping[Path, Sequence[int]]
    """The values in each mask."""

    def names_in(self, mask: Path) -> list[str]:
        ids = (self.ids[value] for value in self.held.get(mask, ()))
        return [self.names[id] for id in ids if id != IGNORED_PIXEL]

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> "Coding":
        """The pixels of a class that is dropped are ignored."""
        ends = {id: changes.get(name, name) for id, name in self.names.items()}
        new = {id: ids[name] for id, name in ends.items() if name is not None}
        by_value = {value: new.get(id, IGNORED_PIXEL) for value, id in self.ids.items()}
        # Of merged values, the last is the one that predictions are painted with.
        values = sorted(by_value, key=lambda value: by_value[value] == self.ids[value])
        names = {id: name for name, id in ids.items()}
        return self._replace(ids={value: by_value[value] for value in values}, names=names)

    def stored(self, mask: MaskFile) -> np.ndarray:
        values = sorted(self.ids)
        ids = np.array([self.ids[value] for value in values], np.uint8)
        found = np.searchsorted(values, mask.colours() if self.by_colour else mask.values)
        return np.asarray(ids[found.clip(max=len(ids) - 1)])

    def settings(self) -> dict[str, Any]:
        """`task.source_masks`, with which predictions are written as the source's masks are."""
        values = {id: value for value, id in self.ids.items()}
        listed = [values.get(id, id) for id in range(max(self.names) + 1)]
        colours = listed if self.by_colour else [self.colours.get(value, 0) for value in listed]
        mode = "colour" if self.by_colour else "palette" if self.colours else "grey"
        return {
            "mode": mode,
            "values": [] if self.by_colour else listed,
            "colours": [] if mode == "grey" else list(map(colour_text, colours)),
        }


class _Seen(NamedTuple):
    path: Path
    counts: dict[int, int]
    colours: dict[int, int]
    """Of each of those values."""
    is_colour: bool
    has_palette: bool


def find_coding(source: Source, paths: Sequence[Path]) -> Coding:
    """Reads every mask, and says in the notes what it found."""
    seen = _survey(source, paths)
    palette = {pair for one in seen if one.has_palette for pair in one.colours.items()}
    # An encoder may give each file a palette of its own, and then indices mean nothing.
    is_shared = len(palette) == len(dict(palette))
    by_colour = any(one.is_colour for one in seen) or not is_shared
    counts: Counter[int] = Counter()
    for one in seen:
        for value, count in one.counts.items():
            counts[one.colours[value] if by_colour else value] += count
    colours = {} if by_colour else dict(palette)
    if len(counts) > MAX_CLASSES + 1:
        raise DataError(
            f"{source.path}: its masks hold {len(counts):,} different values, but at most "
            f"{MAX_CLASSES} can be classes. If each marks one object, export them as COCO. If they "
            "were JPEGs or were smoothed, export them again as PNG."
        )
    shown = {value: colour_text(value) if by_colour else value for value in sorted(counts)}
    names = _named(source, read_legend(source), shown, colours)
    ignored = _ignored(source, counts, shown, names, bool(palette))
    kept = [value for value in shown if value not in ignored]
    if not 2 <= len(kept) <= MAX_CLASSES:
        raise DataError(
            f"{source.path}: its masks hold the values {some_of(list(shown.values()))}, of which "
            f"{len(kept)} would be classes. There must be 2 to {MAX_CLASSES}: see --ignore."
        )
    keeps_values = not by_colour and kept[-1] < IGNORED_PIXEL
    ids = {value: value if keeps_values else id for id, value in enumerate(kept)}
    _tell(source, counts, shown, names, ignored)
    labels = {id: names.get(value, str(shown[value])) for value, id in ids.items()}
    repeated = {name for name, uses in Counter(labels.values()).items() if uses > 1}
    labels |= {ids[v]: f"{names[v]} ({shown[v]})" for v in kept if labels[ids[v]] in repeated}
    held = {one.path: list(one.colours.values() if by_colour else one.colours) for one in seen}
    return Coding(by_colour, ids | dict.fromkeys(ignored, IGNORED_PIXEL), labels, colours, held)


def _survey(source: Source, paths: Sequence[Path]) -> list[_Seen]:
    def look(path: Path) -> _Seen | None:
        try:
            mask = read_mask(path)
        except DataError:
            if source.skip_bad_images:  # It is counted when it is written.
                return None
            raise
        counts = counted(mask, path)
        colours = mask._replace(values=np.array(list(counts))).colours().tolist()
        named = dict(zip(counts, colours, strict=True))
        return _Seen(path, counts, named, mask.is_colour, mask.palette is not None)

    pool, seen = ThreadPoolExecutor(4), []
    with progress("reading masks", len(paths)) as update:
        try:
            for done, one in enumerate(pool.map(look, paths), 1):
                seen += [one] if one else []
                update(done)
        finally:
            pool.shutdown(cancel_futures=True)
    return seen


def _named(
    source: Source, legend: Legend | None, shown: dict[int, Value], colours: dict[int, int]
) -> dict[int, str]:
    """A name goes only to the very value that the file gives it."""
    if legend is None:
        return {}
    file, listed = source.relative(legend.path), legend.names
    keys = {
        value: next(
            (k for k in (own, colour_text(colours.get(value, value * GREY))) if k in listed), None
        )
        for value, own in shown.items()
    }
    if _are_levels(shown) and None in keys.values() and list(listed) == list(range(len(shown))):
        source.notes.add(f"{file} has a name for each grey level, taken from dark to light.")
        return dict(zip(shown, listed.values(), strict=True))
    names = {value: listed[key] for value, key in keys.items() if key is not None}
    if unused := [f"{key} ({name})" for key, name in listed.items() if key not in keys.values()]:
        nameless = [own for value, own in shown.items() if value not in names]
        fix = f" It lacks {some_of(nameless)}: write those there to name them." * bool(nameless)
        source.notes.add(f"{file} lists values that no mask has: {some_of(unused)}.{fix}")
    return names


def _ignored(
    source: Source,
    counts: Counter[int],
    shown: dict[int, Value],
    names: dict[int, str],
    has_palette: bool,
) -> dict[int, str]:
    """Each with the reason."""
    if source.ignore is not None:
        wanted = [text.strip() for text in source.ignore if text.strip().lower() != "none"]
        spelt = {str(own).lower(): value for value, own in shown.items()}
        spelt |= {name.lower(): value for value, name in names.items()}
        for text in (text for text in wanted if text.lower() not in spelt):
            values = ", ".join(map(str, shown.values()))
            raise DataError(f'--ignore has "{text}", which is in no mask. They hold {values}.')
        return {spelt[text.lower()]: "as --ignore asks" for text in wanted}
    ignored = {v: "by its name" for v, name in names.items() if _NO_CLASS.fullmatch(name)}
    others = [value for value in shown if value != IGNORED_PIXEL]
    are_indices = len(others) > 1 and (has_palette or _least_gap(others) <= NEAR)
    if shown.get(0) == "#000000":
        if counts[0] < RARE * counts.total() and 0 not in names and len(shown) > 2:
            ignored[0] = "as black that is so rare was left unpainted"
    elif are_indices and shown.get(IGNORED_PIXEL) == IGNORED_PIXEL and IGNORED_PIXEL not in names:
        ignored[IGNORED_PIXEL] = "as is usual beside class indices"
    return ignored


def _are_levels(shown: dict[int, Value]) -> bool:
    return all(isinstance(own, int) for own in shown.values())


def _least_gap(values: Iterable[int]) -> int:
    return min(b - a for a, b in itertools.pairwise(values))


def _tell(
    source: Source,
    counts: Counter[int],
    shown: dict[int, Value],
    names: dict[int, str],
    ignored: dict[int, str],
) -> None:
    def described(value: int) -> str:
        name = f' "{names[value]}"' if value in names else ""
        return f"{shown[value]}{name} ({counts[value] / counts.total():.1%} of pixels)"

    kept = ", ".join(described(value) for value in shown if value not in ignored)
    file = "class_dict.csv, with name,r,g,b"
    if _are_levels(shown):
        file = "classes.txt, with a name for each value, lowest first"
    hint = f" To name them, add {file}."
    source.notes.add(f"The classes found in the masks: {kept}.{'' if names else hint}")
    left = "; ".join(f"{described(value)}, {why}" for value, why in ignored.items())
    said = f"Ignored: {left}." if ignored else "No value is ignored."
    is_white = not ignored and shown.get(IGNORED_PIXEL) == IGNORED_PIXEL
    said += " Here 255 is taken for a class." * is_white
    source.notes.add(said + " `convert --ignore` chooses otherwise." * (source.ignore is None))
