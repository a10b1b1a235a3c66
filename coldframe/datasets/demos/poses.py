"""`demo:poses`: a stick figure that moves its joints at random, within a body's limits."""

from functools import partial

import numpy as np

from coldframe.datasets import Dataset, register_demo_dataset
from coldframe.datasets.poses.bvh import Joint, positions
from coldframe.datasets.poses.records import RECORD_BYTES, Clip, pose_dataset, upright
from coldframe.records.pose_profiles import STD16

TRAIN_CLIPS, VALIDATION_CLIPS, FRAMES = 40, 4, 50

# Parent, offset in metres (y up, facing z), and the range of each rotation in degrees.
_BODY: dict[str, tuple[str | None, tuple[float, ...], dict[str, tuple[int, int]]]] = {
    "PELVIS": (None, (0, 1, 0), {"y": (-180, 180), "x": (-10, 15)}),
    "SPINE": ("PELVIS", (0, 0.25, 0), {"y": (-25, 25), "x": (-10, 35), "z": (-15, 15)}),
    "NECK": ("SPINE", (0, 0.27, 0), {"x": (0, 30)}),
    "HEAD": ("NECK", (0, 0.17, 0.03), {}),
    "LEFT_SHOULDER": ("SPINE", (0.18, 0.22, 0), {"y": (-90, 20), "z": (0, 150)}),
    "LEFT_ELBOW": ("LEFT_SHOULDER", (0, -0.29, 0), {"x": (-130, 0)}),
    "LEFT_WRIST": ("LEFT_ELBOW", (0, -0.26, 0), {}),
    "LEFT_HIP": ("PELVIS", (0.1, -0.04, 0), {"x": (-80, 20), "z": (0, 30)}),
    "LEFT_KNEE": ("LEFT_HIP", (0, -0.43, 0), {"x": (0, 100)}),
    "LEFT_ANKLE": ("LEFT_KNEE", (0, -0.42, 0), {}),
}


def generate() -> Dataset:
    splits = ["train"] * TRAIN_CLIPS + ["val"] * VALIDATION_CLIPS
    size = FRAMES * RECORD_BYTES
    clips = [Clip(f"clip_{n:02d}", s, size, partial(_clip, n)) for n, s in enumerate(splits)]
    return pose_dataset(clips)


def _clip(seed: int) -> np.ndarray:
    joints, ranges = _skeleton()
    random = np.random.default_rng(seed)
    speeds, phases = random.uniform((0.1, 0), (0.7, 2 * np.pi), (len(ranges), 2)).T
    swings = (1 + np.sin(np.arange(FRAMES)[:, None] * speeds + phases)) / 2
    points = positions(joints, ranges[:, 0] + swings * (ranges[:, 1] - ranges[:, 0]))
    names = [joint.name for joint in joints]
    return upright(points[:, [names.index(name) for name in STD16.names]], "y")


def _skeleton() -> tuple[list[Joint], np.ndarray]:
    """The body with its right side added, and the [channels, 2] ranges."""
    joints: list[Joint] = []
    ranges = []
    for left_name, (left_parent, (x, y, z), turns) in _BODY.items():
        for side, sign in (("LEFT", 1), ("RIGHT", -1))[: 1 + left_name.startswith("LEFT")]:
            names = [joint.name for joint in joints]
            parent = names.index(left_parent.replace("LEFT", side)) if left_parent else None
            channels = [f"{axis}rotation" for axis in turns]
            name = left_name.replace("LEFT", side)
            joints.append(Joint(name, parent, (sign * x, y, z), channels))
            ranges += [np.multiply(r, 1 if axis == "x" else sign) for axis, r in turns.items()]
    return joints, np.array(ranges)


register_demo_dataset("poses", generate)
