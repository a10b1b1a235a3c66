"""What `coldframe inspect` says of a pose table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldframe.console import Table
from coldframe.evaluation.statistics import Description
from coldframe.records.pose_keys import POSE_KEYS as KEYS
from coldframe.records.pose_profiles import KeypointProfile

FAR_OUTSIDE = 3.0
"""In image sizes. Joints may lie outside the picture, but not this far."""
FAR_REACH = 20.0
"""In torso lengths from the origin."""


class PoseStatistics:
    def __init__(
        self, profile_2d: KeypointProfile | None, profile_3d: KeypointProfile, min_score: float
    ) -> None:
        self._profile_2d, self._profile_3d, self._min_score = profile_2d, profile_3d, min_score
        self._tilts: list[float] = []
        self._reaches: list[float] = []
        self._hidden = np.zeros(len(profile_2d.names) if profile_2d else 0, int)
        self._views = self._in_pixels = self._without_torso = 0

    def update(self, example: Mapping[str, Any]) -> None:
        profile = self._profile_3d
        pose = profile.normalised(example[KEYS.keypoints_3d][0].astype(float))
        y, x, z = pose[profile.indices(profile.scale[-1])[1]]
        self._tilts.append(float(np.degrees(np.arctan2(np.hypot(x, z), -y))))
        self._reaches.append(float(np.linalg.norm(pose, axis=1).max()))
        if self._profile_2d:
            is_hidden = example[KEYS.keypoint_scores_2d] < self._min_score
            self._views += len(is_hidden)
            self._hidden += is_hidden.sum(axis=0)
            self._without_torso += int(is_hidden[:, self._profile_2d.is_anchor].any(axis=1).sum())
            self._in_pixels += int(np.median(np.abs(example[KEYS.keypoints_2d])) > FAR_OUTSIDE)

    def result(self) -> Description:
        if not self._tilts:
            return Description()
        tilt, reaches = float(np.median(self._tilts)), np.array(self._reaches)
        row = [len(self._tilts), self._views, int(self._hidden.sum()), tilt]
        columns = ["poses", "2D views", "hidden 2D points", "median torso tilt (degrees)"]
        shapeless = np.count_nonzero((reaches == 0) | (reaches > FAR_REACH))
        counts = {
            "records seem to hold pixels. Store fractions of the image.": self._in_pixels,
            "2D views have a hidden torso point, which is used all the same.": self._without_torso,
            "3D poses have a torso of almost no length, so cannot be normalised.": shapeless,
        }
        notes = [f"{count:,} {text}" for text, count in counts.items() if count]
        if tilt > 60:
            notes.append("Most torsos are far from upright. In 3D, y should point down.")
        names = self._profile_2d.names if self._profile_2d else ()
        hidden = {name: int(n) for name, n in zip(names, self._hidden, strict=True) if n}
        bars: dict[str, Mapping[str, int]] = {"Hidden 2D points": hidden} if hidden else {}
        histograms = {
            "Torso tilt from upright (degrees)": self._tilts,
            "Farthest joint (torso lengths)": np.minimum(reaches, FAR_REACH).tolist(),
        }
        return Description([Table("Poses", columns, [row])], notes, bars, histograms)
