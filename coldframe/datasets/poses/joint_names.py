"""Which joints of a user's skeleton are those of 3DSTD16: known names, or a joints.yaml."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from coldframe.datasets import Source
from coldframe.datasets.notes import some_of
from coldframe.errors import DataError, did_you_mean
from coldframe.records import documents
from coldframe.records.pose_profiles import STD16, keypoint_profiles

FILE = "joints.yaml"
AXES = ("x", "y", "z", "-x", "-y", "-z")


def _skeleton(trunk: str, limbs: str, left: str, right: str) -> dict[str, str]:
    roles = dict(zip(("PELVIS", "SPINE", "NECK", "HEAD"), trunk.split(), strict=True))
    parts = ("SHOULDER", "ELBOW", "WRIST", "HIP", "KNEE", "ANKLE")
    for side, prefix in (("LEFT", left), ("RIGHT", right)):
        pairs = zip(parts, limbs.split(), strict=True)
        roles |= {f"{side}_{part}": prefix + name for part, name in pairs}
    return roles


_BUILDER_LIMBS = "Arm ForeArm Hand UpLeg Leg Foot"
KNOWN = (
    # Daz and Poser.
    _skeleton("hip chest neck head", "Shldr ForeArm Hand Thigh Shin Foot", "l", "r"),
    # MotionBuilder. In CMU's form of it, Neck lies on Spine1, well below the shoulders.
    _skeleton("Hips Spine Neck1 Head", _BUILDER_LIMBS, "Left", "Right"),
    _skeleton("Hips Spine1 Neck Head", _BUILDER_LIMBS, "Left", "Right"),
)


class JointSettings:
    """What joints.yaml says, if the source has one."""

    def __init__(self, source: Source) -> None:
        self.path = path = source.folder / FILE
        given = documents.parse_yaml(source.read_text(path), path) if source.has(path) else None
        if not isinstance(given := given or {}, dict):
            raise DataError(f"{path}: must be a mapping, with joints, joint_names or up.")
        _check_keys(given, ("joints", "joint_names", "up"), path)
        self.joints = joints = given.get("joints") or {}
        """The skeleton's name for each joint of 3DSTD16 that is not found without help."""
        if not isinstance(joints, dict) or not all(isinstance(v, str) for v in joints.values()):
            raise DataError(f"{path}: joints must be lines such as `PELVIS: Hips`.")
        _check_keys(joints, STD16.names, path)
        names = given.get("joint_names") or []
        if isinstance(names, str) and names in keypoint_profiles.names():
            names = list(keypoint_profiles.get(names).names)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            profiles = ", ".join(keypoint_profiles.names())
            raise DataError(f"{path}: joint_names must be a list of names, or one of {profiles}.")
        self.joint_names = names
        """Of the joints in an array that does not name its own."""
        self.up = None if given.get("up") is None else str(given["up"]).lower().removeprefix("+")
        if self.up not in (None, *AXES):
            raise DataError(f"{path}: up must be one of {', '.join(AXES)}.")

    def indices(self, names: Sequence[str], clip: Path) -> list[int]:
        """Where each joint of 3DSTD16 is in `names`. Case and a `namespace:` do not matter."""
        places: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            places.setdefault(_folded(name), []).append(index)
        profiles = map(keypoint_profiles.get, keypoint_profiles.names())
        named = [dict(zip(p.joint_roles, p.names, strict=True)) for p in profiles]
        options = [{**known, **self.joints} for known in (*KNOWN, *named)]

        def missing(option: Mapping[str, str]) -> list[str]:
            return [role for role in STD16.names if _folded(option.get(role, role)) not in places]

        best = min(options, key=lambda option: len(missing(option)))
        for role in missing(best):
            if role in self.joints:
                raise DataError(
                    f'{self.path}: maps {role} to "{self.joints[role]}", which is no joint of '
                    f"{clip}.{did_you_mean(self.joints[role], names)}"
                )
        if absent := missing(best):
            raise DataError(
                f"{clip}: has no known name for {', '.join(absent)}. Its joints are: "
                f"{', '.join(names[:100])}. Write {self.path}, with a line for each, as in:\n"
                f"joints:\n  {absent[0]}: its_name_in_the_clip"
            )
        found = [places[_folded(best.get(role, role))] for role in STD16.names]
        if twice := [names[at[0]] for at in found if len(at) > 1]:
            raise DataError(f"{clip}: has several joints named {some_of(twice)}. Keep one person.")
        return [at[0] for at in found]


def _check_keys(given: Mapping[str, object], allowed: Sequence[str], path: Path) -> None:
    for key in given:
        if key not in allowed:
            hint = did_you_mean(key, allowed) or f" Choose from {', '.join(allowed)}."
            raise DataError(f'{getattr(key, "place", path)}: "{key}" is not known here.{hint}')


def _folded(name: str) -> str:
    return name.rpartition(":")[2].casefold()
