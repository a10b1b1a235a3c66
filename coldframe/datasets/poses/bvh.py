"""Joint positions from BVH motion capture, with any channels on any joint."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coldframe.errors import DataError

_CHANNEL = re.compile(r"[xyz](position|rotation)")


@dataclass
class Joint:
    name: str
    parent: int | None
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    channels: list[str] = field(default_factory=list)
    """In lower case, such as "zrotation". Rotations are in degrees, outermost first."""


def read_bvh(text: str, path: Path) -> tuple[list[str], np.ndarray]:
    """Joint names, and [frames, joints, 3] x, y, z. The end site of Head is named Head_End."""
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    joints = _hierarchy(lines, path)
    values = _motion(lines, sum(len(joint.channels) for joint in joints), path)
    return [joint.name for joint in joints], positions(joints, values)


def positions(joints: list[Joint], values: np.ndarray) -> np.ndarray:
    """Forward kinematics of [frames, channels] values. Parents come before their children."""
    frames, columns = len(values), iter(values.T)
    places: list[np.ndarray] = []
    frames_of: list[np.ndarray] = []
    for joint in joints:
        shift, turn = np.tile(joint.offset, (frames, 1)).astype(float), np.eye(3)[None]
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                shift[:, axis] = next(columns)
            else:
                turn = turn @ _rotation(axis, np.radians(next(columns)))
        if joint.parent is not None:
            shift = places[joint.parent] + (frames_of[joint.parent] @ shift[..., None])[..., 0]
            turn = frames_of[joint.parent] @ turn
        places.append(shift)
        frames_of.append(turn)
    return np.stack(places, axis=1)


def _rotation(axis: int, angles: np.ndarray) -> np.ndarray:
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.tile(np.eye(3), (len(angles), 1, 1))
    matrices[:, a, a] = matrices[:, b, b] = np.cos(angles)
    matrices[:, b, a], matrices[:, a, b] = np.sin(angles), -np.sin(angles)
    return matrices


def _hierarchy(lines: Iterator[tuple[int, str]], path: Path) -> list[Joint]:
    joints: list[Joint] = []
    inside: list[int] = []
    for number, line in lines:
        word, *rest = line.replace("{", " { ").split()
        word, opens = word.upper(), "{" in line
        rest = [part for part in rest if part != "{"]
        if word == "MOTION" and joints and not inside:
            return joints
        if word == "ROOT" and joints:
            raise DataError(f"{path}:{number}: has a second ROOT. Export one person a file.")
        try:
            if word in ("ROOT", "JOINT"):
                joints.append(Joint(" ".join(rest), inside[-1] if word == "JOINT" else None))
            elif word == "END":
                joints.append(Joint(f"{joints[inside[-1]].name}_End", inside[-1]))
            elif word == "OFFSET" and len(rest) == 3:
                joints[inside[-1]].offset = tuple(map(float, rest))
            elif word == "CHANNELS" and int(rest[0]) == len(rest) - 1:
                channels = joints[inside[-1]].channels = [name.lower() for name in rest[1:]]
                if not all(map(_CHANNEL.fullmatch, channels)):
                    raise ValueError
            elif word == "}":
                inside.pop()
            elif word not in ("HIERARCHY", "{"):
                raise ValueError
            if opens:
                inside.append(range(len(joints))[-1])
        except (ValueError, IndexError):
            raise DataError(
                f"{path}:{number}: {line.strip()[:60]!r} does not fit a BVH hierarchy here. "
                "Mend the line or the braces before it, or export the clip again."
            ) from None
    raise DataError(f"{path}: ends before its MOTION section. Export the clip again.")


def _motion(lines: Iterator[tuple[int, str]], width: int, path: Path) -> np.ndarray:
    header = " ".join(next(lines, (0, ""))[1] for _ in range(2))
    declared = re.match(r"\s*Frames\s*:\s*(\d{1,12})\s+Frame\s+Time", header, re.IGNORECASE)
    if not declared:
        raise DataError(f"{path}: needs `Frames:` and `Frame Time:` after MOTION. Export it again.")
    rows = []
    for number, line in lines:
        try:
            rows.append(np.array(line.split(), float))
        except ValueError as error:
            raise DataError(f"{path}:{number}: {error}. Mend the frame.") from None
        if len(rows[-1]) != width:
            raise DataError(
                f"{path}:{number}: has {len(rows[-1])} values, but the hierarchy has {width} "
                "channels. Export the clip again."
            )
    if len(rows) != int(declared[1]):
        raise DataError(
            f"{path}: declares {int(declared[1]):,} frames but holds {len(rows):,}. Export the "
            "clip again, or mend its `Frames:` line."
        )
    return np.array(rows).reshape(len(rows), width)
