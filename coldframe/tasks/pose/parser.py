"""From a pose table's example to 2D views of its pose."""

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Parsed, Parser
from coldframe.errors import ConfigError
from coldframe.ops.row_random import row_normal, row_uniform
from coldframe.records.cameras import project
from coldframe.records.pose_keys import POSE_KEYS as KEYS
from coldframe.records.pose_profiles import KeypointProfile, keypoint_profiles
from coldframe.tasks.pose.config import PoseDecoderConfig, PoseModel, PoseParserConfig
from coldframe.tasks.pose.geometry import normalise_pose
from coldframe.tasks.pose.tables import denormalised

REACH = 10.0
"""Bounds a normalised coordinate, which a torso of no size would make enormous."""


def model_input(points: tf.Tensor, masks: tf.Tensor, profile: KeypointProfile) -> tf.Tensor:
    """[..., K, 3] normalised y, x and mask, from [..., K, 2] pixels. A hidden point is all zeros.

    The points that normalisation rests on always count as seen.
    """
    points = tf.clip_by_value(normalise_pose(points, profile), -REACH, REACH)
    masks = tf.maximum(masks, profile.is_anchor.astype(np.float32))[..., None]
    return tf.concat([points * masks, masks], axis=-1)


class PoseParser(Parser):
    """Inputs are [views, K, 3], as `model_input` gives them: two in training, else every camera.

    The labels are `keypoints_3d`, the first instance's normalised pose, and the `seed`.
    """

    takes_batches = True

    def __init__(
        self,
        model: PoseModel,
        table: PoseDecoderConfig,
        config: PoseParserConfig,
        *,
        is_training: bool,
    ) -> None:
        self._config, self._is_training = config, is_training
        self._min_score, self._instances = model.min_keypoint_score, table.num_instances_per_record
        self._profile = keypoint_profiles.get(model.keypoint_profile)
        self._profile_3d = keypoint_profiles.get(table.keypoint_profile_3d)
        if config.stored_view_share < 1:
            self._from_3d = _joint_order(model.keypoint_profile, table.keypoint_profile_3d)
        if config.stored_view_share > 0:
            self._from_2d = _joint_order(model.keypoint_profile, str(table.keypoint_profile_2d))

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        seed = tf.cast(seed, tf.int64)
        pose = normalise_pose(example[KEYS.keypoints_3d][..., 0, :, :], self._profile_3d)
        if self._is_training:
            views, pose = self._training_views(example, pose, seed)
        elif self._config.stored_view_share:
            views = self._stored(example)
        else:
            azimuths = tf.constant(self._config.camera_azimuths, tf.float32)[:, None]
            elevation, distance = self._config.camera_elevation, self._config.camera_distance
            views = self._projected(pose, azimuths, elevation, 0.0, distance)
        inputs = model_input(views[..., :2], views[..., 2], self._profile)
        return inputs, {"keypoints_3d": pose, "seed": seed}

    def _training_views(
        self, example: Example, pose: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        config, joints = self._config, len(self._profile.names)
        *camera, source, loses, choice = tf.unstack(row_uniform(seed, [7, 2, 1], 0), 7, axis=-3)
        if config.stored_view_share < 1:
            ranges = config.aug_azimuth, config.aug_elevation, config.aug_roll, config.aug_distance
            draws = zip(ranges, camera, strict=True)
            views = self._projected(pose, *(low + (high - low) * at for (low, high), at in draws))
        if config.stored_view_share > 0:
            stored = self._two_of(self._stored(example), choice)
            is_stored = (source < config.stored_view_share)[..., None]
            views = stored if config.stored_view_share == 1 else tf.where(is_stored, stored, views)
        if config.aug_rand_hflip:
            flips = row_uniform(seed, [1, 1], 1) < 0.5
            pose = tf.where(flips, _mirrored(pose, self._profile_3d), pose)
            views = tf.where(flips[..., None], _mirrored(views, self._profile), views)
        points, masks = views[..., :2], views[..., 2]
        if config.aug_noise:
            noise = config.aug_noise * row_normal(seed, [2, joints, 2], 2)
            points = normalise_pose(points, self._profile) + noise
        if config.keypoint_dropout_share:
            is_lost = row_uniform(seed, [2, joints], 3) < config.keypoint_dropout_rate
            masks = tf.where(is_lost & (loses < config.keypoint_dropout_share), 0.0, masks)
        return tf.concat([points, masks[..., None]], axis=-1), pose

    def _projected(self, pose: tf.Tensor, *camera: tf.Tensor | float) -> tf.Tensor:
        """[..., views, K, 3] y, x and mask, for camera settings of [..., views, 1]."""
        joints = tf.gather(pose, self._from_3d, axis=-2)[..., None, :, :]
        azimuth, elevation, roll, distance = camera
        points = project(joints, azimuth, elevation, roll, distance, tf)
        return tf.concat([points, tf.ones_like(points[..., :1])], axis=-1)

    def _stored(self, example: Example) -> tf.Tensor:
        pixels = denormalised(example, self._min_score)
        views = [pixels[KEYS.keypoints_2d], pixels[KEYS.keypoint_masks_2d][..., None]]
        return tf.gather(tf.concat(views, axis=-1), self._from_2d, axis=-2)

    def _two_of(self, views: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
        """Two instances at random, which differ if the record has several."""
        count = self._instances
        first = tf.cast(draws[..., 0, 0] * count, tf.int32)
        second = first + 1 + tf.cast(draws[..., 1, 0] * (count - 1), tf.int32)
        chosen = tf.stack([first, second], axis=-1) % count
        return tf.gather(views, chosen, batch_dims=chosen.shape.rank - 1)


def _mirrored(points: tf.Tensor, profile: KeypointProfile) -> tf.Tensor:
    return tf.gather(points, profile.mirrored, axis=-2) * [1.0, -1.0, 1.0]


def _joint_order(model: str, table: str) -> list[int]:
    """Where each joint of the model's profile is in the table's."""
    wanted, stored = keypoint_profiles.get(model), keypoint_profiles.get(table).joint_roles
    for name, role in zip(wanted.names, wanted.joint_roles, strict=True):
        if role not in stored:
            raise ConfigError(
                f"task.model.keypoint_profile is {model}, whose joint {name} has no counterpart in "
                f"the table's profile {table}. Choose other profiles, or give them `roles`."
            )
    return [stored.index(role) for role in wanted.joint_roles]
