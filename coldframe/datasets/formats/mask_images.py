"""A mask file for each image, with a class for each pixel: `images/` and `masks/`, or VOC's."""

from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.located import located_images
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing.sidecars import with_splits
from coldframe.datasets.pixels.coding import find_coding
from coldframe.datasets.pixels.pairs import paired
from coldframe.datasets.pixels.records import MaskFileItem, pixel_task
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError


def find(source: Source) -> list[Path]:
    """Also masks that match no image by name, so that `read` can say so."""
    if source.is_file:
        return []
    pairs = paired(source, is_strict=False)
    are_strays = pairs.lone_images and all(
        path.suffix.lower() == ".png" and path.parent.name.lower() == "masks"
        for path in pairs.lone_masks
    )
    # The classes "mask" and "no_mask" may both hold a 1.jpg.
    are_photos = all(path.suffix.lower() != ".png" for path in pairs.masks.values()) and any(
        path.parent.name.lower() not in ("masks", "labels", "annotations", "segmentationclass")
        and path.suffix.lower() in (".jpg", ".jpeg")
        for path in pairs.masks.values()
    )
    return [] if are_photos else list(pairs.masks.values()) or pairs.lone_masks * bool(are_strays)


def read(source: Source, paths: list[Path]) -> Dataset:
    pairs = paired(source)
    if not pairs.masks:
        masks, others = (some_of([p.name for p in own]) for own in (paths, pairs.lone_images))
        raise DataError(
            f"{source.path}: the names of the masks ({masks}) do not match those of the images "
            f"({others}). Name each mask as its image."
        )
    for path in pairs.lone_masks:
        source.note("Masks left out for having no image", path)
    used = {path.parent for path in pairs.masks}
    for path in (path for path in pairs.lone_images if path.parent not in used):
        source.note("Images left out for having no mask", path)
    images = [LabelledImage([path.name], mask, path=path) for path, mask in pairs.masks.items()]
    images = with_splits(source, images, lists_in="Segmentation")
    for image in images:
        image.split = image.split or split_named(source.relative(image.file.parent))
    coding = find_coding(source, list(pairs.masks.values()))
    items = [MaskFileItem(*one, {}, source, coding) for one in located_images(source, images)]
    return Dataset(items, coding.names, pixel_task(coding.settings()))


register_dataset_format("mask_images", find, read, priority=-85, task="pixels")
