"""Decodes an example's image, whatever its format, inside a graph."""

import functools
from typing import Any

import tensorflow as tf

from coldframe.dataloaders.faults import FAULT, NOTES, attempt, count
from coldframe.ops.tuning import branches

WINDOW, ORIGIN, FIT = "window", "image_origin", "fits_in"
RATIOS = (1, 2, 4, 8)
"""By which a JPEG can be shrunk as it is decoded."""
PHOTO_SIDE = 2000
WINDOW_MARGINS = (-2, -2, 3, 3)
"""In pixels. At the edge of what is decoded, colours are interpolated from one side only."""
UNDECODABLE = (
    "the image cannot be decoded: it is damaged, too large or in an unknown format. "
    "Convert the data again."
)
PLACEHOLDER_SIZE = 8
EXIF_REACH = 2**16
WIDE_SPAN = 2**14
_DEEP = "iVBORw0KGg.{22}E[A-P].."
"""The start of a PNG whose depth, in byte 24, is 16. In base64, since patterns take only text."""
# Tag 0x0112, of type short and count 1, in both byte orders; then where its value lies.
_ORIENTATION_ENTRIES = (
    (b"\x01\x12\x00\x03\x00\x00\x00\x01", 1),
    (b"\x12\x01\x03\x00\x01\x00\x00\x00", 0),
)


def decode_image(encoded: tf.Tensor) -> tf.Tensor:
    """[h, w, 3] uint8 from JPEG, PNG, BMP, WebP or GIF bytes, by content."""
    image = branches.cond(
        tf.strings.regex_full_match(tf.io.encode_base64(tf.strings.substr(encoded, 0, 27)), _DEEP),
        lambda: _to_8_bits(tf.io.decode_png(encoded, 3, tf.uint16)),
        lambda: tf.io.decode_image(encoded, channels=3, expand_animations=False),
    )
    return tf.ensure_shape(image, [None, None, 3])


def decode_upright(encoded: tf.Tensor) -> tf.Tensor:
    """`decode_image`, turned as its EXIF orientation says."""
    return tf.ensure_shape(_turn(decode_image(encoded), _orientation(encoded)), [None, None, 3])


def photo_fit(size: tuple[int, int], zoom: float) -> tuple[float, float]:
    """A FIT for an input of `size`, which leaves all but photographs exactly as they are."""
    side = max(max(size) * zoom, PHOTO_SIDE / 2)
    return side, side


def load_image(example: dict[str, Any]) -> dict[str, Any]:
    """The example with `image` decoded, and `height` and `width` taken from the pixels.

    An image that cannot be decoded becomes a fault and a small black stand-in. EXIF rotation is
    applied when the record's declared size shows that the labels were drawn on the turned image.
    If the example has a WINDOW, `image` may be only a part that covers it, starting at ORIGIN.
    Otherwise, if it has a FIT, `image` may be shrunk, but not to less than fits in that size.
    """
    example = dict(example)
    encoded, window, fit = example["image"], example.pop(WINDOW, None), example.pop(FIT, None)
    declared = tf.stack([example["height"], example["width"]])
    stated = tf.cast(declared, tf.int32)
    nothing = (tf.zeros([0, 0, 3], tf.uint8), tf.fill([2], tf.int32.min), tf.zeros([2], tf.int32))

    def decode(encoded: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if window is None and fit is None:
            return _whole(encoded)
        less = (
            functools.partial(_shrunk, fit) if window is None else functools.partial(_part, window)
        )
        is_plain = _is_jpeg_of(encoded, stated)
        return branches.cond(is_plain, lambda: less(encoded, stated), lambda: _whole(encoded))

    image, size, origin = attempt(decode, encoded, nothing)
    fault = example[FAULT]

    def mend() -> tuple[tf.Tensor, ...]:
        failed = tf.size(image) == 0
        swapped = tf.reduce_all(stated[::-1] == size)
        turned = branches.cond(swapped, lambda: _turn(image, _orientation(encoded)), lambda: image)
        blank = tf.zeros([PLACEHOLDER_SIZE, PLACEHOLDER_SIZE, 3], tf.uint8)
        mended = branches.cond(failed, lambda: blank, lambda: turned)
        found = tf.shape(mended, tf.int64)[:2]
        is_other = tf.reduce_all(declared > 0) & ~failed & tf.reduce_any(declared != found)
        return mended, found, tf.where(failed & (fault == ""), UNDECODABLE, fault), count(is_other)

    is_as_declared = tf.reduce_all(tf.cast(size, tf.int64) == declared)
    image, size, fault, other_size = branches.cond(
        is_as_declared, lambda: (image, declared, fault, tf.constant(0)), mend
    )
    example["height"], example["width"] = tf.unstack(size, 2)
    return example | {
        "image": tf.ensure_shape(image, [None, None, 3]),
        FAULT: fault,
        NOTES: example[NOTES] | {"images of another size than declared": other_size},
        **({} if window is None else {ORIGIN: origin}),
    }


def _to_8_bits(image: tf.Tensor) -> tf.Tensor:
    """The rule of `datasets.deep_images`: the high byte, unless the values span too little."""
    values = tf.cast(image, tf.int32)
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    low = tf.minimum(*(tf.reduce_min(tf.maximum(*pair)) for pair in pairs))
    high = tf.maximum(*(tf.reduce_max(tf.minimum(*pair)) for pair in pairs))
    extremes = [tf.reduce_min(values), tf.reduce_max(values)]
    low, high = tf.unstack(tf.where(high > low, [low, high], extremes), 2)
    levels = branches.cond(
        (high > low) & (high - low < WIDE_SPAN),
        lambda: (tf.clip_by_value(values, low, high) - low) * 255 // (high - low),
        lambda: tf.bitwise.right_shift(values, 8),
    )
    return tf.cast(levels, tf.uint8)


def _whole(encoded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The pixels, the image's size, and where in it the pixels start."""
    image = decode_image(encoded)
    return image, tf.shape(image)[:2], tf.zeros([2], tf.int32)


def _part(window: tf.Tensor, encoded: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
    start, end = tf.split(tf.cast(window, tf.int32) + WINDOW_MARGINS, 2)
    start = tf.maximum(tf.minimum(start, size - 1), 0)
    box = tf.concat([start, tf.maximum(tf.minimum(end, size) - start, 1)], axis=0)
    return tf.io.decode_and_crop_jpeg(encoded, box, channels=3), size, start


def _shrunk(fit: tf.Tensor, encoded: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
    excess = tf.reduce_max(tf.cast(size, tf.float32) / fit)
    choice = tf.reduce_sum(tf.cast(excess >= tf.constant(RATIOS[1:], tf.float32), tf.int32))
    ways = [functools.partial(tf.io.decode_jpeg, encoded, 3, ratio) for ratio in RATIOS]
    return tf.switch_case(choice, ways), size, tf.zeros([2], tf.int32)


def _is_jpeg_of(encoded: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Only a JPEG that has the declared `size` can be decoded in part, or smaller."""
    return branches.cond(
        tf.io.is_jpeg(encoded),
        lambda: tf.reduce_all(tf.io.extract_jpeg_shape(encoded)[:2] == size),
        lambda: tf.constant(False),
    )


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

    image = branches.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    return tf.reverse(image, tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0])
