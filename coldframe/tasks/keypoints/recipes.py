"""Keypoint recipes."""

from coldframe.configs import optimization as opt
from coldframe.configs.auto import AUTO, Means
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import Backbone, ResNet
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task, register_variant
from coldframe.tasks.keypoints import config
from coldframe.tasks.keypoints.config import KeypointTaskConfig, Network
from coldframe.tasks.laptop import laptop_experiment, self_sizing_experiment

COCO_PEOPLE = 149813
"""People with a labelled keypoint in COCO train2017."""


def keypoints_hourglass_coco() -> ExperimentConfig:
    """Eight stacked hourglasses on tight 256 px crops of COCO's people, at a batch of 32."""
    task = _coco_task(batch_size=32)
    task.model.network = Network(hourglass=config.Hourglass())
    task.model.crop = "tight"
    task.heatmaps.scale_sigmas_by_area = True
    task.losses.background = "add"
    return _coco_experiment(task, epochs=100, rate=2.5e-4)


def keypoints_resnet_coco() -> ExperimentConfig:
    """ResNet-50 and three deconvolutions on 256x192 crops of COCO's people, at a batch of 128."""
    task = _coco_task(batch_size=128)
    task.init_checkpoint = "imagenet"
    task.model.input_size = [256, 192, 3]
    task.losses.ignore_unlabelled = True
    task.flip_average = True
    parser = task.train_data.parser
    parser.aug_rotation = 40.0
    parser.aug_scale_min, parser.aug_scale_max = 0.7, 1.3
    return _coco_experiment(task, epochs=140, rate=1e-3)


def keypoints_small() -> ExperimentConfig:
    """Keypoints with ImageNet ResNet-18 at 320 px, for your own data on a laptop's CPU."""
    task = _own_data_task()
    task.model.input_size = [320, 320, 3]
    adamw = opt.AdamW(weight_decay_rate=0.05)
    return laptop_experiment(task, steps=600, rate=1.5e-3, adamw=adamw, scorings=3, saves=3)


def keypoints_auto() -> ExperimentConfig:
    """Keypoints with ImageNet ResNet-18, at a size and length that suit your data and time."""
    task = _own_data_task()
    task.model.input_size, task.freeze_to_level = AUTO, 2
    return self_sizing_experiment(task, rate=1.5e-3)


def choose_keypoints(data: DatasetFacts, means: Means) -> Choice | None:
    has_skeleton = data.settings.get("skeleton")
    return Choice("keypoints_auto", "the labels are keypoints") if has_skeleton else None


def _own_data_task() -> KeypointTaskConfig:
    task = KeypointTaskConfig(init_checkpoint="imagenet", flip_average=True)
    task.model.backbone = Backbone(resnet=ResNet(model_id=18))
    task.model.network = Network(deconv=config.Deconv(num_filters=64, use_skips=True))
    task.model.norm_activation.norm_momentum = 0.9
    task.heatmaps.sigmas = 0.8
    task.losses.heatmap_loss = "softmax"
    parser = task.train_data.parser
    parser.aug_rand_hflip = True
    parser.aug_color_probability, parser.aug_color_fast = 0.5, True
    parser.aug_rotation, parser.aug_translate = 15.0, 0.05
    parser.aug_scale_min, parser.aug_scale_max = 0.85, 1.15
    return task


def _coco_task(batch_size: int) -> KeypointTaskConfig:
    task = KeypointTaskConfig(default_skeleton="coco_person")
    task.train_data.input_path = "coco_keypoints/train*"
    task.train_data.global_batch_size = batch_size
    task.validation_data.input_path = "coco_keypoints/val*"
    task.validation_data.global_batch_size = 32
    parser = task.train_data.parser
    parser.aug_box_shift_probability = 0.5
    parser.aug_rand_hflip = True
    parser.aug_color_probability = 0.25
    parser.targets = task.validation_data.parser.targets = "device"
    return task


def _coco_experiment(task: KeypointTaskConfig, *, epochs: int, rate: float) -> ExperimentConfig:
    epoch = COCO_PEOPLE // task.train_data.batch_size
    adamw = opt.AdamW(weight_decay_rate=0.0)
    trainer = TrainerConfig(
        train_steps=epochs * epoch,
        checkpoint_interval=epoch,
        validation_interval=epoch,
        best_checkpoint_eval_metric="AP",
        optimizer_config=opt.adamw_with_cosine(adamw, rate, warmup_steps=500),
    )
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


_DECODER = "coldframe.tasks.keypoints.decoder:build_decoder"
_DECONV = "coldframe.tasks.keypoints.deconv:build_deconv"
_HOURGLASS = "coldframe.tasks.keypoints.hourglass:build_hourglass"

register_variant("keypoint decoder", "parts_decoder", config.PartsDecoderConfig, _DECODER)
register_variant("keypoint network", "deconv", config.Deconv, _DECONV)
register_variant("keypoint network", "hourglass", config.Hourglass, _HOURGLASS)
register_task(KeypointTaskConfig, "coldframe.tasks.keypoints.task:KeypointTask")
register_experiment("keypoints_hourglass_coco", keypoints_hourglass_coco)
register_experiment("keypoints_resnet_coco", keypoints_resnet_coco)
register_experiment("keypoints_small", keypoints_small)
register_experiment("keypoints_auto", keypoints_auto)
register_starter("keypoints", choose_keypoints, priority=-5)
