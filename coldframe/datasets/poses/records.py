"""From clips of 3D joints to pose tables: a record per frame, with two cameras' views of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coldframe.datasets import Dataset, Encoded, Notes
from coldframe.datasets.tfrecord import example, floats, ints
from coldframe.records.cameras import project
from coldframe.records.pose_keys import POSE_KEYS as KEYS
from coldframe.records.pose_profiles import STD13, STD16

AZIMUTHS, ELEVATION, DISTANCE = (45.0, 135.0), 10.0, 10.0
IMAGE_SIZE = (1000, 1000)
PIXELS_PER_TORSO = 200
RECORD_BYTES = 5400

_TABLE = {"keypoint_profile_2d": "2DSTD13", "keypoint_profile_3d": "3DSTD16"}
_TABLE_OF_TWO = _TABLE | {"num_instances_per_record": len(AZIMUTHS)}
_FLOAT_KEYS = [
    *KEYS.points(STD13.names, 2),
    *KEYS.scores(STD13.names, 2),
    *KEYS.points(STD16.names, 3),
]


@dataclass(frozen=True)
class Clip:
    """One item, so that no clip is divided between splits."""

    group: str
    split: str | None
    size: int
    load: Callable[[], np.ndarray]
    """Gives [frames, 16, 3] joints of 3DSTD16, as y (down), x and z."""
    is_labelled = True

    def encode(self, notes: Notes) -> Encoded:
        poses = self.load()
        with np.errstate(all="ignore"):
            is_finite = np.asarray(np.isfinite(poses.astype(np.float32)).all(axis=(1, 2)))
        trunk = poses[:, STD16.is_anchor]
        has_torso = (trunk != trunk[:, :1]).any(axis=(1, 2))
        for frame in np.flatnonzero(~(is_finite & has_torso)):
            reason = "a torso of no length" if is_finite[frame] else "a joint that is not a number"
            notes.count(f"Frames left out for having {reason}", f"{self.group} frame {frame + 1}")
        if not len(poses):
            notes.count("Clips without frames", self.group)
        records = pose_records(poses[is_finite & has_torso])
        return Encoded(records, {"clips": 1, "poses": len(records)})


def pose_dataset(clips: list[Clip]) -> Dataset:
    task = {
        split: {"decoder": {"type": "pose_decoder", "pose_decoder": dict(_TABLE_OF_TWO)}}
        for split in ("train_data", "validation_data")
    }
    return Dataset(clips, task=task)


def pose_records(poses: np.ndarray) -> list[bytes]:
    """The cameras follow the pelvis. Both instances hold the same 3D pose, in its own units."""
    count, views = len(poses), len(AZIMUTHS)
    joints = STD16.normalised(poses)[:, None, STD16.indices(STD13.joint_roles)]
    seen = project(joints, np.array(AZIMUTHS)[:, None], ELEVATION, 0.0, DISTANCE)
    fractions = 0.5 + seen * PIXELS_PER_TORSO / IMAGE_SIZE
    columns = [
        fractions.reshape(count, views, 2 * len(STD13.names)),
        np.ones((count, views, len(STD13.names))),
        poses.reshape(count, 1, 3 * len(STD16.names)).repeat(views, axis=1),
    ]
    sizes = {KEYS.height: ints([IMAGE_SIZE[0]] * views), KEYS.width: ints([IMAGE_SIZE[1]] * views)}
    return [
        example(sizes | dict(zip(_FLOAT_KEYS, map(floats, row.T.tolist()), strict=True)))
        for row in np.concatenate(columns, axis=2)
    ]


def upright(points: np.ndarray, up: str) -> np.ndarray:
    """Right-handed [..., 3] x, y, z, with `up` such as "y" or "-z", as a table's y, x, z."""
    axis, sign = "xyz".index(up[-1]), -1 if up.startswith("-") else 1
    height, right, near = (points[..., (axis + step) % 3] for step in (0, 2, 1))
    return np.stack([-sign * height, right, -sign * near], axis=-1)
