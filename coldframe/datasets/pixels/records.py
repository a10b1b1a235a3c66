"""An image and its label image as a record, from a mask file or from objects' shapes."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from coldframe.datasets.box_records import OWN_CLASSES, BoxItem, image_features, one_image
from coldframe.datasets.dataset import Dataset, Encoded
from coldframe.datasets.images import StoredImage, upright_pixels
from coldframe.datasets.located import Located
from coldframe.datasets.mask_records import MaskItem
from coldframe.datasets.notes import Notes
from coldframe.datasets.pixels.coding import Coding
from coldframe.datasets.pixels.mask_files import MAX_CLASSES, read_mask
from coldframe.datasets.source import Source
from coldframe.datasets.tfrecord import example, ints, strings
from coldframe.errors import DataError
from coldframe.records import keys, masks

BACKGROUND = "background"
_NOTHING = Encoded([], {"images": 0, "labelled pixels": 0})


def pixel_task(source_masks: Mapping[str, Any] | None = None) -> dict[str, Any]:
    own = {"mode": "grey", "values": [], "colours": []}
    return OWN_CLASSES | {"source_masks": dict(source_masks or own)}


def pixel_record(
    image: StoredImage, name: str, source_id: str, ids: np.ndarray, names: Mapping[int, str]
) -> Encoded:
    """`ids` is [h, w] uint8."""
    counts = np.bincount(ids.ravel(), minlength=256)[: keys.IGNORED_PIXEL]
    present = np.flatnonzero(counts).tolist()
    Image.fromarray(ids).save(buffer := io.BytesIO(), "png")
    features = image_features(image, name, source_id) | {
        keys.LABEL_IMAGE: strings([buffer.getvalue()]),
        keys.LABEL_IMAGE_IDS: ints(present),
        keys.LABEL_IMAGE_NAMES: strings(names[id] for id in present),
    }
    return one_image(example(features), {"labelled pixels": int(counts.sum())}, name, image)


@dataclass(frozen=True, slots=True)
class MaskFileItem(BoxItem):
    """Its mask is `labels.file`."""

    coding: Coding

    @property
    def is_labelled(self) -> bool:
        return True

    @property
    def class_names(self) -> Sequence[str]:
        return self.coding.names_in(self.labels.file)

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> Self:
        return replace(self, coding=self.coding.reclassed(changes, ids))

    def encode(self, notes: Notes) -> Encoded:
        if (image := self.load_image(notes)) is None:
            return _NOTHING
        try:
            ids = self._fitted(self.coding.stored(read_mask(self.labels.file)), image, notes)
        except DataError as error:
            if not self.source.skip_bad_images:
                raise DataError(f"{error} Or leave it out with --skip_bad_images.") from error
            notes.count("Images left out, as their masks are unreadable or do not fit", self.name)
            return _NOTHING
        if (ids == keys.IGNORED_PIXEL).all():
            notes.count("Masks whose every pixel is ignored", self.name)
        return pixel_record(image, self.name, self.source_id, ids, self.coding.names)

    def _fitted(self, ids: np.ndarray, image: StoredImage, notes: Notes) -> np.ndarray:
        height, width = ids.shape
        if (turn := self.pending_turn(image, (width, height), notes)) != 1:
            return upright_pixels(ids, turn)
        if (width, height) == (image.width, image.height):
            return ids
        if abs(width * image.height - height * image.width) > max(image.width, image.height):
            raise DataError(
                f"{self.labels.file}: is {width}x{height}, but its image {self.path} is "
                f"{image.width}x{image.height}. Give each image its own mask, of its size."
            )
        notes.count("Masks scaled to the size of their image", self.name)
        size = image.width, image.height
        return np.asarray(Image.fromarray(ids).resize(size, Image.Resampling.NEAREST))


def painted_dataset(source: Source, located: Sequence[Located], ids: Mapping[str, int]) -> Dataset:
    """From objects with shapes, whose classes have these `ids`. Background is 0."""
    names = [name for name in sorted(ids, key=ids.__getitem__) if name.lower() != BACKGROUND]
    if len(names) >= MAX_CLASSES:
        raise DataError(
            f"{source.path}: has {len(names):,} classes. Pixels can have {MAX_CLASSES - 1} besides "
            "the background."
        )
    own = {name: id for id, name in enumerate([BACKGROUND, *names])}
    spellings = {name: BACKGROUND for name in ids if name not in own}
    source.notes.add(
        f'Pixels in no shape are of the class "{BACKGROUND}". Where shapes overlap, the smaller '
        "shows. Pixels in the box of an object without a shape are ignored."
    )
    items = [PaintedItem(*one, own, source).reclassed(spellings, own) for one in located]
    return Dataset(items, dict(enumerate([BACKGROUND, *names])), pixel_task())


@dataclass(frozen=True, slots=True)
class PaintedItem(MaskItem):
    background: str | None = BACKGROUND

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> Self:
        background = self.background and changes.get(self.background, self.background)
        return replace(MaskItem.reclassed(self, changes, ids), background=background)

    def encode(self, notes: Notes) -> Encoded:
        if (loaded := self.load_masks(notes)) is None:
            return _NOTHING
        image, boxes, found = loaded
        rest = self.class_ids[self.background] if self.background else keys.IGNORED_PIXEL
        ids = np.full((image.height, image.width), rest, np.uint8)
        size = image.width, image.height
        layers = [
            (masks.area_of(mask) if mask else ids.size + 1, mask, box)
            for box, mask in zip(boxes, found, strict=True)
        ]
        for _, mask, box in sorted(layers, key=lambda layer: -layer[0]):
            if mask:
                ids[masks.pixels_of(mask)] = self.class_ids[box.name]
            else:
                left, top, right, bottom = np.round(np.multiply(box.corners, size * 2)).astype(int)
                ids[top:bottom, left:right] = keys.IGNORED_PIXEL
        names = {id: name for name, id in self.class_ids.items()}
        return pixel_record(image, self.name, self.source_id, ids, names)
