"""One labelled image as a record, with its boxes placed on the upright image and mended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from coldframe.datasets.annotations import Box, LabelledImage, enclosing
from coldframe.datasets.dataset import Encoded
from coldframe.datasets.images import StoredImage, stored_image, upright_point
from coldframe.datasets.notes import Notes
from coldframe.datasets.source import Source
from coldframe.datasets.tfrecord import Feature, example, floats, ints, strings
from coldframe.errors import DataError
from coldframe.records import keys

# Rounding in a file of fractions moves an edge by less than this many pixels.
_ROUNDING = 0.01
_MAX_FRACTION = 2.0
OWN_CLASSES = {"annotation_file": None, "model": {"num_classes": None}}
"""Settings for data.yaml that undo what a recipe says about its own dataset."""


@dataclass(frozen=True, slots=True)
class BoxItem:
    labels: LabelledImage
    path: Path
    name: str
    source_id: str
    class_ids: Mapping[str, int]
    source: Source

    @property
    def split(self) -> str | None:
        return self.labels.split

    @property
    def group(self) -> str:
        return self.name

    @property
    def is_labelled(self) -> bool:
        return bool(self.labels.boxes)

    @property
    def size(self) -> int:
        return (self.labels.file if self.labels.embedded else self.path).stat().st_size

    @property
    def class_names(self) -> Sequence[str]:
        return [box.name for box in self.labels.boxes]

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> Self:
        named = ((box, changes.get(box.name, box.name)) for box in self.labels.boxes)
        boxes = [box._replace(name=name) for box, name in named if name is not None]
        return replace(self, labels=replace(self.labels, boxes=boxes), class_ids=ids)

    def encode(self, notes: Notes) -> Encoded:
        if (loaded := self.load(notes)) is None:
            return Encoded([], {"images": 0, "objects": 0})
        image, boxes = loaded
        if not self.labels.boxes:
            notes.count("Images without objects, kept as negatives", self.name)
        record = example(box_features(image, self.name, self.source_id, boxes, self.class_ids))
        return one_image(record, {"objects": len(boxes)}, self.name, image)

    def load(self, notes: Notes) -> tuple[StoredImage, list[Box]] | None:
        """The upright image and its boxes in fractions, or None for a bad image that is skipped."""
        loaded = self.load_with_sources(notes)
        return loaded and (loaded[0], [box for _, box in loaded[2]])

    def load_with_sources(
        self, notes: Notes
    ) -> tuple[StoredImage, int, list[tuple[Box, Box]]] | None:
        """The image, the turn that its labels needed, and each box as written and as mended."""
        if (image := self.load_image(notes)) is None:
            return None
        turn = self.pending_turn(image, self.labels.size, notes)
        if (declared := self.labels.size) and declared != labelled_size(image, turn):
            notes.count(
                "Images whose declared size is wrong, so that their real size was used",
                f"{self.name} is {image.width}x{image.height} and not {declared[0]}x{declared[1]}",
            )
        pairs = ((box, self._mend(box, image, turn, notes)) for box in self.labels.boxes)
        return image, turn, [(written, box) for written, box in pairs if box]

    def load_image(self, notes: Notes) -> StoredImage | None:
        try:
            image = self._image()
        except DataError as error:
            if not self.source.skip_bad_images:
                raise DataError(f"{error} Or leave it out with --skip_bad_images.") from error
            notes.count("Unreadable images left out, with their labels", self.name)
            return None
        if image.is_reencoded and image.orientation == 1:
            notes.count("Images stored anew as 8-bit RGB", self.name)
        if image.is_stretched:
            notes.count("16-bit images stretched to keep their contrast", self.name)
        return image

    def _image(self) -> StoredImage:
        if self.labels.embedded is None:
            return stored_image(self.path)
        name = f"{self.labels.file}, the embedded {self.path.name}"
        return stored_image(name, self.labels.embedded())

    def pending_turn(
        self, image: StoredImage, declared: tuple[int, int] | None, notes: Notes
    ) -> int:
        """The EXIF turn that the labels still need: 1 if they were drawn on the upright image.

        Some tools show the unturned pixels. Only the size that they declare gives them away.
        """
        upright = image.width, image.height
        can_tell = image.orientation >= 5 and image.width != image.height
        turned = "Images turned upright by their EXIF tag"
        if can_tell and declared == upright[::-1]:
            notes.count(f"{turned}, and their labels with them", self.name)
            return image.orientation
        if can_tell and declared == upright:
            notes.count(f"{turned}, as they were labelled", self.name)
        elif image.orientation != 1:
            doubt = "where no declared size tells how the labels were drawn"
            notes.count(f"{turned}, {doubt}, so they are taken as upright", self.name)
        return 1

    def _where(self, box: Box) -> str:
        return self.source.relative(self.labels.file) + box.place

    def _mend(self, box: Box, image: StoredImage, turn: int, notes: Notes) -> Box | None:
        """The box in fractions of the upright image, or None if nothing of it is in the image."""

        def note(kind: str) -> None:
            notes.count(kind, self._where(box))

        width, height = labelled_size(image, turn)
        x0, y0, x1, y1 = box.corners
        if not self.labels.in_fractions:
            x0, y0, x1, y1 = x0 / width, y0 / height, x1 / width, y1 / height
        elif (largest := max(map(abs, box.corners))) > _MAX_FRACTION:
            raise DataError(
                f"{self.labels.file}{box.place}: a box reaches {largest:g}, but this format holds "
                "fractions from 0 to 1. Divide pixels by the image's width and height."
            )
        is_inverted = x0 > x1 or y0 > y1
        whole = enclosing([*upright_point(x0, y0, turn), *upright_point(x1, y1, turn)])
        inside = [min(max(value, 0.0), 1.0) for value in whole]
        if _shortest_side(inside, image) < _ROUNDING:
            is_empty = _shortest_side(whole, image) < _ROUNDING
            note(f"Boxes dropped for {'having no area' if is_empty else 'being off the image'}")
            return None
        if is_inverted:
            note("Boxes whose minimum and maximum were swapped")
        if _area(inside) < _area(whole) / 2:
            note("Boxes clipped by more than half, as if the image was resized after labelling")
        elif max(-min(whole), max(whole) - 1) * max(width, height) > _ROUNDING:
            note("Boxes clipped to the image")
        unit = (1, 1) if self.labels.in_fractions else (width, height)
        polygons = [_upright(np.reshape(points, (-1, 2)) / unit, turn) for points in box.polygons]
        return box._replace(corners=inside, polygons=polygons)


def one_image(
    record: bytes,
    counts: Mapping[str, int],
    name: str,
    image: StoredImage,
    examples: int | None = None,
) -> Encoded:
    thumbnails = {name: image.thumbnail} if image.thumbnail else {}
    return Encoded([record], {"images": 1, **counts}, {name: image.digest}, examples, thumbnails)


def labelled_size(image: StoredImage, turn: int) -> tuple[int, int]:
    """The width and height of the picture that labels which still need `turn` were drawn on."""
    return (image.height, image.width) if turn >= 5 else (image.width, image.height)


def _upright(points: Any, turn: int) -> list[float]:
    """From [N, 2] fractions. Unlike its box, an outline is not clipped."""
    return np.column_stack(upright_point(points[:, 0], points[:, 1], turn)).ravel().tolist()


def image_features(image: StoredImage, name: str, source_id: str) -> dict[str, Feature]:
    return {
        keys.ENCODED: strings([image.encoded]),
        keys.FORMAT: strings([image.format]),
        keys.FILE_NAME: strings([name]),
        keys.SOURCE_ID: strings([source_id]),
        keys.HEIGHT: ints([image.height]),
        keys.WIDTH: ints([image.width]),
    }


def box_features(
    image: StoredImage,
    name: str,
    source_id: str,
    boxes: Sequence[Box],
    class_ids: Mapping[str, int],
) -> dict[str, Feature]:
    """The features of a detection record. Corners are fractions of the image's size."""
    pixels = image.width * image.height
    return image_features(image, name, source_id) | {
        keys.XMIN: floats(box.corners[0] for box in boxes),
        keys.YMIN: floats(box.corners[1] for box in boxes),
        keys.XMAX: floats(box.corners[2] for box in boxes),
        keys.YMAX: floats(box.corners[3] for box in boxes),
        keys.CLASS_ID: ints(class_ids[box.name] for box in boxes),
        keys.CLASS_NAME: strings(box.name for box in boxes),
        keys.AREA: floats(box.area or _area(box.corners) * pixels for box in boxes),
        keys.IS_CROWD: ints(box.is_crowd for box in boxes),
        keys.DIFFICULT: ints(box.difficult for box in boxes),
    }


def _area(corners: Sequence[float]) -> float:
    return (corners[2] - corners[0]) * (corners[3] - corners[1])


def _shortest_side(corners: Sequence[float], image: StoredImage) -> float:
    return min((corners[2] - corners[0]) * image.width, (corners[3] - corners[1]) * image.height)
