"""coldframe's side of `beside_garden`. Every record check is on, as it is in training."""

import sys
from typing import Any

import tensorflow as tf

import coldframe
from benchmarks.sides import common
from coldframe.dataloaders.checks import check_sample
from coldframe.ops.losses import focal_loss


def build_task(targets: str = "device") -> Any:
    data = {
        "input_path": sys.argv[1],
        "global_batch_size": common.BATCH,
        "shuffle_buffer_size": common.SHUFFLE,
        "parser.targets": targets,
    }
    config = coldframe.get_experiment("retinanet_coco", overrides={"task.train_data": data})
    return coldframe.get_task(config.task)


def training_input(targets: str, prepares: bool = False) -> common.Work:
    task = build_task(targets)
    dataset = task.build_inputs(task.config.train_data)
    return (
        common.reading(dataset, tf.function(task.prepare)) if prepares else common.reading(dataset)
    )


def decoding() -> common.Work:
    def decode(record: tf.Tensor) -> tuple[tf.Tensor]:
        spec = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
        encoded = tf.io.parse_single_example(record, spec)["image/encoded"]
        return (tf.io.decode_jpeg(encoded, 3)[0, 0],)

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(sys.argv[1])).repeat()
    return common.reading(records.map(decode, tf.data.AUTOTUNE).batch(common.BATCH).prefetch(2))


def assign(count: int) -> common.Work:
    task = build_task()
    objects = {
        "boxes": common.random_boxes(count)[None],
        "classes": tf.ones([1, count], tf.int32),
        "weights": tf.ones([1, count]),
    }
    return common.calling(task.build_parser(task.config.train_data).targets, objects, times=20)


def focal() -> common.Work:
    def both(logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor) -> object:
        return common.gradient_of(lambda x: focal_loss(x, classes, weights, 0.25, 1.5))(logits)

    return common.calling(both, *common.logits_and_classes(), tf.ones([1, common.ANCHORS]))


def check() -> common.Work:
    def turn() -> float:
        task = build_task()
        check_sample(task.build_reader(task.config.train_data))
        return 1

    return turn


if __name__ == "__main__":
    common.serve(
        {
            "device_input": lambda: training_input("device"),
            "prepared_input": lambda: training_input("device", prepares=True),
            "host_input": lambda: training_input("host"),
            "decoding": decoding,
            "assign_8": lambda: assign(8),
            "assign_100": lambda: assign(100),
            "focal": focal,
            "check": check,
        }
    )
