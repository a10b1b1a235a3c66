"""AutoAugment for detection: policy v0 of Zoph et al., "Learning Data Augmentation Strategies for
Object Detection" (2019).

Each image gets one of five pairs of operations. Distances are shares of the image's longer side,
equal to the published ones at 640 px.
"""

import functools
import math
from collections.abc import Callable

import tensorflow as tf

from coldframe.ops import random
from coldframe.ops.affine import Affine
from coldframe.ops.boxes import clip_boxes
from coldframe.ops.images import to_uint8
from coldframe.ops.tuning import branches

GREY = 128
Pair = tuple[tf.Tensor, tf.Tensor]
Operation = Callable[[tf.Tensor, tf.Tensor, float, tf.Tensor], Pair]


def autoaugment(image: tf.Tensor, boxes: tf.Tensor, seed: tf.Tensor) -> Pair:
    """Changes a uint8 image and its [N, 4] pixel boxes. A box pushed outside is left empty."""
    choice_seed, *seeds = random.split(seed, 5)

    def apply(steps: tuple[tuple[Operation, float, float], ...]) -> Pair:
        result = (image, boxes)
        for index, (operation, probability, strength) in enumerate(steps):
            change = functools.partial(operation, *result, strength, seeds[2 * index])
            keep = functools.partial(tuple, result)
            result = branches.cond(random.uniform(seeds[2 * index + 1]) < probability, change, keep)
        return result

    choice = tf.cast(random.uniform(choice_seed) * len(POLICY), tf.int32)
    changed, moved = branches.switch(choice, [functools.partial(apply, steps) for steps in POLICY])
    return tf.ensure_shape(changed, [None, None, 3]), tf.ensure_shape(moved, [None, 4])


def _size(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.shape(image)[:2], tf.float32)


def _signed(value: float | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    return tf.where(random.uniform(seed) < 0.5, -1.0, 1.0) * value


def _pixels(image: tf.Tensor, at_640: float) -> tf.Tensor:
    return tf.round(tf.reduce_max(_size(image)) * at_640 / 640)


def _warp(image: tf.Tensor, boxes: tf.Tensor, transform: Affine) -> Pair:
    centred = transform.about(_size(image) / 2)
    moved = clip_boxes(centred.boxes(boxes), _size(image))
    return centred.image(image, tf.shape(image)[:2], GREY), moved


def translate_x(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    shift = _signed(_pixels(image, 250 * strength), seed)
    return _warp(image, boxes, Affine.translation(0.0, shift))


def shear_y(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    return _warp(image, boxes, Affine.shear(_signed(0.3 * strength, seed), 0.0))


def rotate(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    return _warp(image, boxes, Affine.rotation(_signed(math.radians(30) * strength, seed)))


def equalise(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    """Flattens each channel's histogram. A channel of one value is left as it is."""
    bins = tf.cast(image, tf.int32) + [0, 256, 512]  # noqa: RUF005
    counts = tf.reshape(tf.math.bincount(bins, minlength=768, dtype=tf.float32), [3, 256])
    below = tf.cumsum(counts, axis=1, exclusive=True)
    spread = tf.reduce_max(tf.where(counts > 0, below, 0.0), axis=1, keepdims=True)
    table = tf.where(spread > 0, 255 * tf.minimum(below / spread, 1.0), tf.range(256.0))
    return tf.gather(to_uint8(tf.reshape(table, [-1])), bins), boxes


def saturate(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    pixels = tf.cast(image, tf.float32)
    grey = tf.image.rgb_to_grayscale(pixels)
    blend = grey + (0.1 + 1.8 * strength) * (pixels - grey)
    return to_uint8(tf.clip_by_value(blend, 0.0, 255.0)), boxes


def inside(image: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    """[h, w, 1]: whether each pixel's centre lies in `box`."""
    y, x = (tf.range(side) + 0.5 for side in tf.unstack(_size(image), 2))
    return ((y > box[0]) & (y < box[2]))[:, None, None] & ((x > box[1]) & (x < box[3]))[:, None]


def cut_out(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    centre, half = random.uniform(seed, [2]) * _size(image), _pixels(image, 100 * strength)
    hole = inside(image, tf.concat([centre - half, centre + half], axis=0))
    return tf.where(hole, tf.cast(GREY, tf.uint8), image), boxes


def slide_contents(image: tf.Tensor, boxes: tf.Tensor, strength: float, seed: tf.Tensor) -> Pair:
    """Moves what is inside one box up or down, by at most a quarter of it. The box stays."""
    pick_seed, sign_seed = random.split(seed, 2)
    count = tf.shape(boxes)[0]
    picked = tf.cast(random.uniform(pick_seed) * tf.cast(count, tf.float32), tf.int32)
    box = tf.concat([boxes, tf.zeros([1, 4])], axis=0)[picked]
    distance = tf.minimum(_pixels(image, 120 * strength), tf.floor((box[2] - box[0]) / 4))
    shift = _signed(distance, sign_seed)
    filled = inside(image, box + shift * [1.0, 0.0, 1.0, 0.0])
    moved = tf.where(filled, tf.roll(image, tf.cast(shift, tf.int32), 0), tf.cast(GREY, tf.uint8))
    return tf.where(inside(image, box), moved, image), boxes


# Operation, probability and strength. The published third pair changes nothing: its sharpening
# has probability 0 and its shear strength 0.
POLICY: tuple[tuple[tuple[Operation, float, float], ...], ...] = (
    ((translate_x, 0.6, 0.4), (equalise, 0.8, 1.0)),
    ((slide_contents, 0.2, 0.2), (cut_out, 0.8, 0.8)),
    (),
    ((shear_y, 1.0, 0.2), (slide_contents, 0.6, 0.6)),
    ((rotate, 0.6, 1.0), (saturate, 1.0, 0.6)),
)
