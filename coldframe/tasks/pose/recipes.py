"""Pose embedding recipes."""

from coldframe.configs import optimization as opt
from coldframe.configs.auto import Means
from coldframe.configs.experiment import ExperimentConfig, TrainerConfig
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task, register_variant
from coldframe.tasks.pose.config import PoseDecoderConfig, PoseLosses, PoseModel, PoseTaskConfig


def pose_embedding() -> ExperimentConfig:
    """Pr-VIPE: a view-invariant Gaussian embedding of 2D poses, learnt from triplets."""
    task = PoseTaskConfig()
    task.train_data.parser.keypoint_dropout_share = 0.5
    trainer = _trainer(steps=500_000, interval=10_000, rate=1e-3)
    return ExperimentConfig(task=task, trainer=trainer)


def pose_embedding_small() -> ExperimentConfig:
    """A contrastive point embedding of 2D poses, for your own data on a laptop's CPU."""
    model = PoseModel(embedding_type="point", embedding_size=32, unit_length=True, num_units=256)
    model.dropout_rate, model.use_batch_norm = 0.0, False
    losses = PoseLosses(triplet_weight=0.0, positive_pair_weight=0.0, contrastive_weight=1.0)
    task = PoseTaskConfig(model=model, losses=losses)
    task.train_data.global_batch_size = 128
    parser = task.train_data.parser
    parser.aug_elevation, parser.aug_roll = [-15.0, 30.0], [-10.0, 10.0]
    parser.keypoint_dropout_share = 0.1
    trainer = _trainer(steps=5000, interval=2500, rate=3e-3)
    trainer.max_to_keep = 2
    return ExperimentConfig(task=task, trainer=trainer)


def choose_pose(data: DatasetFacts, means: Means) -> Choice | None:
    is_motion = data.decoder == "pose_decoder"
    return Choice("pose_embedding_small", "the data are 3D poses") if is_motion else None


def _trainer(*, steps: int, interval: int, rate: float) -> TrainerConfig:
    adamw = opt.AdamW(weight_decay_rate=0.05)
    return TrainerConfig(
        train_steps=steps,
        steps_per_loop=500,
        summary_interval=500,
        checkpoint_interval=interval,
        validation_interval=interval,
        optimizer_config=opt.adamw_with_cosine(adamw, rate, warmup_steps=100),
    )


register_variant(
    "decoder", "pose_decoder", PoseDecoderConfig, "coldframe.tasks.pose.decoder:from_config"
)
register_task(PoseTaskConfig, "coldframe.tasks.pose.task:PoseEmbeddingTask")
register_experiment("pose_embedding", pose_embedding)
register_experiment("pose_embedding_small", pose_embedding_small)
register_starter("poses", choose_pose, priority=-5)
