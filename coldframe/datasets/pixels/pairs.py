"""Pairs images with their masks, by paths that differ only in the words for the two."""

import itertools
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.notes import some_of
from coldframe.datasets.renamed import folded
from coldframe.datasets.source import Source
from coldframe.errors import DataError

_MASK = (
    "masks?|labels?|annotations?|ann|annot|gt|gtfine|ground_?truths?|segs?|segmentations?|"
    "segmentationclass|segmentationclasspng|targets?"
)
_IMAGE = "images?|imgs?|jpegimages|photos|pictures|inputs?|rgb|leftimg8bit|sat"
_FOLDER = r"(?:^|[\W_])(?:{})(?:_dir)?(?=$|[\W_])"
_ENDING = r"[\W_](?:{})$"
_NOT_CLASSES = re.compile("segmentationobject.*|.*visuali[sz]ation")
_ByKey = dict[tuple[str, ...], list[Path]]


class Pairs(NamedTuple):
    masks: dict[Path, Path]
    """By image."""
    lone_images: list[Path]
    lone_masks: list[Path]


class _File(NamedTuple):
    path: Path
    folders: tuple[str, ...]
    stem: str

    def is_mask(self, skipped: int = 0) -> bool:
        """By its name and its two nearest folders, without the `skipped` outer ones."""
        is_named = bool(re.search(_ENDING.format(_MASK), self.stem))
        return is_named or any(map(_is_mask_folder, self.folders[skipped:][-2:]))


def _is_mask_folder(name: str) -> bool:
    return bool(re.search(_FOLDER.format(_MASK), folded(name)))


def paired(source: Source, *, is_strict: bool = True) -> Pairs:
    """`a/images/1.jpg` goes with `a/masks/1.png`, `a/images/1_mask.png` and the like.

    Strictly, it refuses an image that several masks fit.
    """
    start = len(source.folder.parts)
    listed = [(path, path.parts[start:-1]) for path in source.files(*IMAGE_SUFFIXES)]
    if source.images:  # Then the source may be the folder of the masks itself.
        own = [path for path in source.files_under(source.images) if _is_image(path)]
        listed = [(p, (*parts, "masks")) for p, parts in listed if source.images not in p.parents]
        listed += [(path, path.parts[len(source.images.parts) : -1]) for path in own]
    images, masks = _images_and_masks(listed)
    shared = [key for key in images if key in masks]
    for key in shared if is_strict else ():
        for kind, paths in {"mask": masks[key], "image": images[key]}.items():
            if len(paths) > 1:
                raise DataError(
                    f"{some_of(paths)}: could each be the {kind} of one pair. Keep one, or give "
                    "the folder of the masks as the source, and that of the images as --images."
                )
    lone = (
        [path for key in own if key not in other for path in own[key]]
        for own, other in ((images, masks), (masks, images))
    )
    return Pairs({images[key][0]: masks[key][0] for key in shared}, *lone)


def _images_and_masks(listed: list[tuple[Path, tuple[str, ...]]]) -> tuple[_ByKey, _ByKey]:
    groups = defaultdict(list)
    for path, parts in listed:
        file = _File(path, tuple(map(folded, parts)), folded(path.stem))
        if not any(map(_NOT_CLASSES.fullmatch, file.folders)):
            groups[_key(file.folders, file.stem)].append(file)
    wrappers = set(map(_wrapper, groups.values()))
    images: _ByKey = defaultdict(list)
    masks: _ByKey = defaultdict(list)
    for key, group in groups.items():
        for file in group:
            depths = (n for n in range(len(file.folders) + 1) if file.folders[:n] in wrappers)
            (masks if file.is_mask(max(depths, default=0)) else images)[key].append(file.path)
    return images, masks


def _wrapper(group: list[_File]) -> tuple[str, ...]:
    """A folder such as `Kvasir-SEG` is named like one of masks, but holds both sides of a pair."""
    levels = zip(*(file.folders for file in group), strict=False)
    shared = tuple(names[0] for names in itertools.takewhile(lambda n: len(set(n)) == 1, levels))
    has_both = len({file.is_mask(len(shared)) for file in group}) == 2
    return shared if has_both and all(file.is_mask() for file in group) else ()


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _key(folders: tuple[str, ...], stem: str) -> tuple[str, ...]:
    words = f"{_MASK}|{_IMAGE}"
    bare = (re.sub(_FOLDER.format(words), "", folder).strip("_- ") for folder in folders)
    stem = re.sub(rf"^(?:{words})[\W_]", "", re.sub(_ENDING.format(words), "", stem))
    return *filter(None, bare), stem
