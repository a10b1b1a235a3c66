"""Decodes an example's image, whatever its format, inside a graph."""

from typing import Any

import tensorflow as tf

from coldframe.dataloaders.faults import FAULT, NOTES, attempt, count

PLACEHOLDER_SIZE = 8
EXIF_REACH = 2**16
# Tag 0x0112, of type short and count 1, in both byte orders; then where its value lies.
_ORIENTATION_ENTRIES = (
    (b"\x01\x12\x00\x03\x00\x00\x00\x01", 1),
    (b"\x12\x01\x03\x00\x01\x00\x00\x00", 0),
)


def decode_image(encoded: tf.Tensor) -> tf.Tensor:
    """[h, w, 3] uint8 from JPEG, PNG, BMP, WebP or GIF bytes, by content."""
    image = tf.io.decode_image(encoded, channels=3, expand_animations=False)
    return tf.ensure_shape(image, [None, None, 3])


def decode_upright(encoded: tf.Tensor) -> tf.Tensor:
    """`decode_image`, turned as its EXIF orientation says."""
    return tf.ensure_shape(_turn(decode_image(encoded), _orientation(encoded)), [None, None, 3])


def load_image(example: dict[str, Any]) -> dict[str, Any]:
    """The example with `image` decoded, and `height` and `width` taken from the pixels.

    An image that cannot be decoded becomes a fault and a small black stand-in. EXIF rotation is
    applied when the record's declared size shows that the labels were drawn on the turned image.
    """
    encoded = example["image"]
    image = attempt(decode_image, encoded, tf.zeros([0, 0, 3], tf.uint8))
    image = tf.ensure_shape(image, [None, None, 3])
    failed = tf.size(image) == 0
    declared = tf.cast(tf.stack([example["height"], example["width"]]), tf.int32)
    differs = tf.reduce_all(declared > 0) & tf.reduce_any(declared != tf.shape(image)[:2])

    def mend() -> tf.Tensor:
        blank = tf.zeros([PLACEHOLDER_SIZE, PLACEHOLDER_SIZE, 3], tf.uint8)
        swapped = tf.reduce_all(declared[::-1] == tf.shape(image)[:2])
        turned = tf.cond(swapped, lambda: _turn(image, _orientation(encoded)), lambda: image)
        return tf.cond(failed, lambda: blank, lambda: turned)

    image = tf.ensure_shape(tf.cond(failed | differs, mend, lambda: image), [None, None, 3])
    size = tf.shape(image)[:2]
    problem = "the image cannot be decoded: it is damaged, too large or in an unknown format. "
    fault = tf.where(failed, problem + "Convert the data again.", "")
    wrong_size = differs & ~failed & tf.reduce_any(declared != size)
    return example | {
        "image": image,
        "height": tf.cast(size[0], tf.int64),
        "width": tf.cast(size[1], tf.int64),
        FAULT: tf.where(example[FAULT] == "", fault, example[FAULT]),
        NOTES: example[NOTES] | {"images of another size than declared": count(wrong_size)},
    }


def _orientation(encoded: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, 1 to 8, or 0 if there is none."""
    start = tf.io.decode_raw(tf.strings.substr(encoded, 0, EXIF_REACH), tf.uint8)
    windows = tf.signal.frame(tf.cast(start, tf.int32), 10, 1, pad_end=True)
    found = [
        tf.boolean_mask(windows[:, 8 + at], tf.reduce_all(windows[:, :8] == list(entry), axis=1))
        for entry, at in _ORIENTATION_ENTRIES
    ]
    return tf.concat([*found, [0]], axis=0)[0]


def _turn(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def among(*values: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(orientation, values))

    image = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    return tf.reverse(image, tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0])
