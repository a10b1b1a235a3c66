"""YOLO recipes."""

from coldframe.configs import optimization as opt
from coldframe.configs.darknet import Darknet, YoloDecoder
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TrainerConfig
from coldframe.configs.models import Backbone, Neck, NormActivation, ResNet
from coldframe.configs.optimization import SGDTorch
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.laptop import laptop_experiment
from coldframe.tasks.yolo import garden_keys  # noqa: F401  # Adds its rows to the table.
from coldframe.tasks.yolo.config import AnchorBox, Mosaic, YoloLoss, YoloTaskConfig

COCO_IMAGES = 118287
V4_ANCHORS = [
    *[(12, 16), (19, 36), (40, 28)],
    *[(36, 75), (76, 55), (72, 146)],
    *[(142, 110), (192, 243), (459, 401)],
]
TINY_ANCHORS = [(10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319)]


def yolo_darknet() -> ExperimentConfig:
    """YOLOv4 with CSPDarknet-53 at 512 px and Darknet's loss: 300 epochs of COCO."""
    task = _darknet_task(V4_ANCHORS, batch=256, anchor_thresh=0.4)
    task.model.decoder.yolo_decoder.activation = "leaky"
    task.model.detection_generator.scale_xy = {"3": 1.2, "4": 1.1, "5": 1.05}
    task.model.loss.max_delta = 5.0
    parser = task.train_data.parser
    parser.aug_scale_min, parser.aug_scale_max = 0.1, 1.9
    parser.mosaic = Mosaic(
        mosaic_frequency=0.75,
        mosaic_crop_mode="crop",
        aug_scale_min=0.2,
        aug_scale_max=1.6,
        jitter=0.3,
    )
    epoch = COCO_IMAGES // 256
    rates = opt.Stepwise(boundaries=[240 * epoch], values=[0.00524, 0.000524])
    sgd = SGDTorch(momentum=0.949, momentum_start=0.949, warmup_steps=1000)
    return _coco_experiment(task, 300 * epoch, sgd, opt.LearningRate(stepwise=rates), 0.9998)


def yolo_tiny_coco() -> ExperimentConfig:
    """YOLOv4-tiny at 416 px, with two levels and no mosaic: COCO at a batch of 512."""
    task = _darknet_task(TINY_ANCHORS, batch=512, anchor_thresh=1.0)
    model = task.model
    model.input_size = [416, 416, 3]
    model.backbone = Backbone(darknet=Darknet(model_id="cspdarknettiny", min_level=4))
    model.decoder = Neck(yolo_decoder=YoloDecoder(type="tiny"))
    model.norm_activation = NormActivation(activation="leaky", norm_epsilon=1e-5, use_sync_bn=True)
    model.detection_generator.scale_xy = 1.05
    model.detection_generator.max_boxes = 300
    for data in (task.train_data, task.validation_data):
        data.parser.use_tie_breaker = False
        data.parser.max_num_instances = 300
    task.train_data.parser.aug_scale_min, task.train_data.parser.aug_scale_max = 0.5, 1.5
    rates = opt.Stepwise(boundaries=[442500, 497814], values=[0.04176, 0.004176, 0.0004176])
    sgd = SGDTorch(momentum=0.9, warmup_steps=2000)
    return _coco_experiment(task, 553126, sgd, opt.LearningRate(stepwise=rates), 0.9998)


def scaled_yolo() -> ExperimentConfig:
    """Scaled-YOLOv4 (CSP) at 640 px with the averaged loss: 300 epochs of COCO."""
    task = _coco_task(V4_ANCHORS, batch=256)
    task.smart_bias_lr = 0.1
    model = task.model
    model.input_size = [640, 640, 3]
    model.backbone = Backbone(darknet=Darknet(model_id="altered_cspdarknet53"))
    model.decoder = Neck(yolo_decoder=YoloDecoder(type="csp"))
    model.norm_activation.norm_momentum = 0.97
    generator = model.detection_generator
    generator.box_type, generator.scale_xy = "scaled", 2.0
    generator.max_boxes, generator.nms_thresh = 300, 0.65
    model.loss = YoloLoss(
        iou_normalizer=0.05,
        cls_normalizer=0.3,
        object_normalizer={"3": 2.8, "4": 0.7, "5": 0.28},
        objectness_smooth=1.0,
    )
    for data in (task.train_data, task.validation_data):
        data.parser.best_match_only = True
        data.parser.max_num_instances = 300
    parser = task.train_data.parser
    parser.aug_rand_hue, parser.aug_rand_saturation, parser.aug_rand_brightness = 0.015, 0.7, 0.4
    parser.aug_rand_translate = 0.1
    parser.mosaic = Mosaic(
        mosaic_frequency=1.0,
        mosaic_crop_mode="scale",
        mosaic_center=0.25,
        aug_scale_min=0.1,
        aug_scale_max=1.9,
    )
    epoch = COCO_IMAGES // 256
    rates = opt.Cosine(initial_learning_rate=0.01, alpha=0.2)
    sgd = SGDTorch(momentum=0.937, momentum_start=0.8, warmup_steps=3 * epoch)
    return _coco_experiment(task, 300 * epoch, sgd, opt.LearningRate(cosine=rates), 0.9999)


def yolo_small() -> ExperimentConfig:
    """YOLO with ImageNet ResNet-18 and fitted anchors at 320 px, for your own data on a CPU."""
    task = YoloTaskConfig(init_checkpoint="imagenet", freeze_to_level=2)
    model = task.model
    model.input_size = [320, 320, 3]
    model.backbone = Backbone(resnet=ResNet(model_id=18))
    model.decoder = Neck(yolo_decoder=YoloDecoder(num_filters=96, num_blocks=1))
    model.norm_activation = NormActivation(activation="leaky", norm_momentum=0.95)
    generator = model.detection_generator
    generator.box_type, generator.scale_xy = "scaled", 2.0
    generator.max_boxes, generator.pre_nms_points, generator.nms_thresh = 100, 2000, 0.5
    model.loss = YoloLoss(iou_normalizer=0.05, object_normalizer=1.0, objectness_smooth=1.0)
    for data in (task.train_data, task.validation_data):
        data.parser.letter_box = False
        data.parser.anchor_thresh = 3.0
        data.parser.max_num_instances = 300
    parser = task.train_data.parser
    parser.skip_crowd_during_training = True
    parser.aug_rand_hue, parser.aug_rand_saturation, parser.aug_rand_brightness = 0.015, 0.3, 0.2
    parser.aug_scale_min, parser.aug_scale_max = 0.85, 1.15
    parser.aug_rand_translate, parser.area_thresh = 0.05, 0.3
    parser.mosaic = Mosaic(
        mosaic_frequency=0.5,
        mosaic_crop_mode="scale",
        aug_scale_min=0.7,
        aug_scale_max=1.2,
        stop_at=0.7,
    )
    adamw = opt.AdamW(beta_2=0.99, weight_decay_rate=0.05)
    return laptop_experiment(task, steps=900, rate=2e-3, adamw=adamw, scorings=2, saves=6)


def _coco_task(anchors: list[tuple[int, int]], *, batch: int) -> YoloTaskConfig:
    task = YoloTaskConfig()
    task.model.num_classes = 80
    task.model.anchor_boxes.boxes = [AnchorBox(box=[float(w), float(h)]) for w, h in anchors]
    task.train_data.input_path = "coco/train*"
    task.train_data.global_batch_size = batch
    task.validation_data.input_path = "coco/val*"
    for data in (task.train_data, task.validation_data):
        data.decoder.simple_decoder.coco91_to_80 = True
        data.parser.targets = "device"
    return task


def _darknet_task(
    anchors: list[tuple[int, int]], *, batch: int, anchor_thresh: float
) -> YoloTaskConfig:
    task = _coco_task(anchors, batch=batch)
    task.model.darknet_based_model = True
    task.model.loss = YoloLoss(use_scaled_loss=False, ignore_thresh=0.7, iou_normalizer=0.07)
    for data in (task.train_data, task.validation_data):
        data.parser.letter_box = False
        data.parser.anchor_thresh = anchor_thresh
    parser = task.train_data.parser
    parser.aug_rand_hue, parser.aug_rand_saturation, parser.aug_rand_brightness = 0.1, 1.5, 1.5
    parser.jitter, parser.random_pad = 0.3, True
    return task


def _coco_experiment(
    task: YoloTaskConfig, steps: int, sgd: SGDTorch, rates: opt.LearningRate, average_decay: float
) -> ExperimentConfig:
    epoch = COCO_IMAGES // task.train_data.batch_size
    sgd.nesterov, sgd.weight_decay = True, 0.0005
    trainer = TrainerConfig(
        train_steps=steps,
        steps_per_loop=epoch,
        summary_interval=epoch,
        checkpoint_interval=epoch,
        validation_interval=5 * epoch,
        optimizer_config=opt.OptimizationConfig(
            optimizer=opt.Optimizer(sgd_torch=sgd),
            learning_rate=rates,
            warmup=opt.Warmup(linear=opt.LinearWarmup(warmup_steps=sgd.warmup_steps)),
            ema=opt.EMA(average_decay=average_decay, trainable_weights_only=False),
        ),
    )
    runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return ExperimentConfig(runtime=runtime, task=task, trainer=trainer)


register_task(YoloTaskConfig, "coldframe.tasks.yolo.task:YoloTask")
register_experiment("yolo_darknet", yolo_darknet)
register_experiment("scaled_yolo", scaled_yolo)
register_experiment("yolo_tiny_coco", yolo_tiny_coco)
register_experiment("yolo_small", yolo_small)
