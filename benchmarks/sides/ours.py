"""coldframe's side of `beside_garden`. Every record check is on, as it is in training."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf

import coldframe
from benchmarks.sides import common, settings
from benchmarks.sides.serving import Work, serve
from coldframe.ops.losses import focal_loss

RECORDS, YAML = sys.argv[1:]


def experiment(name: str, file: str | None, *overrides: Any) -> Any:
    return coldframe.get_experiment(name, [f"{YAML}/{file}.yaml"] if file else [], overrides)


def build_task(
    targets: str = "device", name: str = "retinanet_coco", file: str | None = None
) -> Any:
    form = {"task.train_data.parser.targets": targets}
    return coldframe.get_task(experiment(name, file, settings.input_overrides(RECORDS), form).task)


def training_input(task: Any, prepares: bool = False) -> Work:
    dataset = task.build_inputs(task.resolve().train_data)
    return (
        common.reading(dataset, tf.function(task.prepare)) if prepares else common.reading(dataset)
    )


def photo_input() -> Work:
    task = build_task()
    return common.reading(
        task.build_inputs(task.resolve().train_data), images=settings.PHOTOS_PER_TURN
    )


def whole_image_input(kind: str) -> Work:
    overrides = settings.whole_image_overrides(RECORDS, kind)
    return training_input(
        coldframe.get_task(experiment(settings.RECIPES[kind], None, overrides).task)
    )


def mosaic(targets: str) -> Work:
    return training_input(build_task(targets, "yolo_darknet", "yolov4_512_tpu"))


def training(name: str, file: str | None, steps: int) -> Work:
    return common.training(experiment(name, file, settings.step_overrides(RECORDS)), steps)


def detect() -> Work:
    task = build_task()
    info = tf.constant([[[640, 640], [640, 640], [1, 1], [0, 0]]] * 2, tf.float32)

    def predict(logits: Any, offsets: Any, info: tf.Tensor) -> Any:
        outputs = {"cls_outputs": logits, "box_outputs": offsets}
        return task.predict(lambda *_, **__: outputs, None, {"image_info": info})

    return common.calling(predict, *common.network_outputs(2), info, times=10, units=2)


def score() -> Work:
    task, images = build_task(), common.scored_images()

    def turn() -> float:
        evaluator = task.build_evaluator()
        for index in range(common.SCORED_IMAGES):
            image = {key: values[index] for key, values in images.items()}
            example = {
                "source_id": str(index + 1).encode(),
                "file_name": b"",
                "groundtruth_boxes": image["true_boxes"] / 640,
                "groundtruth_classes": image["true_classes"],
                "groundtruth_area": image["areas"],
                "groundtruth_is_crowd": np.zeros(7, bool),
            }
            evaluator.update(example, image | {"num_detections": 100, "image_size": (640, 640)})
        print(f"coldframe's AP is {evaluator.result().metrics['AP']:.4f}.")
        return common.SCORED_IMAGES

    return turn


def decoding() -> Work:
    def decode(record: tf.Tensor) -> tuple[tf.Tensor]:
        spec = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
        encoded = tf.io.parse_single_example(record, spec)["image/encoded"]
        return (tf.io.decode_jpeg(encoded, 3)[0, 0],)

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(RECORDS)).repeat()
    return common.reading(records.map(decode, tf.data.AUTOTUNE).batch(settings.BATCH).prefetch(2))


def assign(count: int) -> Work:
    task = build_task()
    objects = {
        "boxes": common.random_boxes(count)[None],
        "classes": tf.ones([1, count], tf.int32),
        "weights": tf.ones([1, count]),
    }
    return common.calling(task.build_parser(task.config.train_data).targets, objects, times=20)


def focal() -> Work:
    def both(logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor) -> object:
        return common.gradient_of(lambda x: focal_loss(x, classes, weights, 0.25, 1.5))(logits)

    return common.calling(both, *common.logits_and_classes(), tf.ones([1, common.ANCHORS]))


if __name__ == "__main__":
    serve(
        {
            "device_input": lambda: training_input(build_task()),
            "photo_input": photo_input,
            "prepared_input": lambda: training_input(build_task(), prepares=True),
            "host_input": lambda: training_input(build_task("host")),
            "device_mosaic": lambda: mosaic("device"),
            "host_mosaic": lambda: mosaic("host"),
            "mobilenet": lambda: training("retinanet_mobile_coco", "coco_mobilenetv2_tpu", 10),
            "resnet": lambda: training("retinanet_resnetfpn_coco", None, 2),
            "classes": lambda: whole_image_input("classes"),
            "pixels": lambda: whole_image_input("pixels"),
            "detect": detect,
            "score": score,
            "decoding": decoding,
            "assign_8": lambda: assign(8),
            "assign_100": lambda: assign(100),
            "focal": focal,
        }
    )
