"""The `groundtruths` label of a detector's evaluation batches."""

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.ops.boxes import corners
from coldframe.ops.lookup import fingerprint
from coldframe.ops.padding import pad_max_instances

CUT = "objects cut by max_num_instances"


def numeric_id(source_id: tf.Tensor) -> tf.Tensor:
    """An id as int64, since a device holds no strings: its number, or else a 63-bit hash."""
    is_number = tf.strings.regex_full_match(source_id, "[0-9]{1,18}")
    number = tf.strings.to_number(tf.where(is_number, source_id, "0"), tf.int64)
    return tf.where(is_number, number, fingerprint(source_id))


def groundtruths(example: Example, image_info: tf.Tensor, limit: int) -> dict[str, tf.Tensor]:
    """The record's objects in original pixels, cut or padded to `limit`. Not for scoring."""
    size = tf.shape(example["image"], tf.int64)[:2]
    classes = example["groundtruth_classes"]
    return {
        "source_id": numeric_id(example["source_id"]),
        "height": size[0],
        "width": size[1],
        "num_detections": tf.minimum(tf.shape(classes), limit),
        "image_info": image_info,
        "boxes": pad_max_instances(example["groundtruth_boxes"] * corners(size), limit, -1),
        "classes": pad_max_instances(classes, limit, -1),
        "areas": pad_max_instances(example["groundtruth_area"], limit, -1),
        "is_crowds": pad_max_instances(tf.cast(example["groundtruth_is_crowd"], tf.int32), limit),
    }
