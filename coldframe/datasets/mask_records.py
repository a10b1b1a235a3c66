"""Objects with masks. Their records hold the boxes too, so any detector trains on them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_records import BoxItem, box_features, labelled_size, one_image
from coldframe.datasets.dataset import Encoded
from coldframe.datasets.images import StoredImage, upright_pixels
from coldframe.datasets.notes import Notes
from coldframe.datasets.tfrecord import example, strings
from coldframe.errors import DataError
from coldframe.records import keys, masks

MOSTLY, SOME = 0.9, 0.05
"""A source is one of masks if so many objects have a shape, and so many more than a rectangle."""


def has_shape(box: Box) -> bool:
    return bool(box.mask or any(len(outline) >= 6 for outline in box.polygons))


def are_masks(images: Iterable[LabelledImage]) -> bool:
    """Tools also write polygons that only repeat a box, turned or not."""
    boxes = [box for image in images for box in image.boxes]
    drawn = sum(bool(box.mask) or not all(map(_is_rectangle, box.polygons)) for box in boxes)
    return sum(map(has_shape, boxes)) >= MOSTLY * len(boxes) and drawn >= SOME * len(boxes)


def _is_rectangle(outline: Sequence[float]) -> bool:
    """Or a parallelogram, which a turned one is in fractions of an oblong image."""
    if len(outline) > 10:
        return False
    points = list(dict.fromkeys(map(complex, outline[0::2], outline[1::2])))
    if len(points) != 4:
        return len(points) < 3
    a, b, c, d = points
    return abs(a + c - b - d) <= 0.02 * min(abs(a - c), abs(b - d))


class MaskItem(BoxItem):
    def encode(self, notes: Notes) -> Encoded:
        if (loaded := self.load_masks(notes)) is None:
            return Encoded([], {"images": 0, "objects": 0, "masks": 0})
        image, boxes, found = loaded
        if not self.labels.boxes:
            notes.count("Images without objects, kept as negatives", self.name)
        return mask_record(image, self.name, self.source_id, boxes, found, self.class_ids)

    def load_masks(
        self, notes: Notes
    ) -> tuple[StoredImage, list[Box], list[masks.Rle | None]] | None:
        """As `load`, with each box's mask on the upright image."""
        if (loaded := self.load_with_sources(notes)) is None:
            return None
        image, turn, pairs = loaded
        found = [self._mask(written, image, turn, notes) for written, _ in pairs]
        return image, [box for _, box in pairs], found

    def _mask(self, box: Box, image: StoredImage, turn: int, notes: Notes) -> masks.Rle | None:
        if not has_shape(box):
            notes.count("Objects that have only a box, and so teach no mask", self._where(box))
            return None
        width, height = labelled_size(image, turn)
        unit = (width, height) if self.labels.in_fractions else (1, 1)
        outlines = [(np.reshape(o, (-1, 2)) * unit).ravel().tolist() for o in box.polygons]
        try:
            mask = (box.mask or (lambda size: masks.of_outlines(outlines, size)))((height, width))
        except ValueError as error:
            if self.source.task:
                raise DataError(
                    f"{self.labels.file}{box.place}: has a mask that cannot be read: {error}. "
                    "Export it again, or read only the boxes with --task=boxes."
                ) from error
            notes.count("Unreadable masks left out, their boxes kept", self._where(box))
            return None
        if not masks.area_of(mask):
            notes.count("Masks that cover the centre of no pixel", self._where(box))
        return mask if turn == 1 else masks.of_pixels(upright_pixels(masks.pixels_of(mask), turn))


def mask_record(
    image: StoredImage,
    name: str,
    source_id: str,
    boxes: Sequence[Box],
    found: Sequence[masks.Rle | None],
    class_ids: Mapping[str, int],
) -> Encoded:
    """An object's area is the source's, or else its mask's."""
    areas = [masks.area_of(mask) if mask else None for mask in found]
    boxes = [box._replace(area=box.area or area) for box, area in zip(boxes, areas, strict=True)]
    features = box_features(image, name, source_id, boxes, class_ids)
    features[keys.MASK_RLE] = strings(mask["counts"] if mask else "" for mask in found)
    counts = {"objects": len(boxes), "masks": sum(map(bool, found))}
    return one_image(example(features), counts, name, image)
