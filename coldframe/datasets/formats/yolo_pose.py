"""Ultralytics pose: YOLO rows that go on with keypoints, as `kpt_shape` in data.yaml says."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from coldframe.configs.skeleton import Skeleton, coco_person
from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import Box, around
from coldframe.datasets.formats import yolo
from coldframe.datasets.keypoints.dataset import checked_visibility, keypoint_dataset
from coldframe.datasets.keypoints.skeletons import check_alike, completed
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.parsing.yolo_layout import Layout, is_config, read_layout
from coldframe.datasets.parsing.yolo_rows import Row
from coldframe.errors import DataError
from coldframe.records.label_entries import whole_number

MAX_PARTS = 10_000

_SHAPE = re.compile(r"""(^|[\r{,])[ \t]*["']?kpt_shape["']?[ \t]*:(?![ \t]*(null|~|None))""", re.M)


def find(source: Source) -> list[Path]:
    configs = [path for path in source.files(".yaml", ".yml") if is_config(source, path)]
    return [path for path in configs if _SHAPE.search(source.head(path))]


def read(source: Source, paths: list[Path]) -> Dataset:
    layout = read_layout(source, paths)
    count, stride = _shape(layout)
    source.notes.add("For a detector of these objects, convert again with --format=yolo.")
    labelled = list(yolo.labelled_images(source, layout))
    objects = [(i, r, _points(source, r, count, stride)) for i, rows in labelled for r in rows]
    posed = {row.name for _, row, points in objects if points[:, 2].any()}
    if not posed:
        raise DataError(f"{paths[0]}: no row has a labelled keypoint. Try --format=yolo for boxes.")
    classes = layout.names or {int(name): name for name in posed}
    ids = [id for id in sorted(classes) if classes[id] in posed]
    skeletons = [_skeleton(source, layout, count, id, classes[id]) for id in ids]
    check_alike(skeletons[0], skeletons, paths[0], source.notes)
    for image, row, points in objects:
        if row.name in posed:
            name, corners = skeletons[0].category_name, around(*row.numbers[:4])
            image.boxes.append(Box(name, corners, row.place, keypoints=points))
        else:
            kind = f'Objects left out for being "{row.name}", a class without keypoints'
            source.note(kind, row.file, row.place)
    skeleton = completed(skeletons[0], paths[0], source.notes)
    return keypoint_dataset(source, [image for image, _ in labelled], skeleton)


def _shape(layout: Layout) -> tuple[int, int]:
    match _whole_numbers(layout.settings.get("kpt_shape")):
        case [int(count), int(stride)] if 0 < count <= MAX_PARTS and stride in (2, 3):
            return count, stride
    raise DataError(
        f"{layout.config}: kpt_shape must be the number of keypoints, at most {MAX_PARTS:,}, and "
        "then 2 for x and y, or 3 with a visibility. Write it as in kpt_shape: [17, 3]"
    )


def _whole_numbers(value: object) -> list[int | None]:
    return [whole_number(entry) for entry in value] if isinstance(value, list) else []


def _points(source: Source, row: Row, count: int, stride: int) -> np.ndarray:
    """[count, 3] x, y and visibility. A row of a box alone has no labelled part."""
    written, length = row.numbers[4:], count * stride
    if not written:
        return np.zeros((count, 3))
    if len(written) == length + 1 and written[-1].is_integer():
        source.note("Track ids left out", row.file, row.place)
    elif len(written) != length:
        raise row.refused(
            f"With kpt_shape: [{count}, {stride}], a row has {5 + length}. Mend whichever is wrong."
            + (f" If one is a confidence, the file {RESULTS}" if len(written) > length else "")
        )
    points = np.reshape(written[:length], (count, stride))
    if stride == 3:
        flags = [checked_visibility(flag, f"{row.file}{row.place}") for flag in written[2::3]]
    else:  # Without flags, an unlabelled part is written as 0 0, or as negative.
        flags = [2 * (min(point) >= 0 and max(point) > 0) for point in points.tolist()]
    return np.column_stack([points[:, :2], flags])


def _skeleton(source: Source, layout: Layout, count: int, id: int, name: str) -> Skeleton:
    where, person = str(layout.config), coco_person()
    order = _whole_numbers(layout.settings.get("flip_idx"))
    parts = list(range(count))
    if order and (set(order) != set(parts) or [order[partner or 0] for partner in order] != parts):
        raise DataError(
            f"{where}: flip_idx must give each of the {count} keypoints its mirror image, counting "
            "from 0, and partners must name each other. Mend or remove it."
        )
    written = layout.settings.get("kpt_names")
    if isinstance(written, dict):
        written = written.get(str(id)) or written.get(name) or next(iter(written.values()), None)
    if isinstance(written, list) and len(written) == count:
        skeleton = Skeleton(names=[values.text(part, where, "a keypoint") for part in written])
    elif written:
        raise DataError(f'{where}: kpt_names must list {count} names for "{name}". Mend it.')
    elif order == person.mirror_order and set(layout.names.values()) <= {"person"}:
        source.notes.add("The keypoints were taken to be COCO's 17 points of a person.")
        skeleton = person
    else:
        source.notes.add("The keypoints are named by their number. To name them, add kpt_names.")
        skeleton = Skeleton(names=[f"point_{index}" for index in parts])
    names = skeleton.names
    pairs = [[names[a], names[b]] for a, b in enumerate(order) if b is not None and a < b]
    return dataclasses.replace(skeleton, flip_pairs=pairs, category_id=id, category_name=name)


register_dataset_format("yolo_pose", find, read, priority=-25, boxes_as="yolo", task="keypoints")
