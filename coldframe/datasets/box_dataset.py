"""From the labelled images that a box format read to a dataset that can be written."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_records import BoxItem
from coldframe.datasets.class_ids import class_ids
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.image_search import locate
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.renamed import folded
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError

# These undo what a recipe says about its own dataset.
BOX_TASK = {"annotation_file": None, "model": {"num_classes": None}}

_Located = list[tuple[LabelledImage, Path]]


def box_dataset(
    source: Source,
    images: Sequence[LabelledImage],
    categories: Iterable[tuple[int | None, str]] = (),
    *,
    item: Callable[..., BoxItem] = BoxItem,
) -> Dataset:
    """Finds the image files and numbers the classes. `categories` are declared ids and names."""
    if not any(image.boxes for image in images):
        raise DataError(
            f"{source.path}: holds no boxes. Export the labels again, with bounding boxes."
            + "".join(f" {note}" for note in source.notes)
        )
    _check_scores(source, images)
    _note_shapes(source, images)
    locate(source, [image for image in images if image.path is None])
    located = [(image, image.path) for image in images if image.path]
    _check_repeats(source, located)
    _check_borrowing(source, located)
    _note_unlabelled_files(source, located)
    _detect_fractions(source, images)
    ids = class_ids(categories, {b.name for image in images for b in image.boxes}, source.notes)

    root = os.path.commonpath({os.path.dirname(path) for _, path in located})
    names = [str(path)[len(root) :].lstrip(os.sep).replace(os.sep, "/") for _, path in located]
    if not any(image.split for image in images):
        by_folder = {folder: split_named(folder) for folder in set(map(os.path.dirname, names))}
        # A folder named "train" beside "bus" and "car" is no split.
        if all(by_folder.values()):
            for (image, _), name in zip(located, names, strict=True):
                image.split = by_folder[os.path.dirname(name)]
    items = [
        # Model Garden's evaluation needs source ids that are numbers.
        item(image, path, name, image.source_id or str(number), ids, source)
        for number, ((image, path), name) in enumerate(zip(located, names, strict=True), 1)
    ]
    return Dataset(items, {id: name for name, id in ids.items()}, BOX_TASK)


def _check_scores(source: Source, images: Sequence[LabelledImage]) -> None:
    """Results have a score on every box. Labels have none, a constant, or a few from a model."""
    by_file = defaultdict(list)
    for image in images:
        by_file[image.file].append(image)
    for group in (images, *(group for group in by_file.values() if len(group) > 1)):
        if all(box.score is not None for image in group for box in image.boxes):
            for file, box in _scored(group):
                raise DataError(
                    f"{file}{box.place}: has the confidence {box.score:g}, and every box has one, "
                    f"so it {RESULTS} To train on results all the same, remove the confidences."
                )
    for file, box in _scored(images):
        source.note("Boxes with a model's confidence, read as labels", file, box.place)


def _scored(images: Sequence[LabelledImage]) -> Iterator[tuple[Path, Box]]:
    """Those with a fraction or a percentage. A small whole number is a flag, or a grade."""
    scored = ((image.file, box, box.score or 0) for image in images for box in image.boxes)
    return ((file, box) for file, box, score in scored if score % 1 or 10 < score < 100)


def _note_shapes(source: Source, images: Sequence[LabelledImage]) -> None:
    for image in images:
        for box in image.boxes:
            if box.is_enclosing:
                kind = "Polygons, masks and rotated shapes read as their enclosing box"
                source.note(kind, image.file, box.place)


def _check_repeats(source: Source, located: _Located) -> None:
    """Two entries for one file often mean that one of them was matched with the wrong image."""
    seen: dict[tuple[str | None, Path], LabelledImage] = {}
    in_file: dict[tuple[Path, Path], LabelledImage] = {}
    for image, path in located:
        first = in_file.setdefault((image.file, path), image)
        if folded(first.names[0]) != folded(image.names[0]):
            raise DataError(
                f'{image.file}: "{first.names[0]}" and "{image.names[0]}" both lead to {path}. '
                "Restore the missing image, or spell its name one way."
            )
        first = seen.setdefault((image.split, path), image)
        if first is image:
            continue
        if first.file != image.file:
            raise DataError(
                f"{image.file}: labels {path}, and so does {first.file}. Convert one set of "
                "annotations at a time, or remove the copy."
            )
        source.notes.count("Images listed twice, and written twice", image.names[0])


def _check_borrowing(source: Source, located: _Located) -> None:
    """When valid/1.jpg is missing, a search finds train/1.jpg, which is another picture."""
    owners = {
        path: image.file
        for image, path in located
        if image.split and str(path).startswith(os.path.dirname(image.file) + os.sep)
    }
    folders = ((os.path.dirname(path), os.path.dirname(image.file)) for image, path in located)
    homes = {folder for folder, own in folders if folder == own}
    for image, path in located:
        if str(path).startswith(os.path.dirname(image.file) + os.sep):
            continue
        if (owner := owners.get(path, image.file)) != image.file:
            raise DataError(
                f'{image.file}: "{image.names[0]}" leads only to {path}, which belongs to {owner}. '
                "Restore the missing image, or remove it from the annotations."
            )
        if os.path.dirname(path) in homes:
            kind = "Images found only beside other annotations, where they may be other pictures"
            source.notes.count(kind, f"{source.relative(image.file)} = {source.relative(path)}")


def _note_unlabelled_files(source: Source, located: _Located) -> None:
    used = {str(path) for _, path in located}
    for folder in sorted(set(map(os.path.dirname, used))):
        for name in sorted(os.listdir(folder)):
            is_image = name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")
            if is_image and os.path.join(folder, name) not in used:
                source.notes.count("Images left out because no annotation lists them", name)


def _detect_fractions(source: Source, images: Sequence[LabelledImage]) -> None:
    in_pixels = [image for image in images if image.boxes and not image.in_fractions]
    values = (value for image in in_pixels for box in image.boxes for value in box.corners)
    if in_pixels and all(abs(value) < 1.5 for value in values):
        source.notes.add("Every coordinate is about 1 or less, so they were read as fractions.")
        for image in in_pixels:
            image.in_fractions = True
            image.boxes = [box._replace(area=None) for box in image.boxes]
