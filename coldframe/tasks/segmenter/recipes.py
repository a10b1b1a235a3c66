"""Recipes of the segmenter."""

from coldframe.configs import optimization as opt, transforms
from coldframe.configs.auto import AUTO, Means
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import DINOV2_WEIGHTS, FPN, Backbone, DilatedResNet, DINOv2
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task, register_variant
from coldframe.tasks.laptop import self_sizing_experiment
from coldframe.tasks.segmenter import garden_keys as garden_keys
from coldframe.tasks.segmenter.config import (
    ASPP,
    Identity,
    SegmenterHead,
    SegmenterNeck,
    SegmenterTaskConfig,
)

PASCAL_EXAMPLES = 10582


def segmenter_small() -> ExperimentConfig:
    """A class for each pixel, on DINOv2-S for your own data: cached on a CPU, tuned on a GPU."""
    task = SegmenterTaskConfig(init_checkpoint=DINOV2_WEIGHTS)
    model, train = task.model, task.train_data
    task.freeze_backbone = task.cached_views = task.tile = train.aug_rand_hflip = AUTO
    task.losses.class_weights = AUTO
    model.backbone = Backbone(dinov2=DINOv2())
    model.decoder = SegmenterNeck(fpn=FPN(num_filters=64))
    model.max_level, model.norm_activation.norm_momentum = 4, 0.9
    model.head = SegmenterHead(
        num_convs=2, num_filters=32, feature_fusion="deeplabv3plus", low_level_num_filters=24
    )
    train.tf_resize_method = task.validation_data.tf_resize_method = "area"
    train.aug_scale_min, train.aug_scale_max = 0.9, 1.4
    colour = transforms.Colour(hue=0.01, saturation=0.3, brightness=0.25, contrast=0.0)
    train.parser.transforms = [transforms.TransformChoice(colour=colour)]
    config = self_sizing_experiment(task, rate=4e-3)
    config.trainer.num_evaluations = 3
    return config


def seg_resnetfpn_pascal() -> ExperimentConfig:
    """ResNet-50 and FPN at 512 px: 450 epochs of Pascal VOC at a batch of 256."""
    task = _pascal_task(batches=(256, 32), scales=(0.2, 1.5))
    task.model.max_level, task.model.decoder = 7, SegmenterNeck(fpn=FPN())
    task.model.head.num_convs = 3
    return _pascal_experiment(task, epochs=450)


def seg_deeplabv3plus_pascal() -> ExperimentConfig:
    """DeepLabv3+ on a dilated ResNet-101 at 512 px: 45 epochs of Pascal VOC at a batch of 16."""
    task = _pascal_task(batches=(16, 8), scales=(0.5, 2.0))
    task.init_checkpoint = None  # Model Garden's is in a bucket, and no other fits this backbone.
    task.init_checkpoint_modules, model = "backbone", task.model
    resnet = DilatedResNet(model_id=101, stem_type="v1", multigrid=[1, 2, 4])
    model.backbone = Backbone(dilated_resnet=resnet)
    model.decoder = SegmenterNeck(aspp=ASPP(dilation_rates=[6, 12, 18]))
    model.head = SegmenterHead(level=4, feature_fusion="deeplabv3plus")
    model.norm_activation.norm_momentum = 0.9997
    return _pascal_experiment(task, epochs=45)


def choose_segmenter(data: DatasetFacts, means: Means) -> Choice | None:
    return Choice("segmenter_small", "each pixel has a class") if data.kind == "pixels" else None


def _pascal_task(batches: tuple[int, int], scales: tuple[float, float]) -> SegmenterTaskConfig:
    task = SegmenterTaskConfig()
    task.model.num_classes, task.model.input_size = 21, [512, 512, 3]
    task.model.norm_activation.activation, task.model.norm_activation.use_sync_bn = "swish", True
    task.losses.l2_weight_decay = 1e-4
    splits = zip(
        (task.train_data, task.validation_data), ("train_aug", "val"), batches, strict=True
    )
    for data, split, batch in splits:
        data.input_path, data.global_batch_size = f"pascal_voc_seg/{split}*", batch
        data.dtype, data.shuffle_buffer_size, data.cycle_length = "float32", 1000, 10
    task.train_data.aug_scale_min, task.train_data.aug_scale_max = scales
    return task


def _pascal_experiment(task: SegmenterTaskConfig, epochs: int) -> ExperimentConfig:
    epoch = PASCAL_EXAMPLES // task.train_data.batch_size
    rates = opt.Polynomial(
        initial_learning_rate=0.007, decay_steps=epochs * epoch, end_learning_rate=0.0, power=0.9
    )
    optimization = opt.OptimizationConfig(
        optimizer=opt.Optimizer(sgd=opt.SGD(momentum=0.9)),
        learning_rate=opt.LearningRate(polynomial=rates),
        warmup=opt.Warmup(linear=opt.LinearWarmup(warmup_steps=5 * epoch)),
    )
    trainer = TrainerConfig.by_epochs(epochs, epoch, optimization)
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


_NECKS = "coldframe.tasks.segmenter.model"
register_variant("segmenter neck", "fpn", FPN, "coldframe.models.necks.fpn:build_fpn")
register_variant("segmenter neck", "aspp", ASPP, f"{_NECKS}:build_aspp")
register_variant("segmenter neck", "identity", Identity, f"{_NECKS}:build_identity")
register_task(SegmenterTaskConfig, "coldframe.tasks.segmenter.task:SegmenterTask")
register_experiment("segmenter_small", segmenter_small)
register_experiment("seg_resnetfpn_pascal", seg_resnetfpn_pascal)
register_experiment("seg_deeplabv3plus_pascal", seg_deeplabv3plus_pascal)
register_starter("pixels", choose_segmenter, priority=-5)
