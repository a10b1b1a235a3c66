"""Which images belong together, so that validating on one after training on another flatters."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from coldframe.datasets.likeness import alike
from coldframe.datasets.notes import Notes

MOST = 0.5
"""A family with more than this share of the images leaves no split worth having."""
STRETCHES = 10

_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]{16,}\.\w+", re.IGNORECASE)
_FRAME = re.compile(
    r"(.*[._-](?:mp4|mov|avi|mkv|webm|m4v)|(?:.*[^a-z])?frames?)(?:[\W_]+t=|[\W_]*)\d",
    re.IGNORECASE,
)


def original_of(name: str) -> str:
    """The same for all of Roboflow's augmented copies of one picture."""
    return match[1] if (match := _COPY.fullmatch(name)) else name


def families(names: Sequence[str], thumbnails: Mapping[str, bytes], notes: Notes) -> dict[str, str]:
    """Gives each of these distinct names the first name of its family."""
    names = sorted(names)
    first: dict[str, int] = {}
    keys = _by_name(names, notes)
    labels = np.array([first.setdefault(keys[name], row) for row, name in enumerate(names)])
    joined = labels.copy()
    rows = np.array([row for row, name in enumerate(names) if name in thumbnails], int)
    for one, others in alike([thumbnails[names[row]] for row in rows]):
        found = np.unique(joined[rows[[one, *others]]])
        joined[np.isin(joined, found)] = found[0]
    # Where most pictures are alike, as from a fixed camera, that is how the data looks.
    is_usual = np.bincount(joined)[joined] > MOST * len(names)
    labels = np.where(is_usual, labels, joined)
    return {name: names[label] for name, label in zip(names, labels.tolist(), strict=True)}


def _by_name(names: Sequence[str], notes: Notes) -> dict[str, str]:
    originals = {name: original_of(name) for name in names}
    videos = defaultdict(list)
    for original in sorted(set(originals.values()), key=_in_natural_order):
        if match := _FRAME.match(original):
            videos[match[1]].append(original)
    copies, keys = Counter(originals.values()), {}
    for video, frames in videos.items():
        is_most = sum(copies[frame] for frame in frames) > MOST * len(names)
        if is_most and len(frames) > STRETCHES:
            notes.add("Most images are frames of one video, so it is split by stretches of time.")
        for index, frame in enumerate(frames):
            keys[frame] = f"{video}\0{index * STRETCHES // len(frames) if is_most else 0}"
    return {name: keys.get(original, original) for name, original in originals.items()}


def _in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
