"""The pose task's network, losses and embeddings."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Labels
from coldframe.ops.replicas import global_batch
from coldframe.ops.row_random import row_normal
from coldframe.records.pose_profiles import KeypointProfile, keypoint_profiles
from coldframe.tasks.base import Loss, Model, Task
from coldframe.tasks.pose.config import PoseTaskConfig
from coldframe.tasks.pose.geometry import pairwise_np_mpjpe
from coldframe.tasks.pose.losses import Match, contrastive_loss, triplet_loss, unit_gaussian_kl
from coldframe.tasks.pose.model import PoseEmbedder
from coldframe.tasks.pose.parser import PoseParser
from coldframe.tasks.pose.pictures import draw_poses
from coldframe.tasks.pose.retrieval import RANKS, RetrievalEvaluator
from coldframe.tasks.pose.serving import PoseServing
from coldframe.tasks.pose.statistics import PoseStatistics

SAMPLING_SALT = 100
"""Apart from those that the parser uses with the same seed."""


class PoseEmbeddingTask(Task[PoseTaskConfig]):
    main_metric = "hit@1"
    picture_legend = "each view with its distance from the first, in the embedding"
    higher_is_better = True
    directions: ClassVar = {f"hit@{rank}": "higher" for rank in RANKS}
    uses_classes = False
    gathers_batch = True

    @property
    def profile(self) -> KeypointProfile:
        return keypoint_profiles.get(self.config.model.keypoint_profile)

    def build_model(self) -> keras.Model:
        return PoseEmbedder(self.config.model, len(self.profile.names))

    def build_parser(self, data: Any) -> PoseParser:
        table = data.decoder.get()
        return PoseParser(self.config.model, table, data.parser, is_training=data.is_training)

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        """Of the first two views. Negatives come from the batches of all replicas."""
        settings, poses = self.config.losses, labels["keypoints_3d"]
        differences = pairwise_np_mpjpe(poses, global_batch(poses))
        is_negative = differences >= settings.min_negative_distance
        mean, terms = outputs["mean"][:, :2], {}
        samples = mean[:, :, None]
        if "stddev" in outputs:
            stddev = outputs["stddev"][:, :2]
            shape = [2, settings.num_samples, mean.shape[-1]]
            samples += stddev[:, :, None] * row_normal(labels["seed"], shape, SAMPLING_SALT)
            if settings.prior_weight:
                terms["prior"] = tf.reduce_mean(unit_gaussian_kl(mean, stddev), axis=1)
        match = Match(outputs["match_scale"], outputs["match_offset"])
        anchors, positives = tf.unstack(samples, 2, axis=1)
        apart = match.distance(anchors, positives)
        if settings.positive_pair_weight:
            terms["positive_pair"] = apart
        if settings.triplet_weight:
            candidates, margin = global_batch(positives), settings.triplet_margin
            terms["triplet"] = triplet_loss(match, anchors, apart, candidates, is_negative, margin)
        if settings.contrastive_weight:
            candidates, temperature = global_batch(mean), settings.temperature
            terms["contrastive"] = contrastive_loss(mean, candidates, is_negative, temperature)
        weights = {name: getattr(settings, f"{name}_weight") for name in terms}
        return {f"{name}_loss": Loss(weights[name] * term) for name, term in terms.items()}

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        """`normalized_keypoints` are x, y and mask. In validation, all have an axis of cameras."""
        outputs = model(inputs, training=False)
        spread = {"embedding_stddev": outputs["stddev"]} if "stddev" in outputs else {}
        points = tf.gather(inputs, [1, 0, 2], axis=inputs.shape.rank - 1)
        return {"embedding": outputs["mean"], **spread, "normalized_keypoints": points}

    def build_evaluator(self) -> RetrievalEvaluator:
        table = self.config.validation_data.decoder.get()
        profile = keypoint_profiles.get(table.keypoint_profile_3d)
        return RetrievalEvaluator(profile, self.config.hit_distance)

    def build_statistics(self, data: Any) -> PoseStatistics:
        table = data.decoder.get()
        return PoseStatistics(
            keypoint_profiles.get(table.keypoint_profile_2d) if table.keypoint_profile_2d else None,
            keypoint_profiles.get(table.keypoint_profile_3d),
            self.config.model.min_keypoint_score,
        )

    def build_serving(self) -> PoseServing:
        return PoseServing(self.serving_parser(), self.config)

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray | None:
        """Each camera's view, with the distance of its embedding from the first."""
        views, embeddings = prediction["normalized_keypoints"], prediction["embedding"]
        if views.ndim == 2:
            return None  # A lone pose is drawn beside its matches, once those are known.
        distances = np.linalg.norm(embeddings[1:] - embeddings[0], axis=1)
        captions = ["camera 0", *(f"{at}: {d:.3f} away" for at, d in enumerate(distances, 1))]
        return draw_poses(views, self.profile, captions)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        captions = [f"view {index}" for index in range(len(inputs))]
        return draw_poses(inputs[..., [1, 0, 2]], self.profile, captions)
