"""Recipes of the classifier."""

from coldframe.configs import optimization as opt, transforms
from coldframe.configs.auto import AUTO, Means
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import DINOV2_WEIGHTS, Backbone, DINOv2, MobileNet, NormActivation
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.classifier import garden_keys as garden_keys
from coldframe.tasks.classifier.config import ClassifierTaskConfig
from coldframe.tasks.laptop import self_sizing_experiment

IMAGENET_BATCH = 4096
IMAGENET_EPOCH = 1281167 // IMAGENET_BATCH


def classifier_small() -> ExperimentConfig:
    """A classifier on DINOv2-S for your own data: cached on a CPU, fine-tuned on a GPU."""
    task = ClassifierTaskConfig(init_checkpoint=DINOV2_WEIGHTS)
    task.freeze_backbone = task.cached_views = task.train_data.aug_rand_hflip = AUTO
    task.model.backbone = Backbone(dinov2=DINOv2(blocks=[11, 12]))
    task.losses.l2_weight_decay = AUTO
    for data in (task.train_data, task.validation_data):
        data.aug_crop, data.tf_resize_method = False, "area"
    crop = transforms.RandomCrop(probability=0.5, min_side=0.7)
    task.train_data.parser.transforms = [transforms.TransformChoice(crop=crop)]
    undecayed = opt.ParameterGroup(pattern="backbone/*", decay_multiplier=0.0)
    config = self_sizing_experiment(task, rate=3e-4, groups=[undecayed], batch=32)
    config.trainer.optimizer_config.optimizer = opt.Optimizer(adamw=opt.AdamW())
    config.trainer.summary_interval, config.trainer.checkpoint_interval = 100, 2000
    return config


def resnet_imagenet() -> ExperimentConfig:
    """ResNet-50 at 224 px: 90 epochs of ImageNet at a batch of 4,096."""
    task = _imagenet_task(NormActivation(norm_momentum=0.9, norm_epsilon=1e-5), l2=1e-4)
    drops = [epoch * IMAGENET_EPOCH for epoch in (30, 60, 80)]
    rates = opt.Stepwise(boundaries=drops, values=[1.6, 0.16, 0.016, 0.0016])
    optimizer = opt.Optimizer(sgd=opt.SGD(momentum=0.9))
    config = _imagenet_experiment(task, 90, optimizer, opt.LearningRate(stepwise=rates))
    config.runtime.enable_xla = True
    return config


def mobilenet_imagenet() -> ExperimentConfig:
    """MobileNetV2 at 224 px: 500 epochs of ImageNet at a batch of 4,096."""
    task = _imagenet_task(NormActivation(norm_momentum=0.997), l2=1e-5)
    task.model.backbone, task.model.dropout_rate = Backbone(mobilenet=MobileNet()), 0.2
    task.losses.label_smoothing = 0.1
    steps = int(2.5 * IMAGENET_EPOCH)
    rates = opt.Exponential(
        initial_learning_rate=0.256, decay_steps=steps, decay_rate=0.98, staircase=True
    )
    optimizer = opt.Optimizer(rmsprop=opt.RMSProp(momentum=0.9, epsilon=0.002))
    return _imagenet_experiment(task, 500, optimizer, opt.LearningRate(exponential=rates))


def choose_classifier(data: DatasetFacts, means: Means) -> Choice | None:
    is_suited = data.kind == "classes"
    return Choice("classifier_small", "the labels are of whole images") if is_suited else None


def _imagenet_task(norm: NormActivation, l2: float) -> ClassifierTaskConfig:
    task = ClassifierTaskConfig()
    task.model.num_classes, task.model.input_size = 1001, [224, 224, 3]
    task.model.norm_activation, task.losses.l2_weight_decay = norm, l2
    for data, split in ((task.train_data, "train"), (task.validation_data, "valid")):
        data.input_path = f"imagenet-2012-tfrecord/{split}*"
        data.global_batch_size, data.cycle_length, data.dtype = IMAGENET_BATCH, 10, "float32"
    return task


def _imagenet_experiment(
    task: ClassifierTaskConfig, epochs: int, optimizer: opt.Optimizer, rates: opt.LearningRate
) -> ExperimentConfig:
    warmup = opt.Warmup(linear=opt.LinearWarmup(warmup_steps=5 * IMAGENET_EPOCH))
    optimization = opt.OptimizationConfig(optimizer=optimizer, learning_rate=rates, warmup=warmup)
    trainer = TrainerConfig.by_epochs(epochs, IMAGENET_EPOCH, optimization)
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


register_task(ClassifierTaskConfig, "coldframe.tasks.classifier.task:ClassifierTask")
register_experiment("classifier_small", classifier_small)
register_experiment("resnet_imagenet", resnet_imagenet)
register_experiment("mobilenet_imagenet", mobilenet_imagenet)
register_starter("classes", choose_classifier, priority=-5)
