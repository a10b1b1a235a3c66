"""From the objects that a keypoint format read to records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import Dataset, Encoded, Notes, Source
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.box_records import BoxItem, box_features, labelled_size, one_image
from coldframe.datasets.images import StoredImage, upright_point
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.tfrecord import example, floats, ints, strings
from coldframe.errors import DataError
from coldframe.records import keys
from coldframe.records.documents import shown

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)
"""The corners of an object without a box. Its image must be marked `in_fractions`."""
MAX_OVERSHOOT = 0.5
# In pixels: a side below this is flat. A box with no side at all gets a share of the image.
_FLAT, _POINT_SHARE = 0.5, 0.1


def keypoint_dataset(
    source: Source, images: Sequence[LabelledImage], skeleton: Skeleton
) -> Dataset:
    """Finds the image files. Every Box has keypoints, and is named `skeleton.category_name`."""
    if not any(_has_points(box) for image in images for box in image.boxes):
        where = images[0].file if images else source.path
        raise DataError(f"{where}: holds no labelled keypoint. Export the labels again.")
    if any(box.corners is WHOLE_FRAME for image in images for box in image.boxes):
        source.notes.add("Objects without a box are looked for in the whole frame.")
    category = skeleton.category_id, skeleton.category_name
    found = box_dataset(source, images, [category], item=partial(KeypointItem, skeleton=skeleton))
    return Dataset(found.items, task={"skeleton": skeleton.as_dict()})


def checked_visibility(flag: object, where: str) -> int:
    if flag not in (0, 1, 2):
        is_confidence = isinstance(flag, float) and 0 < flag < 1
        raise DataError(
            f"{where}: a visibility is {shown(flag)}"
            + (f", a confidence, so it {RESULTS}" if is_confidence else ".")
            + " Write 0 for unlabelled, 1 for occluded and 2 for visible."
        )
    return (0, 1, 2).index(flag)


@dataclass(frozen=True, slots=True)
class KeypointItem(BoxItem):
    skeleton: Skeleton

    @property
    def is_labelled(self) -> bool:
        return any(map(_has_points, self.labels.boxes))

    def encode(self, notes: Notes) -> Encoded:
        if (loaded := self.load(notes)) is None:
            return Encoded([], {"images": 0, "objects": 0, "keypoints": 0})
        image, boxes = loaded
        for box in boxes:
            self._check_points(box, image, notes)
        encoded = keypoint_record(image, self.name, self.source_id, boxes, self.skeleton)
        if not encoded.examples:
            notes.count("Images without a labelled keypoint, which give no example", self.name)
        return encoded

    def _mend(self, box: Box, image: StoredImage, turn: int, notes: Notes) -> Box | None:
        """A box drawn around keypoints in one line has no area, but its keypoints are sound."""
        size = labelled_size(image, turn)
        x, y, visibility = box.keypoints.T
        if box.corners is WHOLE_FRAME or not self.labels.in_fractions:
            x, y = x / size[0], y / size[1]
        points = np.column_stack([*upright_point(x, y, turn), visibility])
        points[visibility == 0] = 0
        box = box._replace(keypoints=points)

        unit = np.array(size if self.labels.in_fractions else (1, 1))
        first, second = np.reshape(box.corners, (2, 2))
        sides = np.abs(second - first) * unit
        if sides.min() < _FLAT and _has_points(box):
            side = sides.max() if sides.max() >= _FLAT else _POINT_SHARE * min(size)
            centre_and_size = np.concatenate([(first + second) / 2, side / unit]).tolist()
            box = box._replace(corners=around(*centre_and_size), area=None)
            kind = "Boxes of no width or height, widened to keep their keypoints"
            notes.count(kind, self._where(box))
            notes = Notes()  # Clipping what was just widened is no fault of the labels.
        return BoxItem._mend(self, box, image, turn, notes)

    def _check_points(self, box: Box, image: StoredImage, notes: Notes) -> None:
        overshoot = np.abs(box.keypoints[:, :2] - 0.5).max(axis=1) - 0.5
        for index in np.flatnonzero(overshoot > 0):
            name = self.skeleton.names[index]
            if overshoot[index] > MAX_OVERSHOOT:
                raise DataError(
                    f"{self.labels.file}{box.place}: {name} lies far outside {self.name}, which is "
                    f"{image.width}x{image.height}. Use the image at the size that was labelled."
                )
            notes.count("Keypoints outside their image, kept", f"{self._where(box)} {name}")
        if box.is_crowd or not _has_points(box):
            kind = "Crowds and objects without keypoints, kept only for scoring"
            notes.count(kind, self._where(box))


def keypoint_record(
    image: StoredImage, name: str, source_id: str, boxes: Sequence[Box], skeleton: Skeleton
) -> Encoded:
    """Boxes and their keypoints are in fractions of the image."""
    x, y, visibility = np.reshape([box.keypoints for box in boxes], (-1, 3)).T
    ids = {skeleton.category_name: skeleton.category_id}
    features = box_features(image, name, source_id, boxes, ids) | {
        keys.IMAGE_ID: strings([source_id]),
        keys.BOX_COUNT: ints([len(boxes)]),
        keys.PART_X: floats(x),
        keys.PART_Y: floats(y),
        keys.PART_VISIBILITY: ints(visibility),
        keys.PART_NAMES: strings(skeleton.names),
    }
    used = [box.keypoints for box in boxes if _has_points(box) and not box.is_crowd]
    labelled = sum(int(np.count_nonzero(points[:, 2])) for points in used)
    counts = {"objects": len(used), "keypoints": labelled}
    return one_image(example(features), counts, name, image, len(used))


def _has_points(box: Box) -> bool:
    return bool(box.keypoints[:, 2].any())
