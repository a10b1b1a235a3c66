"""Completes a skeleton from the names of its parts, where a source says no more."""

import dataclasses
import itertools
import re
from pathlib import Path

from coldframe.configs.skeleton import DEFAULT_SIGMA, Skeleton, coco_person
from coldframe.datasets.notes import Notes, some_of
from coldframe.errors import DataError

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Alone, or with front, hind or back, as in LF and HR.
_SIDE = re.compile(r"left.*|right.*|[lr][fhb]?|[fhb][lr]", re.IGNORECASE)


def completed(skeleton: Skeleton, where: Path | str, notes: Notes) -> Skeleton:
    """Checked, and with the pairs and sigmas that it lacks, each of which is noted."""
    for key, problem in skeleton.problems():
        raise DataError(f"{where}: the skeleton's {key} {problem}")
    person = coco_person()
    known = dict(zip(person.names, person.sigmas, strict=True))
    sigmas = skeleton.sigmas
    if not sigmas and set(skeleton.names) == set(known):
        sigmas = [known[name] for name in skeleton.names]
    elif not sigmas:
        sigmas = skeleton.tolerances
        notes.add(f"The source gives no sigmas, so AP allows every part {DEFAULT_SIGMA}.")
    pairs = skeleton.flip_pairs or _pairs_by_name(skeleton.names, notes)
    return dataclasses.replace(skeleton, flip_pairs=pairs, sigmas=sigmas)


def check_alike(first: Skeleton, skeletons: list[Skeleton], path: Path, notes: Notes) -> None:
    """Categories that have the same parts are joined to the first. Others are refused."""
    for other in skeletons:
        if other.names != first.names:
            raise DataError(
                f'{path}: "{other.category_name}" has the keypoints {some_of(other.names)}, but '
                f'"{first.category_name}" has {some_of(first.names)}. A model has one skeleton: '
                "list the same keypoints in the same order, or convert each category alone."
            )
        if other.category_name != first.category_name:
            kind = f'Categories joined to "{first.category_name}", whose keypoints they share'
            notes.count(kind, other.category_name)


def _pairs_by_name(names: list[str], notes: Notes) -> list[list[str]]:
    """All or none: mirroring with one pair unknown would teach that part on the wrong side."""
    pairs = [[a, b] for a, b in itertools.permutations(names, 2) if b.lower() in _rights_of(a)]
    paired = [name for pair in pairs for name in pair]
    unsure = [name for name in names if paired.count(name) > 1]
    unsure += [n for n in names if n not in paired and any(map(_SIDE.fullmatch, _WORDS.findall(n)))]
    if pairs and not unsure:
        shown = some_of([" and ".join(pair) for pair in pairs])
        notes.add(f"Mirroring will exchange these parts, going by their names: {shown}.")
        return pairs
    reason = f"no sure partner for {some_of(unsure)}" if unsure else "no left and right"
    notes.add(
        f"Nothing will be mirrored, since the names show {reason}. If a mirror image is a fair "
        "example, set task.skeleton.flip_pairs."
    )
    return []


def _rights_of(name: str) -> set[str]:
    """The name in lower case with one "left" turned to "right", or one "l" to "r"."""
    name = name.lower()
    return {
        name[: found.start()] + right + name[found.end() :]
        for left, right in (("left", "right"), ("l", "r"))
        for found in re.finditer(left, name)
    }
