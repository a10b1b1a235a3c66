"""Settings of the pose embedding task."""

import math
from collections.abc import Iterator
from typing import Literal

from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.data import DataConfig, DecoderChoice, ParserConfig
from coldframe.configs.experiment import ModelConfig, TaskConfig
from coldframe.records.pose_profiles import keypoint_profiles


class PoseDecoderConfig(Config):
    keypoint_profile_2d: str | None = setting("2DSTD13", "The table's 2D joints; null for none.")
    keypoint_profile_3d: str = setting("3DSTD16", "The table's 3D joints.")
    num_instances_per_record: int = setting(2, "Views of the pose in a record.", at_least=1)

    def problems(self) -> Iterator[Problem]:
        if self.keypoint_profile_2d is not None:
            yield from _profile_problems("keypoint_profile_2d", self.keypoint_profile_2d, 2)
        yield from _profile_problems("keypoint_profile_3d", self.keypoint_profile_3d, 3)


class PoseDecoderChoice(DecoderChoice):
    default_type = "pose_decoder"


class PoseParserConfig(ParserConfig):
    stored_view_share: float = setting(
        0.0,
        "Share of views that are the table's 2D poses, not projections. Validation: 0 or 1.",
        at_least=0,
        at_most=1,
    )
    camera_azimuths: list[float] = setting([45.0, 135.0, 225.0, 315.0], "Validation's cameras.")
    camera_elevation: float = setting(10.0, "Degrees by which they look down.")
    camera_distance: float = setting(10.0, "Their distance, in torso lengths.", above=0)
    aug_azimuth: list[float] = setting([-180.0, 180.0], "Range of training cameras, in degrees.")
    aug_elevation: list[float] = setting([-30.0, 30.0], "Range of their elevation, in degrees.")
    aug_roll: list[float] = setting([-30.0, 30.0], "Range of their roll, in degrees.")
    aug_distance: list[float] = setting([6.0, 20.0], "Range of their distance.", above=0)
    aug_rand_hflip: bool = setting(True, "Mirror half of the training poses.")
    aug_noise: float = setting(0.0, "Deviation added to normalised 2D points.", at_least=0)
    keypoint_dropout_share: float = setting(
        0.0, "Share of training views that lose keypoints.", at_least=0, at_most=1
    )
    keypoint_dropout_rate: float = setting(
        0.2, "Chance that such a view loses each point outside the torso.", at_least=0, at_most=1
    )

    def problems(self) -> Iterator[Problem]:
        for name in ("aug_azimuth", "aug_elevation", "aug_roll", "aug_distance"):
            bounds = getattr(self, name)
            if len(bounds) != 2 or bounds[0] > bounds[1]:
                yield name, f"must be [low, high], not {bounds}."
        if len(self.camera_azimuths) < 2:
            yield "camera_azimuths", "must hold two cameras or more: retrieval is across views."


class PoseDataConfig(DataConfig):
    decoder: PoseDecoderChoice = setting(PoseDecoderChoice, "How a record becomes an example.")
    parser: PoseParserConfig = setting(PoseParserConfig, "Cameras and augmentation.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        table, share = self.decoder.get(), self.parser.stored_view_share
        key = "parser.stored_view_share"
        if self.parser.transforms:
            yield "parser.transforms", "is for images, and this task has none. Remove it."
        if not isinstance(table, PoseDecoderConfig):
            yield "decoder.type", f"must be pose_decoder for this task, not {self.decoder.type}."
        elif share and table.keypoint_profile_2d is None:
            yield key, "needs the table's 2D poses. Set the decoder's keypoint_profile_2d."
        elif not self.is_training and share not in (0, 1):
            yield key, "must be 0 or 1 in validation, whose cameras are fixed."
        elif table.num_instances_per_record == 1 and share == 1:
            yield key, "cannot be 1: a record with one instance has no second view."


class PoseModel(ModelConfig):
    keypoint_profile: str = setting("2DSTD13", "The 2D joints that the network takes.")
    min_keypoint_score: float = setting(0.1, "A point that scores less counts as hidden.")
    embedding_type: Literal["point", "gaussian"] = setting("gaussian", "What a pose becomes.")
    embedding_size: int = setting(16, "Dimensions of the embedding.", at_least=1)
    unit_length: bool = setting(False, "Scale the embedding, or its mean, to length 1.")
    num_blocks: int = setting(2, "Residual blocks after the first layer.", at_least=0)
    layers_per_block: int = setting(2, "Fully connected layers in a block.", at_least=1)
    num_units: int = setting(1024, "Width of each layer.", at_least=1)
    dropout_rate: float = setting(0.3, "Dropout after each layer.", at_least=0, at_most=0.99)
    use_batch_norm: bool = setting(True, "Batch norm, across replicas, after each layer.")

    def problems(self) -> Iterator[Problem]:
        yield from _profile_problems("keypoint_profile", self.keypoint_profile, 2)


class PoseLosses(Config):
    triplet_weight: float = setting(1.0, "Weight of the semi-hard triplet loss.", at_least=0)
    triplet_margin: float = setting(math.log(2), "In log match probability.", at_least=0)
    positive_pair_weight: float = setting(0.005, "Weight of two views' distance.", at_least=0)
    prior_weight: float = setting(
        0.001, "Weight of a Gaussian embedding's KL divergence from the unit one.", at_least=0
    )
    contrastive_weight: float = setting(0.0, "Weight of InfoNCE on the means.", at_least=0)
    temperature: float = setting(0.05, "Of the contrastive loss.", above=0)
    num_samples: int = setting(20, "Samples of a Gaussian embedding.", at_least=1)
    min_negative_distance: float = setting(0.1, "Least NP-MPJPE of a negative.", above=0)
    l2_weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0)

    def problems(self) -> Iterator[Problem]:
        if not (self.triplet_weight or self.contrastive_weight):
            yield "triplet_weight", "or contrastive_weight must be above 0, to keep poses apart."


class PoseTaskConfig(TaskConfig):
    model: PoseModel = setting(PoseModel, "The network.")
    train_data: PoseDataConfig = setting(
        PoseDataConfig(is_training=True, global_batch_size=256), "What to learn from."
    )
    validation_data: PoseDataConfig = setting(
        PoseDataConfig(global_batch_size=256), "What to score on."
    )
    losses: PoseLosses = setting(PoseLosses, "The terms of the objective.")
    hit_distance: float = setting(0.1, "A retrieved pose within this NP-MPJPE is a hit.", above=0)

    @property
    def demo_data(self) -> str:
        return "demo:poses"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "hit_distance"

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.train_data.batch_size < 2:
            yield "train_data.global_batch_size", "must be 2 or more: negatives come from it."


def _profile_problems(key: str, name: str, dimensions: int) -> Iterator[Problem]:
    if name not in keypoint_profiles.names():
        yield key, f"cannot be used: {keypoint_profiles.unknown(name)}"
    elif keypoint_profiles.get(name).dimensions != dimensions:
        yield key, f"must name a {dimensions}D profile, which {name} is not."
