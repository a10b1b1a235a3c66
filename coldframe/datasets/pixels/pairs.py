"""Pairs images with their masks, by paths that differ only in the words for the two."""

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
    images: _ByKey = defaultdict(list)
    masks: _ByKey = defaultdict(list)
    for path, parts in listed:
        folders, stem = [*map(folded, parts)], folded(path.stem)
        if not any(map(_NOT_CLASSES.fullmatch, folders)):
            is_named = re.search(_ENDING.format(_MASK), stem)
            is_mask = is_named or any(map(_is_mask_folder, folders[-2:]))
            (masks if is_mask else images)[_key(folders, stem)].append(path)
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


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _key(folders: list[str], stem: str) -> tuple[str, ...]:
    words = f"{_MASK}|{_IMAGE}"
    bare = (re.sub(_FOLDER.format(words), "", folder).strip("_- ") for folder in folders)
    stem = re.sub(rf"^(?:{words})[\W_]", "", re.sub(_ENDING.format(words), "", stem))
    return *filter(None, bare), stem
