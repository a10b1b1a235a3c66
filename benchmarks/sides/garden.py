"""Model Garden's side of `beside_garden`, at its recipe's defaults."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf
from official.core import exp_factory, task_factory, train_utils
from official.modeling import hyperparams
from official.projects.yolo.common import registry_imports  # noqa: F401
from official.vision.evaluation import coco_evaluator
from official.vision.losses import focal_loss
from official.vision.modeling.layers import detection_generator
from official.vision.ops import anchor

from benchmarks.sides import common, settings
from benchmarks.sides.serving import Work, serve

RECORDS, YAML = sys.argv[1:]


def experiment(name: str, file: str | None, overrides: dict[str, Any]) -> Any:
    config = exp_factory.get_exp_config(name)
    for layer in (file and f"{YAML}/{file}.yaml", overrides):
        hyperparams.override_params_dict(config, layer, is_strict=True)
    return config


def training_input(
    name: str, file: str | None = None, images: int = settings.IMAGES_PER_TURN
) -> Work:
    config = experiment(name, file, settings.input_overrides(RECORDS)).task
    batches = task_factory.get_task(config).build_inputs(config.train_data)
    return common.reading(batches, images=images)


def whole_image_input(kind: str) -> Work:
    overrides = settings.whole_image_overrides(RECORDS, kind)
    config = experiment(settings.RECIPES[kind], None, overrides).task
    return common.reading(task_factory.get_task(config).build_inputs(config.train_data))


def training(name: str, file: str | None, steps: int) -> Work:
    config = experiment(name, file, settings.step_overrides(RECORDS))
    task = task_factory.get_task(config.task)
    trainer = train_utils.create_trainer(config, task, train=True, evaluate=False)

    def turn() -> float:
        float(trainer.train(tf.constant(steps))["training_loss"])
        return steps * settings.STEP_BATCH

    return turn


def detect() -> Work:
    config = exp_factory.get_exp_config("retinanet_resnetfpn_coco").task.model.detection_generator
    generate = detection_generator.MultilevelDetectionGenerator(nms_version=config.nms_version)
    anchors = anchor.build_anchor_generator(3, 7, 3, [0.5, 1.0, 2.0], 4.0)((640, 640))
    anchors = {level: tf.stack([boxes] * 2) for level, boxes in anchors.items()}
    logits, offsets = common.network_outputs(2)
    arguments = (offsets, logits, anchors, tf.fill([2, 2], 640.0))
    return common.calling(generate, *arguments, times=2, units=2)


def score() -> Work:
    images = common.scored_images()

    def turn() -> float:
        evaluator = coco_evaluator.COCOEvaluator(annotation_file=None, include_mask=False)
        for start in range(0, common.SCORED_IMAGES, settings.BATCH):
            batch = {key: values[start : start + settings.BATCH] for key, values in images.items()}
            ids, each = start + 1 + np.arange(settings.BATCH), np.ones(settings.BATCH, int)
            truth = {"source_id": ids, "height": 640 * each, "width": 640 * each}
            truth |= {"num_detections": 7 * each, "areas": batch["areas"]}
            truth |= {"boxes": batch["true_boxes"], "classes": batch["true_classes"]}
            found = {f"detection_{key}": batch[key] for key in ("boxes", "classes", "scores")}
            info = np.array([[[640, 640], [640, 640], [1, 1], [0, 0]]] * settings.BATCH, np.float32)
            found |= {"source_id": ids, "num_detections": 100 * each, "image_info": info}
            evaluator.update_state(*tf.nest.map_structure(tf.constant, (truth, found)))
        print(f"Model Garden's AP is {evaluator.result()['AP']:.4f}.")
        return common.SCORED_IMAGES

    return turn


def assign(count: int) -> Work:
    anchors = anchor.build_anchor_generator(3, 7, 3, [0.5, 1.0, 2.0], 4.0)((640, 640))
    label = anchor.AnchorLabeler().label_anchors
    boxes, classes = common.random_boxes(count), tf.ones([count, 1], tf.int64)
    return common.calling(lambda *objects: label(anchors, *objects), boxes, classes)


def focal() -> Work:
    logits, classes = common.logits_and_classes()
    loss = focal_loss.FocalLoss(alpha=0.25, gamma=1.5, reduction="sum")

    def both(logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor) -> object:
        targets = tf.one_hot(classes, common.CLASSES)
        return common.gradient_of(lambda x: loss(targets, x, sample_weight=weights))(logits)

    return common.calling(both, logits, classes, tf.ones([1, common.ANCHORS]))


if __name__ == "__main__":
    serve(
        {
            "input": lambda: training_input("retinanet_resnetfpn_coco"),
            "photo_input": lambda: training_input(
                "retinanet_resnetfpn_coco", images=settings.PHOTOS_PER_TURN
            ),
            "mosaic": lambda: training_input("yolo_darknet", "yolov4_512_tpu"),
            "mobilenet": lambda: training("retinanet_mobile_coco", "coco_mobilenetv2_tpu", 10),
            "resnet": lambda: training("retinanet_resnetfpn_coco", None, 2),
            "classes": lambda: whole_image_input("classes"),
            "pixels": lambda: whole_image_input("pixels"),
            "detect": detect,
            "score": score,
            "assign_8": lambda: assign(8),
            "assign_100": lambda: assign(100),
            "focal": focal,
        }
    )
