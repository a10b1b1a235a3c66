"""Recipes of DETR, and the published model."""

from coldframe.configs import optimization as opt, transforms
from coldframe.configs.auto import AUTO, Means
from coldframe.configs.class_table import set_classes
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import DETR_WEIGHTS
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.records.coco_classes import COCO_CLASSES, COCO_OUTPUTS, is_coco_class
from coldframe.registry import register_experiment, register_model, register_task, register_weights
from coldframe.tasks.detr.config import DetrTaskConfig
from coldframe.tasks.laptop import self_sizing_experiment

SMALLEST_BOX_SIDE = 1 / 20
"""Of an image's. At 640 px it is one of DETR's cells, and it finds smaller objects badly."""
KNOWN_SHARE = 0.75
"""With this share of the classes among COCO's, `train --data` starts from what DETR knows."""


def detr_coco() -> ExperimentConfig:
    """DETR on ResNet-50, at a short side of 800 px: 300 epochs of COCO at a batch of 64."""
    task = DetrTaskConfig(init_checkpoint="imagenet", freeze_to_level=2, min_short_side=480)
    train, validation = task.train_data, task.validation_data
    task.model.short_side, task.model.num_classes = 800, COCO_OUTPUTS
    train.input_path, validation.input_path = "coco/train*", "coco/val*"
    train.global_batch_size = validation.global_batch_size = 64
    train.parser.max_num_instances = validation.parser.max_num_instances = 100
    train.parser.aug_rand_hflip = True
    crop = transforms.RandomCrop(probability=0.5, min_side=0.6)
    train.parser.transforms = [transforms.TransformChoice(crop=crop)]
    epoch = 118287 // 64
    steps = opt.Stepwise(boundaries=[200 * epoch], values=[1e-4, 1e-5])
    optimization = opt.OptimizationConfig(
        optimizer=opt.Optimizer(adamw=opt.AdamW(weight_decay_rate=1e-4, global_clipnorm=0.1)),
        learning_rate=opt.LearningRate(stepwise=steps),
        parameter_groups=[opt.ParameterGroup(pattern="backbone/*", rate_multiplier=0.1)],
    )
    trainer = TrainerConfig(
        train_steps=300 * epoch,
        steps_per_loop=epoch,
        summary_interval=epoch,
        checkpoint_interval=epoch,
        validation_interval=5 * epoch,
        optimizer_config=optimization,
    )
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


def detr_small() -> ExperimentConfig:
    """The COCO-trained DETR, fine-tuned on your own data: its backbone is cached on a CPU."""
    task = DetrTaskConfig(init_checkpoint="detr_coco", freeze_to_level=2)
    task.freeze_backbone = task.cached_views = task.tile = task.max_num_eval_detections = AUTO
    task.model.input_size = task.model.num_queries = task.train_data.parser.aug_rand_hflip = AUTO
    task.model.transformer.dropout_rate = 0.0
    crop = transforms.RandomCrop(probability=0.5, min_side=0.6)
    colour = transforms.Colour(hue=0.01, saturation=0.3, brightness=0.25, contrast=0.0)
    choice = transforms.TransformChoice
    task.train_data.parser.transforms = [choice(crop=crop), choice(colour=colour)]
    groups = [
        opt.ParameterGroup(pattern="backbone/*", rate_multiplier=0.1),
        opt.ParameterGroup(pattern=["head/classes/*", "head/no_object/*"], rate_multiplier=10.0),
    ]
    config = self_sizing_experiment(task, rate=5e-5, groups=groups)
    adamw = opt.AdamW(weight_decay_rate=1e-4, global_clipnorm=0.1)
    config.trainer.optimizer_config.optimizer = opt.Optimizer(adamw=adamw)
    config.trainer.num_evaluations = 4
    return config


def published_detr() -> ExperimentConfig:
    """DETR as Meta trained it on COCO's 80 classes, to AP 42.0. Apache-2.0."""
    config = detr_coco()
    config.experiment, task = "detr_coco", config.task
    task.init_checkpoint = f"detr:{DETR_WEIGHTS}"
    task.score_threshold = 0.9  # As in the example of its model card.
    task.train_data.input_path = task.validation_data.input_path = ""
    task.train_data.global_batch_size = task.validation_data.global_batch_size = 1
    set_classes(task, COCO_CLASSES, "COCO")
    return config


def choose_detr(data: DatasetFacts, means: Means) -> Choice | None:
    known = sum(map(is_coco_class, data.classes))
    is_suited = "objects" in data.splits["train"] and data.box_side >= SMALLEST_BOX_SIDE
    if is_suited and known >= KNOWN_SHARE * max(len(data.classes), 1):
        return Choice("detr_small", f"{known} of the {len(data.classes)} classes are COCO's")
    return None


register_task(DetrTaskConfig, "coldframe.tasks.detr.task:DetrTask")
register_experiment("detr_coco", detr_coco)
register_experiment("detr_small", detr_small)
register_weights(
    "detr",
    "coldframe.tasks.detr.weights:read_detr",
    adapt="coldframe.tasks.detr.weights:adapt_to_detr",
)
register_model("detr_coco", published_detr)
register_starter("COCO's classes", choose_detr, priority=-9)
