"""Keypoint profiles: the joints of a pose table, and how a pose of them is normalised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Literal

from coldframe.errors import ConfigError, did_you_mean
from coldframe.registry import Registry

if TYPE_CHECKING:  # Configs name profiles, and must load without the wait for NumPy.
    import numpy as np

MIN_SCALE = 1e-12


@dataclass(frozen=True)
class KeypointProfile:
    """Ordered joint names. A pose is normalised as `unit * (point - origin) / scale`."""

    names: Sequence[str]
    dimensions: Literal[2, 3]
    origin: Sequence[str]
    """The origin is the mean of these joints."""
    scale: Sequence[tuple[str, str]]
    """The scale is the longest of these segments in 2D, and their sum in 3D."""
    unit: float = 1.0
    edges: Sequence[tuple[str, str]] = ()
    """What pictures draw."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """What 3DSTD16 calls a joint, where that differs.

    Joints of two profiles correspond by role, and LEFT_ and RIGHT_ roles mirror each other.
    """

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.names) or not (self.origin and self.scale):
            raise ConfigError("A keypoint profile needs distinct names, an origin and a scale.")
        pairs = (name for pair in (*self.scale, *self.edges) for name in pair)
        for name in (*self.origin, *pairs, *self.roles):
            if name not in self.names:
                hint = did_you_mean(name, self.names)
                raise ConfigError(f'A keypoint profile uses "{name}", not among its names.{hint}')

    def indices(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def pairs(self, segments: Sequence[tuple[str, str]]) -> "np.ndarray":
        """[segments, 2] indices."""
        import numpy as np

        return np.array([self.indices(segment) for segment in segments], int).reshape(-1, 2)

    @property
    def joint_roles(self) -> list[str]:
        return [self.roles.get(name, name) for name in self.names]

    @property
    def is_anchor(self) -> "np.ndarray":
        """Per joint, whether normalisation depends on it."""
        import numpy as np

        used = {*self.origin, *(name for segment in self.scale for name in segment)}
        return np.array([name in used for name in self.names])

    @property
    def mirrored(self) -> list[int]:
        """Per joint, the one that takes its place in a mirror."""
        roles, sides = self.joint_roles, {"LEFT": "RIGHT", "RIGHT": "LEFT"}
        others = ["_".join(sides.get(word, word) for word in role.split("_")) for role in roles]
        return [roles.index(other) if other in roles else at for at, other in enumerate(others)]

    def normalised(self, points: "np.ndarray") -> "np.ndarray":
        """[..., K, dimensions] poses."""
        import numpy as np

        ends = points[..., self.pairs(self.scale), :]
        lengths = np.linalg.norm(ends[..., 0, :] - ends[..., 1, :], axis=-1)
        scale = lengths.max(axis=-1) if self.dimensions == 2 else lengths.sum(axis=-1)
        origin = points[..., self.indices(self.origin), :].mean(axis=-2, keepdims=True)
        return self.unit * (points - origin) / np.maximum(scale, MIN_SCALE)[..., None, None]


keypoint_profiles: Registry[KeypointProfile] = Registry("keypoint profile")


def register_keypoint_profile(name: str, profile: KeypointProfile) -> None:
    """Lets configs and readers name `profile`."""
    keypoint_profiles.add(name, profile)


def _sides(*joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints for side in ("LEFT", "RIGHT")]


def _chains(*chains: Sequence[str]) -> list[tuple[str, str]]:
    return [edge for chain in chains for edge in pairwise(chain)]


_ARMS, _LEGS = _sides("SHOULDER", "ELBOW", "WRIST"), _sides("HIP", "KNEE", "ANKLE")
_LIMBS = _chains(_ARMS[::2], _ARMS[1::2], _LEGS[::2], _LEGS[1::2])

STD13 = KeypointProfile(
    names=("NOSE_TIP", *_ARMS, *_LEGS),
    dimensions=2,
    origin=_sides("HIP"),
    scale=list(combinations(_sides("SHOULDER", "HIP"), 2)),
    unit=0.5,
    edges=_chains(
        ["LEFT_SHOULDER", "NOSE_TIP", "RIGHT_SHOULDER", "RIGHT_HIP", "LEFT_HIP", "LEFT_SHOULDER"],
        _sides("SHOULDER"),
    )
    + _LIMBS,
    roles={"NOSE_TIP": "HEAD"},
)
STD16 = KeypointProfile(
    names=("HEAD", "NECK", *_ARMS, "SPINE", "PELVIS", *_LEGS),
    dimensions=3,
    origin=["PELVIS"],
    scale=_chains(["PELVIS", "SPINE", "NECK"]),
)
_H36M_ROLES = {
    "Hip": "PELVIS",
    "Head": "HEAD",
    "Neck/Nose": "NOSE",
    "Thorax": "NECK",
    **dict(
        zip(["LShoulder", "RShoulder", "LElbow", "RElbow", "LWrist", "RWrist"], _ARMS, strict=True)
    ),
    "Spine": "SPINE",
    **dict(zip(["LHip", "RHip", "LKnee", "RKnee", "LFoot", "RFoot"], _LEGS, strict=True)),
}
H36M17 = KeypointProfile(
    names=tuple(_H36M_ROLES),
    dimensions=3,
    origin=["Hip"],
    scale=_chains(["Hip", "Spine", "Thorax"]),
    roles=_H36M_ROLES,
)

register_keypoint_profile("2DSTD13", STD13)
register_keypoint_profile("LEGACY_2DCOCO13", STD13)
register_keypoint_profile("3DSTD16", STD16)
register_keypoint_profile("LEGACY_3DH36M17", H36M17)
