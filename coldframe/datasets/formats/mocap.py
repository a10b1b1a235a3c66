"""Motion capture: BVH files, and NumPy arrays of [frames, joints, 3] positions."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.parsing.arrays import load_arrays, peek_shapes
from coldframe.datasets.poses.bvh import read_bvh
from coldframe.datasets.poses.joint_names import JointSettings
from coldframe.datasets.poses.records import Clip, pose_dataset, upright
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError
from coldframe.records.pose_profiles import STD16

CLIPS_SAMPLED = 16
"""For finding which way is up."""
NAMES = "joint_names"

_Joints = tuple[list[str], np.ndarray]


def find_bvh(source: Source) -> list[Path]:
    return source.files(".bvh")


def find_arrays(source: Source) -> list[Path]:
    """Where one file looks like joints, all are taken, so that an odd one is refused aloud."""
    paths = source.files(".npy", ".npz")
    shapes = (shape for path in paths for shape in peek_shapes(path))
    return paths if source.is_file or any(map(_is_joints, shapes)) else []


def read_bvh_clips(source: Source, paths: list[Path]) -> Dataset:
    return _dataset(source, paths, lambda path, _: read_bvh(source.read_text(path), path), 5)


def bvh_poses(path: str) -> np.ndarray:
    """One file's frames, as `Clip.load` gives them."""
    source = Source(Path(path))
    [clip] = read_bvh_clips(source, [source.path]).items
    return cast(Clip, clip).load()


def read_array_clips(source: Source, paths: list[Path]) -> Dataset:
    return _dataset(source, paths, functools.partial(_array_joints, source), 20)


def _dataset(
    source: Source, paths: list[Path], read: Callable[[Path, JointSettings], _Joints], growth: int
) -> Dataset:
    """`growth` is roughly the bytes of records that a byte of a file becomes."""
    settings = JointSettings(source)

    def joints(path: Path) -> np.ndarray:
        names, points = read(path, settings)
        return points[:, settings.indices(names, path)]

    up = settings.up or _up([joints(path) for path in paths[:: -(-len(paths) // CLIPS_SAMPLED)]])
    if not settings.up and up != "y":
        source.notes.add(
            f"Torsos point along {up}, which was taken as up. If not, set `up` in {settings.path}."
        )

    # A clip named "test_drive" among others is no split, but train.npy beside val.npy is.
    by_file = not source.is_file and all(split_named(path.stem) for path in paths)

    def clip(path: Path) -> Clip:
        name, size = Path(source.relative(path)), growth * path.stat().st_size
        split = split_named(name.parent) or (split_named(name.stem) if by_file else None)
        return Clip(name.as_posix(), split, size, lambda: upright(joints(path), up))

    return pose_dataset([clip(path) for path in paths])


def _up(clips: list[np.ndarray]) -> str:
    """The axis that most torsos point along, or y if there is none."""
    pelvis, neck = STD16.indices(["PELVIS", "NECK"])
    with np.errstate(all="ignore"):
        torsos = np.concatenate([clip[:, neck] - clip[:, pelvis] for clip in clips])
        torsos /= np.linalg.norm(torsos, axis=1, keepdims=True)
    mean = np.nansum(torsos, axis=0) / max(np.isfinite(torsos).all(axis=1).sum(), 1)
    axis = int(np.abs(mean).argmax())
    return "-" * int(mean[axis] < 0) + "xyz"[axis] if abs(mean[axis]) > 0.5 else "y"


def _array_joints(source: Source, path: Path, settings: JointSettings) -> _Joints:
    source.has(path)  # So that the cache sees it change.
    arrays = load_arrays(path)
    fitting = [a for a in arrays.values() if _is_joints(a.shape) and a.dtype.kind in "fiu"]
    if len(fitting) != 1:
        found = ", ".join(f"{name} {list(array.shape)}" for name, array in arrays.items())
        raise DataError(
            f"{path}: must hold one array of [frames, joints, 3] positions, but holds {found}. "
            "Save each clip in a file of its own."
        )
    points = fitting[0].astype(float)
    names = arrays[NAMES].astype(str).ravel().tolist() if NAMES in arrays else settings.joint_names
    if len(names) != points.shape[1]:
        raise DataError(
            f"{path}: has {points.shape[1]} joints and {len(names)} names for them. List them in "
            f"order as {NAMES}, in the .npz file or in {settings.path}. There a profile's name "
            f"will do, as in `{NAMES}: 3DSTD16`."
        )
    return list(names), points


def _is_joints(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] == 3


register_dataset_format("bvh", find_bvh, read_bvh_clips, priority=-50)
register_dataset_format("joints", find_arrays, read_array_clips, priority=-60)
