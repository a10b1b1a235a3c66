"""The keys of a pose table, and the names under which its reader gives their values."""

from collections.abc import Sequence
from dataclasses import dataclass

from coldframe.records import keys


@dataclass(frozen=True)
class PoseKeys:
    """Change any to read another layout: `PoseKeys(point_2d="joints/{name}/{axis}")`."""

    height: str = keys.HEIGHT
    width: str = keys.WIDTH
    point_2d: str = "image/object/part/{name}/center/{axis}"
    score_2d: str = "image/object/part/{name}/score"
    point_3d: str = "image/object/part_3d/{name}/center/{axis}"
    score_3d: str = "image/object/part_3d/{name}/score"
    feature: str = "feature/data"
    class_label: str = "image/class/label"
    class_confidence: str = "image/class/confidence"

    image_sizes: str = "image_sizes"
    keypoints_2d: str = "keypoints_2d"
    keypoint_scores_2d: str = "keypoint_scores_2d"
    keypoint_masks_2d: str = "keypoint_masks_2d"
    keypoints_3d: str = "keypoints_3d"
    keypoint_scores_3d: str = "keypoint_scores_3d"
    features: str = "features"
    class_targets: str = "class_targets"
    class_weights: str = "class_weights"

    def points(self, names: Sequence[str], dimensions: int) -> list[str]:
        """The keys of y, x (and z), joint by joint."""
        key = self.point_2d if dimensions == 2 else self.point_3d
        return [key.format(name=name, axis=axis) for name in names for axis in "yxz"[:dimensions]]

    def scores(self, names: Sequence[str], dimensions: int) -> list[str]:
        key = self.score_2d if dimensions == 2 else self.score_3d
        return [key.format(name=name) for name in names]


POSE_KEYS = PoseKeys()
