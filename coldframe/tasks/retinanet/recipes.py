"""RetinaNet recipes."""

from coldframe.configs import optimization as opt
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import FPN, Backbone, MobileNet, Neck, ResNet, RetinaNetHead
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.laptop import laptop_experiment
from coldframe.tasks.retinanet.config import RetinaNetTaskConfig

COCO_EPOCH = 118287 // 256
"""Steps in one pass over COCO train2017 at a batch of 256."""


def retinanet_coco() -> ExperimentConfig:
    """RetinaNet with ResNet-50 and FPN at 640 px: 72 epochs of COCO at a batch of 256."""
    task = _coco_task(scale_range=(0.8, 1.2))
    task.init_checkpoint = "imagenet"
    task.init_checkpoint_modules = "backbone"
    task.losses.l2_weight_decay = 1e-4
    task.train_data.parser.resize_on_device = True
    return _coco_experiment(task, epochs=72, drops=(57, 67), warmup_steps=500)


def retinanet_mobile_coco() -> ExperimentConfig:
    """RetinaNet with MobileNetV2 and separable convolutions at 256 px: 600 epochs of COCO."""
    task = _coco_task(scale_range=(0.5, 2.0))
    task.losses.l2_weight_decay = 3e-5
    model = task.model
    model.input_size = [256, 256, 3]
    model.anchor.anchor_size = 3.0
    model.backbone = Backbone(mobilenet=MobileNet())
    model.decoder = Neck(fpn=FPN(num_filters=128, use_separable_conv=True))
    model.head = RetinaNetHead(num_filters=128, use_separable_conv=True)
    model.norm_activation.activation = "relu6"
    model.norm_activation.use_sync_bn = True
    return _coco_experiment(task, epochs=600, drops=(570, 590), warmup_steps=2000)


def retinanet_small() -> ExperimentConfig:
    """RetinaNet with ImageNet ResNet-18 at 320 px, for your own data on a laptop's CPU."""
    task = RetinaNetTaskConfig(init_checkpoint="imagenet", freeze_to_level=2)
    model = task.model
    model.input_size = [320, 320, 3]
    model.trim_input = True
    model.max_level = 6
    model.anchor.anchor_size = 2.5
    model.backbone = Backbone(resnet=ResNet(model_id=18))
    model.decoder = Neck(fpn=FPN(num_filters=64))
    model.head = RetinaNetHead(num_convs=2, num_filters=64)
    model.norm_activation.norm_momentum = 0.9
    model.norm_activation.use_sync_bn = False
    model.detection_generator.pre_nms_top_k = 2000
    model.detection_generator.pre_nms_score_threshold = 0.02
    for data in (task.train_data, task.validation_data):
        data.dtype = "float32"
        data.parser.max_num_instances = 300
    parser = task.train_data.parser
    parser.aug_rand_hflip = True
    parser.aug_scale_min, parser.aug_scale_max = 0.85, 1.15
    adamw = opt.AdamW(weight_decay_rate=0.05, global_clipnorm=10.0)
    return laptop_experiment(task, steps=900, rate=1e-3, adamw=adamw, scorings=2, saves=6)


def _coco_task(scale_range: tuple[float, float]) -> RetinaNetTaskConfig:
    task = RetinaNetTaskConfig()
    task.model.num_classes = 91
    task.model.norm_activation.use_sync_bn = False
    task.train_data.input_path = "coco/train*"
    task.train_data.global_batch_size = 256
    task.validation_data.input_path = "coco/val*"
    parser = task.train_data.parser
    parser.aug_rand_hflip = True
    parser.aug_scale_min, parser.aug_scale_max = scale_range
    parser.targets = task.validation_data.parser.targets = "device"
    return task


def _coco_experiment(
    task: RetinaNetTaskConfig, *, epochs: int, drops: tuple[int, int], warmup_steps: int
) -> ExperimentConfig:
    rates = opt.Stepwise(boundaries=[e * COCO_EPOCH for e in drops], values=[0.32, 0.032, 0.0032])
    warmup = opt.LinearWarmup(warmup_learning_rate=0.0067, warmup_steps=warmup_steps)
    optimization = opt.OptimizationConfig(
        optimizer=opt.Optimizer(sgd=opt.SGD(momentum=0.9)),
        learning_rate=opt.LearningRate(stepwise=rates),
        warmup=opt.Warmup(linear=warmup),
    )
    trainer = TrainerConfig.by_epochs(epochs, COCO_EPOCH, optimization)
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


register_task(RetinaNetTaskConfig, "coldframe.tasks.retinanet.task:RetinaNetTask")
register_experiment("retinanet_coco", retinanet_coco)
register_experiment("retinanet_resnetfpn_coco", retinanet_coco)
register_experiment("retinanet_mobile_coco", retinanet_mobile_coco)
register_experiment("retinanet_small", retinanet_small)
