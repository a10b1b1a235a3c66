"""Recipes of the anchor-free detector, and the choice between them."""

from coldframe.configs import costs, optimization as opt, transforms
from coldframe.configs.auto import AUTO, Means
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import DINOV2_WEIGHTS, FPN, Backbone, DINOv2, Neck, ResNet
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.detector.config import DetectorHead, DetectorModel, DetectorTaskConfig
from coldframe.tasks.laptop import self_sizing_experiment

FEWEST_DINO_PIXELS = 288**2
MANY_OBJECTS = 500
"""With so many to a class, a small backbone learns better features than a frozen one has."""


def detector_small() -> ExperimentConfig:
    """An anchor-free detector on ImageNet ResNet-18, fine-tuned, for your own data on a CPU."""
    task = _own_data_task(Backbone(resnet=ResNet(model_id=18)), "imagenet")
    task.freeze_to_level = 2
    task.train_data.parser.transforms = _augmentations(mosaic=0.5, zoom=0.25, stop_at=0.8)
    slow = opt.ParameterGroup(pattern="backbone/*", rate_multiplier=0.25)
    return self_sizing_experiment(task, rate=4e-3, groups=[slow])


def detector_dino() -> ExperimentConfig:
    """An anchor-free detector on DINOv2-S: frozen and cached on a CPU, fine-tuned on a GPU."""
    task = _own_data_task(Backbone(dinov2=DINOv2()), DINOV2_WEIGHTS)
    task.freeze_backbone = task.cached_views = AUTO
    task.train_data.parser.transforms = _augmentations(mosaic=0.0, zoom=0.25, stop_at=0.8)
    config = self_sizing_experiment(task, rate=4e-3)
    config.trainer.num_evaluations = 4  # A head may learn its cached views by heart before the end.
    return config


def detector_coco() -> ExperimentConfig:
    """An anchor-free detector on ResNet-50 at 640 px: 100 epochs of COCO at a batch of 128."""
    task = DetectorTaskConfig(init_checkpoint="imagenet")
    model, train, validation = task.model, task.train_data, task.validation_data
    model.input_size, model.num_classes = [640, 640, 3], 91
    model.head = DetectorHead(num_shared_convs=1, num_convs=2, num_filters=256, max_distance=18)
    model.detection_generator.max_num_detections = 100
    model.detection_generator.pre_nms_top_k = 3000
    train.input_path, validation.input_path = "coco/train*", "coco/val*"
    train.global_batch_size = validation.global_batch_size = 128
    train.parser.max_num_instances, validation.parser.max_num_instances = 300, 100
    train.parser.aug_rand_hflip = True
    train.parser.transforms = _augmentations(mosaic=1.0, zoom=0.5, stop_at=0.9)
    adamw = opt.AdamW(weight_decay_rate=0.05, global_clipnorm=10.0)
    optimization = opt.adamw_with_cosine(adamw, 1e-3, warmup_steps=1000)
    optimization.ema = opt.EMA(average_decay=0.9995, trainable_weights_only=False)
    optimization.parameter_groups = [opt.ParameterGroup(pattern="backbone/*", rate_multiplier=0.3)]
    epoch = 118287 // 128
    trainer = TrainerConfig.by_epochs(100, epoch, optimization)
    trainer.validation_interval = 5 * epoch
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


def choose_detector(data: DatasetFacts, means: Means) -> Choice | None:
    if "objects" not in data.splits["train"] or not data.classes:
        return None
    if means.has_accelerator:
        return Choice("detector_dino", "the labels are boxes, and there is an accelerator")
    if (each := data.splits["train"]["objects"] // len(data.classes)) >= MANY_OBJECTS:
        reason = f"the labels are boxes, and {each:,} to a class are enough to fine-tune on"
        return Choice("detector_small", reason)
    model, (train, validation) = DetectorModel(backbone=Backbone(dinov2=DINOv2())), data.examples
    job = costs.Job(model, 1, costs.FEWEST_VIEWS, train, validation, means.work)
    said = f"the labels are boxes, and DINOv2's features of {train + validation:,} images"
    if job.affords(FEWEST_DINO_PIXELS):
        return Choice("detector_dino", f"{said} fit in {means}")
    return Choice("detector_small", f"{said} would take too much of {means}")


def _own_data_task(backbone: Backbone, weights: str) -> DetectorTaskConfig:
    task = DetectorTaskConfig(init_checkpoint=weights, max_num_eval_detections=AUTO)
    task.model.backbone, task.model.decoder = backbone, Neck(fpn=FPN(num_filters=64))
    task.model.norm_activation.norm_momentum = 0.9
    task.model.min_level = task.tile = AUTO
    task.assignment.alpha, task.assignment.beta, task.losses.class_weight = 1.0, 2.0, 2.0
    task.train_data.parser.aug_rand_hflip = AUTO
    return task


def _augmentations(
    *, mosaic: float, zoom: float, stop_at: float
) -> list[transforms.TransformChoice]:
    choice = transforms.TransformChoice
    tiles = transforms.MosaicTransform(probability=mosaic, stop_at=stop_at, min_factor=0.6)
    scale = transforms.Scale(min_factor=1 - zoom, max_factor=1 + zoom, stop_at=stop_at)
    colour = transforms.Colour(hue=0.01, saturation=0.3, brightness=0.25, contrast=0.0)
    return [*[choice(mosaic=tiles)] * bool(mosaic), choice(scale=scale), choice(colour=colour)]


register_task(DetectorTaskConfig, "coldframe.tasks.detector.task:DetectorTask")
register_experiment("detector_small", detector_small)
register_experiment("detector_dino", detector_dino)
register_experiment("detector_coco", detector_coco)
register_starter("boxes", choose_detector, priority=-10)
