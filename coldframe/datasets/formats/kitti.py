"""KITTI's object labels: one text file for each image, of which the 2D boxes are read."""

import itertools
import re
from collections import defaultdict
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.sidecars import with_splits
from coldframe.datasets.parsing.yolo_layout import NAMES_FILES
from coldframe.datasets.parsing.yolo_rows import MAX_LABEL_BYTES
from coldframe.datasets.splits import split_called
from coldframe.errors import DataError

_ROW = re.compile(
    r'^[ \t]*+"?\d*+[^\W\d][^:\n]{0,80}?([ \t]++[-+]?[\d.][\d.,eE+-]*+){14,15}\s*?$', re.M
)
_FILES_SAMPLED = 50
_VALUES = 14
"""After the class: truncation, occlusion, alpha, the box, and seven of the 3D box."""
_CORNERS = ("left", "top", "right", "bottom")


def find(source: Source) -> list[Path]:
    """Every text file in a folder of labels, since an empty one is a negative."""
    by_folder = defaultdict(list)
    for path in source.files(".txt"):
        is_other = path.name.lower() in (*NAMES_FILES, "readme.txt") or split_called(path.stem)
        if not is_other or _has_rows(source, path):
            by_folder[path.parent].append(path)
    found, blank = [], []
    for folder, paths in by_folder.items():
        sample = list(itertools.islice((p for p in paths if p.stat().st_size), _FILES_SAMPLED))
        if any(_has_rows(source, path) for path in sample):
            found += paths
        elif not sample and folder.name.lower().startswith("label"):
            blank += paths
    return sorted(found + blank) if found else []


def _has_rows(source: Source, path: Path) -> bool:
    return bool(_ROW.search(source.head(path, 1024).replace("\r", "\n")))


def read(source: Source, paths: list[Path]) -> Dataset:
    folders = {folder: _image_folder(source, folder) for folder in {p.parent for p in paths}}
    images = []
    for path in paths:
        # KITTI's separate downloads repeat these two folders.
        name = "/".join((*path.parts[-3:-2], _for_images(path.parent.name), path.stem))
        folder = folders[path.parent]
        boxes = _boxes(source, path)
        images.append(LabelledImage([path.stem if folder else name], path, boxes, folder=folder))
    images = with_splits(source, images, lists_above=2)
    # KITTI's test.txt lists the images in testing/, which have the names of those in training/.
    learnt = {image.file for image in images if image.split != "test"}
    return box_dataset(source, [i for i in images if i.split != "test" or i.file not in learnt])


def _for_images(folder: str) -> str:
    """image_2 for label_2, and images for labels."""
    return re.sub(r"(?i)^label", "image", folder)


def _image_folder(source: Source, labels: Path) -> Path | None:
    """image_3 and testing/image_2 hold other pictures under the same names."""
    beside = labels.parent / _for_images(labels.name)
    return beside if beside != labels and beside.is_dir() and not source.images else None


def _is_word(cells: list[str]) -> bool:
    """Whether the first of these goes on with the class, as the 1 of "Zone 1" does.

    Taken for the truncation, it would shift the box. But that is at most 1, the occlusion after
    it is whole, and a 3D box that is not known has no height without a width.
    """
    if values.optional_number(cells[0]) is None:
        return not re.fullmatch(r"[-+\d.,]+", cells[0])
    if len(cells) <= _VALUES or not cells[0].isdecimal():
        return False
    height, width = (values.optional_number(cell) or 0 for cell in cells[7:9])
    return int(cells[0]) > 1 or "." in cells[1] or width <= 0 < height


def _boxes(source: Source, path: Path) -> list[Box]:
    boxes = []
    for line, row in enumerate(source.read_text(path, MAX_LABEL_BYTES).split("\n"), 1):
        cells = row.split()
        if not cells or cells[0].startswith("#"):
            continue
        where, words = f"{path}:{line}", 1
        while words < len(cells) and _is_word(cells[words:]):
            words += 1
        name = values.text(" ".join(cells[:words]).strip('"'), where, "the class")
        numbers = cells[words:]
        if len(numbers) not in (_VALUES, _VALUES + 1):
            raise DataError(
                f"{where}: has {len(numbers)} values after the class, and KITTI has {_VALUES}. "
                "Write truncation, occlusion, alpha, left, top, right, bottom and seven more."
            )
        if name.casefold() == "dontcare":
            source.note("DontCare regions left out", path, f":{line}")
            continue
        corners = [values.number(v, where, c) for v, c in zip(numbers[3:7], _CORNERS, strict=True)]
        score = values.optional_number(numbers[-1]) if len(numbers) > _VALUES else None
        boxes.append(Box(name, corners, f":{line}", score=score))
    return boxes


register_dataset_format("kitti", find, read, priority=-80)
