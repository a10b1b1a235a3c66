"""From the labelled images that a box format read to a dataset that can be written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_records import OWN_CLASSES, BoxItem
from coldframe.datasets.class_ids import class_ids
from coldframe.datasets.class_records import class_dataset
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.located import located_images
from coldframe.datasets.mask_records import MaskItem, are_masks, has_shape
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.pixels.records import painted_dataset
from coldframe.datasets.source import Source
from coldframe.errors import DataError


def box_dataset(
    source: Source,
    images: Sequence[LabelledImage],
    categories: Iterable[tuple[int | None, str]] = (),
    *,
    item: Callable[..., BoxItem] | None = None,
) -> Dataset:
    """Finds the image files and numbers the classes. `categories` are declared ids and names.

    Unless an `item` is given, `source.task` or else the shapes decide what the records hold.
    """
    if not any(image.boxes for image in images):
        raise DataError(
            f"{source.path}: holds no boxes. Export the labels again, with bounding boxes."
            + "".join(f" {note}" for note in source.notes)
        )
    _check_scores(source, images)
    task = "boxes" if item else source.task or ("masks" if are_masks(images) else "boxes")
    if task == "classes":
        return class_dataset(source, images, categories)
    _note_shapes(source, images, task)
    located = located_images(source, images)
    _detect_fractions(source, images)
    ids = class_ids(categories, {b.name for image in images for b in image.boxes}, source.notes)
    if task == "pixels":
        return painted_dataset(source, located, ids)
    item = MaskItem if task == "masks" else item or BoxItem
    items = [item(*one, ids, source) for one in located]
    return Dataset(items, {id: name for name, id in ids.items()}, OWN_CLASSES)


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


def _note_shapes(source: Source, images: Sequence[LabelledImage], task: str) -> None:
    shaped = (has_shape(box) for image in images for box in image.boxes)
    if task in ("masks", "pixels") and not any(shaped):
        raise DataError(
            f"{source.path}: has only boxes, and no polygon or mask. Export the labels again with "
            "their shapes, or train a detector."
        )
    kind = "Polygons, masks and rotated shapes read as their enclosing box"
    if task == "masks":
        source.notes.add(
            "Objects keep their masks beside their boxes. `convert --task=boxes` drops them."
        )
    for image in images if task != "pixels" else ():
        for box in image.boxes:
            if box.is_enclosing:
                source.note(kind, image.file, box.place)


def _detect_fractions(source: Source, images: Sequence[LabelledImage]) -> None:
    in_pixels = [image for image in images if image.boxes and not image.in_fractions]
    values = (value for image in in_pixels for box in image.boxes for value in box.corners)
    if in_pixels and all(abs(value) < 1.5 for value in values):
        source.notes.add("Every coordinate is about 1 or less, so they were read as fractions.")
        for image in in_pixels:
            image.in_fractions = True
            image.boxes = [box._replace(area=None) for box in image.boxes]
