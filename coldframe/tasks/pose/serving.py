"""How a pose embedding meets a user's 2D poses, and finds their nearest neighbours."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Parsed, Parser
from coldframe.datasets.formats.mocap import bvh_poses
from coldframe.datasets.notes import some_of
from coldframe.datasets.poses.files import pose_points, read_pose_entries
from coldframe.drawing.sheet import contact_sheet
from coldframe.errors import DataError
from coldframe.records.cameras import project
from coldframe.records.pose_keys import POSE_KEYS as KEYS
from coldframe.records.pose_profiles import STD16, KeypointProfile, keypoint_profiles
from coldframe.tasks.pose.config import PoseTaskConfig
from coldframe.tasks.pose.parser import model_input
from coldframe.tasks.pose.pictures import draw_poses
from coldframe.tasks.pose.retrieval import nearest
from coldframe.tasks.serving import Predict, Prediction, Serving, ServingInputs

Entry = dict[str, Any]
NEIGHBOURS = 5
QUERIES_DRAWN = 12


class PoseServing(Serving):
    suffixes = (".json", ".npy", ".npz", ".bvh")

    def __init__(self, parser: Parser, config: PoseTaskConfig) -> None:
        super().__init__(parser)
        self._profile = keypoint_profiles.get(config.model.keypoint_profile)
        self._torso = ", ".join(np.array(self._profile.names)[self._profile.is_anchor])
        self._min_score, self._data = config.model.min_keypoint_score, config.validation_data

    @property
    def spec(self) -> dict[str, tf.TensorSpec]:
        return {"keypoints": tf.TensorSpec([len(self._profile.names), 3], tf.float32)}

    def parse(self, given: ServingInputs) -> Parsed:
        points = given["keypoints"]
        masks = tf.cast(points[:, 2] >= self._min_score, tf.float32)
        return model_input(tf.gather(points, [1, 0], axis=1), masks, self._profile), {}

    def contract(self) -> dict[str, Any]:
        return {
            "keypoints": "x and y in pixels (y down), and a score, for each of `keypoint_names`",
            "keypoint_names": list(self._profile.names),
            "min_keypoint_score": self._min_score,
            "embedding": "compare by Euclidean distance",
            "normalized_keypoints": "x, y, and 1 where the point was used",
        }

    def read(self, path: str) -> Iterator[ServingInputs]:
        """A pose without its torso cannot be normalised, so is left out with a note."""
        kept, skipped = 0, []
        for number, entry in enumerate(self._entries_of(path)):
            try:
                points = pose_points(entry, self._profile)
            except DataError as error:
                raise DataError(f"{path}, pose {number}: {error}") from None
            if self._lacks_torso(points):
                skipped.append(number)
                continue
            kept += 1
            named = {key: entry[key] for key in ("image_id", "file_name") if entry.get(key)}
            origin = {**named, "pose_file": os.path.basename(path), "pose_index": number}
            yield {"keypoints": points, "origin": origin}
        if not kept:
            raise DataError(f"{path}: holds no pose with {self._torso}. Check the file.")
        if skipped:
            log.warning(
                f"{path}: left out {len(skipped):,} of {kept + len(skipped):,} poses for lacking "
                f"one of {self._torso}: {some_of(skipped)}."
            )

    def origin(self, given: ServingInputs, name: str) -> Entry:
        return given["origin"] | {"pose_file": name} if "origin" in given else {}

    def accept(self, value: Any) -> ServingInputs:
        try:
            entry = value if isinstance(value, Mapping) else {"keypoints": value}
            points = pose_points(entry, self._profile)
        except DataError as error:
            raise DataError(f"A pose cannot be used: {error}") from None
        if self._lacks_torso(points):
            raise DataError(f"A pose cannot be used: it needs all of {self._torso}.")
        return {"keypoints": points}

    def from_record(self, example: Example) -> ServingInputs:
        """The first view that the record stores or, if it has none, validation's first."""
        table = self._data.decoder.get()
        if not table.keypoint_profile_2d:
            profile = keypoint_profiles.get(table.keypoint_profile_3d)
            return self._first_view(profile, example[KEYS.keypoints_3d][0])
        points = example[KEYS.keypoints_2d][0] * example[KEYS.image_sizes][0]
        profile = keypoint_profiles.get(table.keypoint_profile_2d)
        return self._own_points(profile, points, example[KEYS.keypoint_scores_2d][0])

    def predict_record(self, example: Example, predict: Predict) -> Prediction:
        """Of each of validation's views. Normalising one again leaves it as it is."""
        tensors = tf.nest.map_structure(tf.constant, example)
        views, _ = self.parser(tensors, tf.zeros([2], tf.int64))
        found = [predict({"keypoints": view[:, [1, 0, 2]]}) for view in views.numpy()]
        return {name: np.stack([one[name] for one in found]) for name in found[0]}

    def entries(self, prediction: Mapping[str, Any]) -> list[Entry]:
        return [{k: np.asarray(v, float).round(6).tolist() for k, v in prediction.items()}]

    def finish(self, entries: list[Entry], index_entries: list[Entry] | None) -> dict[str, Any]:
        """Gives each entry its `neighbours`, and draws a spread of them."""
        index = entries if index_entries is None else index_entries
        if not entries or not index:
            return {}
        queries, keys = (np.array([e["embedding"] for e in rows]) for rows in (entries, index))
        drawn = np.linspace(0, len(entries) - 1, QUERIES_DRAWN).round()
        pictures = []
        for at, rows in enumerate(nearest(queries, keys, NEIGHBOURS + 1).tolist()):
            rows = [row for row in rows if index_entries is not None or row != at][:NEIGHBOURS]
            distances = np.linalg.norm(keys[rows] - queries[at], axis=1).round(6).tolist()
            entries[at]["neighbours"] = [
                {"index": row, **_identity(index[row]), "distance": distance}
                for row, distance in zip(rows, distances, strict=True)
            ]
            if at in drawn:
                shown = [entries[at], *(index[row] for row in rows)]
                poses = np.array([entry["normalized_keypoints"] for entry in shown])
                captions = [f"{row} at {d:.2f}" for row, d in zip(rows, distances, strict=True)]
                pictures.append(draw_poses(poses, self._profile, [f"query {at}", *captions]))
        return {"matches": contact_sheet(pictures, columns=2)}

    def _entries_of(self, path: str) -> Iterator[Mapping[str, Any]]:
        if not path.lower().endswith(".bvh"):
            return read_pose_entries(path)
        return (self._first_view(STD16, pose) for pose in bvh_poses(path))

    def _first_view(self, profile: KeypointProfile, pose: np.ndarray) -> ServingInputs:
        """A 3D pose as validation's first camera sees it."""
        cameras = self._data.parser
        place = cameras.camera_azimuths[0], cameras.camera_elevation, 0, cameras.camera_distance
        return self._own_points(
            profile, project(profile.normalised(pose), *place), np.ones(len(pose))
        )

    def _own_points(
        self, profile: KeypointProfile, points: np.ndarray, scores: np.ndarray
    ) -> ServingInputs:
        order = [profile.joint_roles.index(role) for role in self._profile.joint_roles]
        return {"keypoints": np.column_stack([points[:, ::-1], scores])[order].astype(np.float32)}

    def _lacks_torso(self, points: np.ndarray) -> bool:
        torso = points[self._profile.is_anchor]
        return bool((torso[:, 2] == 0).any() or (torso[:, :2] == torso[0, :2]).all())


def _identity(entry: Entry) -> Entry:
    return {key: entry[key] for key in ("file_name", "pose_file", "pose_index") if key in entry}
