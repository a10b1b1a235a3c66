"""Model Garden's side of `beside_garden`, at its recipe's defaults."""

import sys

import tensorflow as tf
from official.core import exp_factory
from official.vision.losses import focal_loss
from official.vision.ops import anchor
from official.vision.tasks import retinanet

from benchmarks.sides import common


def training_input() -> common.Work:
    config = exp_factory.get_exp_config("retinanet_resnetfpn_coco").task
    settings = {"global_batch_size": common.BATCH, "shuffle_buffer_size": common.SHUFFLE}
    config.train_data.override({"input_path": sys.argv[1], **settings})
    return common.reading(retinanet.RetinaNetTask(config).build_inputs(config.train_data))


def assign(count: int) -> common.Work:
    anchors = anchor.build_anchor_generator(3, 7, 3, [0.5, 1.0, 2.0], 4.0)((640, 640))
    label = anchor.AnchorLabeler().label_anchors
    boxes, classes = common.random_boxes(count), tf.ones([count, 1], tf.int64)
    return common.calling(lambda *objects: label(anchors, *objects), boxes, classes)


def focal() -> common.Work:
    logits, classes = common.logits_and_classes()
    loss = focal_loss.FocalLoss(alpha=0.25, gamma=1.5, reduction="sum")

    def both(logits: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor) -> object:
        targets = tf.one_hot(classes, common.CLASSES)
        return common.gradient_of(lambda x: loss(targets, x, sample_weight=weights))(logits)

    return common.calling(both, logits, classes, tf.ones([1, common.ANCHORS]))


if __name__ == "__main__":
    common.serve(
        {
            "input": training_input,
            "assign_8": lambda: assign(8),
            "assign_100": lambda: assign(100),
            "focal": focal,
        }
    )
