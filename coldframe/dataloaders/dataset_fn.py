"""The stock file types. Each gives the serialised records of one file."""

import tensorflow as tf

from coldframe import files

GZIP_MAGIC = b"\x1f\x8b\x08"


def tfrecord(path: str | tf.Tensor) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(path)


def tfrecord_compressed(path: str | tf.Tensor) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(path, compression_type="GZIP")


def detect_file_type(path: str) -> str:
    """Which of the two stock types a file is."""
    start = files.read_bytes(path, 8)
    # A plain file opens with a 64-bit length, which may look like the magic by chance.
    is_plausible_length = int.from_bytes(start, "little") + 16 <= files.size(path)
    is_gzip = start.startswith(GZIP_MAGIC) and not is_plausible_length
    return "tfrecord_compressed" if is_gzip else "tfrecord"
