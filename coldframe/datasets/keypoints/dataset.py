"""From the objects that a keypoint format read to records."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.box_records import BoxItem, box_features, label_orientation
from coldframe.datasets.dataset import Dataset, Encoded
from coldframe.datasets.images import StoredImage, upright_point
from coldframe.datasets.notes import Notes
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.source import Source
from coldframe.datasets.tfrecord import example, floats, ints, strings
from coldframe.errors import DataError
from coldframe.records import keys
from coldframe.records.documents import shown

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)
"""The corners of an object without a box. Its image must be marked `in_fractions`."""
MAX_OVERSHOOT = 0.5
# In pixels: a side below this is flat. A box with no side at all gets a share of the image.
_FLAT, _POINT_SHARE = 0.5, 0.1

Parts = Mapping[tuple[Path, str], np.ndarray]
"""[P, 3] x, y and visibility, by the annotation file and the place of the object's Box."""


def keypoint_dataset(
    source: Source, images: Sequence[LabelledImage], parts: Parts, skeleton: Skeleton
) -> Dataset:
    """Finds the image files. Every Box must be named `skeleton.category_name`."""
    if not any(points[:, 2].any() for points in parts.values()):
        where = images[0].file if images else source.path
        raise DataError(f"{where}: holds no labelled keypoint. Export the labels again.")
    if any(box.corners is WHOLE_FRAME for image in images for box in image.boxes):
        source.notes.add("Objects without a box are looked for in the whole frame.")
    located = box_dataset(source, images, [(skeleton.category_id, skeleton.category_name)])
    fields = [field.name for field in dataclasses.fields(BoxItem)]
    items = [
        KeypointItem(**{name: getattr(i, name) for name in fields}, parts=parts, skeleton=skeleton)
        for i in located.items
    ]
    return Dataset(items, task=skeleton_task(skeleton))


def checked_visibility(flag: object, where: str) -> int:
    if flag not in (0, 1, 2):
        is_confidence = isinstance(flag, float) and 0 < flag < 1
        raise DataError(
            f"{where}: a visibility is {shown(flag)}"
            + (f", a confidence, so it {RESULTS}" if is_confidence else ".")
            + " Write 0 for unlabelled, 1 for occluded and 2 for visible."
        )
    return (0, 1, 2).index(flag)


def skeleton_task(skeleton: Skeleton) -> dict[str, Any]:
    return {"skeleton": skeleton.as_dict()}


@dataclass(frozen=True, slots=True)
class KeypointItem(BoxItem):
    parts: Parts
    skeleton: Skeleton

    @property
    def is_labelled(self) -> bool:
        return any(self.parts[self.labels.file, box.place][:, 2].any() for box in self.labels.boxes)

    def encode(self, notes: Notes) -> Encoded:
        if (loaded := self.load(notes)) is None:
            return Encoded([], {"images": 0, "objects": 0, "keypoints": 0})
        image, boxes = loaded
        turn = label_orientation(image, self.labels.size, self.name, Notes())
        written = {box.place: box for box in self.labels.boxes}
        parts = [self._placed(written[box.place], image, turn, notes) for box in boxes]
        encoded = keypoint_record(image, self.name, self.source_id, boxes, parts, self.skeleton)
        if not encoded.examples:
            notes.count("Images without a labelled keypoint, which give no example", self.name)
        return encoded

    def _mend(self, box: Box, image: StoredImage, turn: int, notes: Notes) -> Box | None:
        """A box drawn around keypoints in one line has no area, but its keypoints are sound."""
        size = (image.height, image.width) if turn >= 5 else (image.width, image.height)
        unit = np.array(size if self.labels.in_fractions else (1, 1))
        first, second = np.reshape(box.corners, (2, 2))
        sides = np.abs(second - first) * unit
        if sides.min() < _FLAT and self.parts[self.labels.file, box.place][:, 2].any():
            side = sides.max() if sides.max() >= _FLAT else _POINT_SHARE * min(size)
            centre_and_size = np.concatenate([(first + second) / 2, side / unit]).tolist()
            box = box._replace(corners=around(*centre_and_size), area=None)
            where = self.source.relative(self.labels.file) + box.place
            notes.count("Boxes of no width or height, widened to keep their keypoints", where)
            notes = Notes()  # Clipping what was just widened is no fault of the labels.
        return BoxItem._mend(self, box, image, turn, notes)

    def _placed(self, box: Box, image: StoredImage, turn: int, notes: Notes) -> np.ndarray:
        """The object's parts as fractions of the upright image."""
        x, y, visibility = self.parts[self.labels.file, box.place].T
        where = self.source.relative(self.labels.file) + box.place
        if box.corners is WHOLE_FRAME or not self.labels.in_fractions:
            width, height = (
                (image.height, image.width) if turn >= 5 else (image.width, image.height)
            )
            x, y = x / width, y / height
        points = np.array([upright_point(*point, turn) for point in zip(x, y, strict=True)])
        points[visibility == 0] = 0
        overshoot = np.abs(points - 0.5).max(axis=1) - 0.5
        for index in np.flatnonzero(overshoot > 0):
            name = self.skeleton.names[index]
            if overshoot[index] > MAX_OVERSHOOT:
                raise DataError(
                    f"{self.labels.file}{box.place}: {name} lies far outside {self.name}, which is "
                    f"{image.width}x{image.height}. Use the image at the size that was labelled."
                )
            notes.count("Keypoints outside their image, kept", f"{where} {name}")
        if box.is_crowd or not visibility.any():
            notes.count("Crowds and objects without keypoints, kept only for scoring", where)
        return np.column_stack([points, visibility])


def keypoint_record(
    image: StoredImage,
    name: str,
    source_id: str,
    boxes: Sequence[Box],
    parts: Sequence[np.ndarray],
    skeleton: Skeleton,
) -> Encoded:
    """Boxes and each object's [P, 3] x, y and visibility are in fractions of the image."""
    x, y, visibility = np.reshape(parts, (-1, 3)).T
    ids = {skeleton.category_name: skeleton.category_id}
    features = box_features(image, name, source_id, boxes, ids) | {
        keys.IMAGE_ID: strings([source_id]),
        keys.BOX_COUNT: ints([len(boxes)]),
        keys.PART_X: floats(x),
        keys.PART_Y: floats(y),
        keys.PART_VISIBILITY: ints(visibility),
        keys.PART_NAMES: strings(skeleton.names),
    }
    used = [p for box, p in zip(boxes, parts, strict=True) if p[:, 2].any() and not box.is_crowd]
    labelled = sum(int(np.count_nonzero(points[:, 2])) for points in used)
    counts = {"images": 1, "objects": len(used), "keypoints": labelled}
    return Encoded([example(features)], counts, {name: image.digest}, len(used))
