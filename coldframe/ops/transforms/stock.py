"""The stock transforms. `configs.transforms` holds their defaults, and says what each means."""

import math

import tensorflow as tf

from coldframe.ops import patches, random
from coldframe.ops.affine import Affine
from coldframe.ops.augment import mosaic as tiling
from coldframe.ops.augment.autoaugment import inside
from coldframe.ops.augment.letterbox import GREY
from coldframe.ops.boxes import area, centre_and_size, corners
from coldframe.ops.images import to_uint8
from coldframe.ops.transforms.colours import blend, even_shares, with_contrast
from coldframe.ops.transforms.sample import (
    LEAST_SHARE,
    UNLABELLED,
    Sample,
    is_present,
    whole_pixels,
)
from coldframe.ops.transforms.warping import whole_box
from coldframe.ops.tuning.recolouring import recolour_bytes

MOST_OBLONG = 3.0
"""The longer side of an erased patch over its shorter one, as shares of the focus."""


def horizontal_flip(sample: Sample, seed: tf.Tensor) -> Affine:
    return Affine.scaling(1.0, -1.0).about(sample.size / 2)


def vertical_flip(sample: Sample, seed: tf.Tensor) -> Affine:
    return Affine.scaling(-1.0, 1.0).about(sample.size / 2)


def quarter_turns(sample: Sample, seed: tf.Tensor) -> tuple[Affine, tf.Tensor]:
    radians = tf.floor(4 * random.uniform(seed)) * math.pi / 2
    turn = Affine(tf.round(Affine.rotation(radians).matrix))
    far_corner = turn.points(sample.size[None])[0]
    return turn.then(Affine.translation(*tf.unstack(tf.nn.relu(-far_corner)))), tf.abs(far_corner)


def rotation(sample: Sample, seed: tf.Tensor, degrees: float) -> Affine:
    radians = random.uniform(seed, (), -1.0, 1.0) * math.radians(degrees)
    return Affine.rotation(radians).about(sample.centre)


def scale(sample: Sample, seed: tf.Tensor, min_factor: float, max_factor: float) -> Affine:
    """About any point, on the same canvas: a parser would undo a change of the canvas's size."""
    draws, extent = random.uniform(seed, [3]), centre_and_size(sample.focus)[1]
    factor = min_factor + draws[2] * (max_factor - min_factor)
    corner = (1 - factor) * (sample.focus[:2] + draws[:2] * extent)
    return _placed(*tiling.snapped(sample.size, factor, corner, whole_box(sample.size)))


def crop(
    sample: Sample, seed: tf.Tensor, min_side: float, max_side: float
) -> tuple[Affine, tf.Tensor]:
    sides, place = tf.unstack(random.uniform(seed, [2, 2]))
    patch = _patch(sample, min_side + sides * (max_side - min_side), place)
    return Affine.translation(-patch[0], -patch[1]), patch[2:] - patch[:2]


def colour(
    sample: Sample,
    seed: tf.Tensor,
    hue: float,
    saturation: float,
    brightness: float,
    contrast: float,
) -> Sample:
    draws = random.uniform(seed, [4], -1.0, 1.0)
    turn, *gains = tf.unstack(draws * [hue, saturation, brightness, contrast] + [0, 1, 1, 1])
    image = recolour_bytes(sample.image, turn, *gains[:2])
    return sample.replace(image=with_contrast(image, gains[2]) if contrast else image)


def blur(sample: Sample, seed: tf.Tensor, min_sigma: float, max_sigma: float) -> Sample:
    sigma = tf.maximum(random.uniform(seed, (), min_sigma, max_sigma), 1e-3)
    reach = tf.cast(tf.math.ceil(3 * sigma), tf.int32)
    offsets = tf.cast(tf.range(-reach, reach + 1), tf.float32)
    weights = tf.nn.softmax(-0.5 * tf.square(offsets / sigma))
    # Each channel as an image of its own, with its edges repeated.
    pixels = tf.transpose(sample.image, [2, 0, 1])
    for _ in range(2):
        length = tf.shape(pixels)[1]
        rows = tf.clip_by_value(tf.range(-reach, length + reach), 0, length - 1)
        padded = tf.cast(tf.gather(pixels, rows, axis=1), tf.float32)[:, :, None]
        kernel = tf.tile(weights[:, None, None, None], [1, 1, tf.shape(pixels)[2], 1])
        pixels = tf.raw_ops.DepthwiseConv2dNative(
            input=padded, filter=kernel, strides=[1, 1, 1, 1], padding="VALID"
        )
        pixels = tf.transpose(tf.squeeze(pixels, 2), [0, 2, 1])
    return sample.replace(image=tf.transpose(to_uint8(pixels), [1, 2, 0]))


def noise(sample: Sample, seed: tf.Tensor, min_stddev: float, max_stddev: float) -> Sample:
    strength_seed, pixel_seed = random.split(seed, 2)
    stddev = random.uniform(strength_seed, (), min_stddev, max_stddev)
    grain = stddev * tf.raw_ops.StatelessRandomNormal(shape=tf.shape(sample.image), seed=pixel_seed)
    pixels = tf.clip_by_value(tf.cast(sample.image, tf.float32) + grain, 0.0, 255.0)
    return sample.replace(image=to_uint8(pixels))


def erasing(sample: Sample, seed: tf.Tensor, min_area: float, max_area: float) -> Sample:
    """Keypoints under the patch become occluded, and an object that it all but hides is dropped."""
    draws = random.uniform(seed, [4])
    share = min_area + draws[0] * (max_area - min_area)
    height = tf.clip_by_value(tf.sqrt(share * MOST_OBLONG ** (2 * draws[1] - 1)), share, 1.0)
    patch = _patch(sample, tf.stack([height, share / height]), draws[2:])
    is_under = tf.reduce_all((sample.keypoints >= patch[:2]) & (sample.keypoints < patch[2:]), 2)
    hidden = tf.clip_by_value(sample.boxes, corners(patch[:2]), corners(patch[2:]))
    is_kept = area(hidden) < (1 - LEAST_SHARE) * area(sample.boxes)
    hole = inside(sample.image, patch)

    def erased(planes: tf.Tensor, fill: int) -> tf.Tensor:
        if not is_present(planes):
            return planes
        return tf.where(hole[..., 0], tf.cast(fill, planes.dtype), planes)

    objects = dict(sample.objects)
    if (own := objects.get(patches.PATCHES)) is not None:
        shows = ~patches.within(objects[patches.FRAMES], own.shape[1], patch)
        objects[patches.PATCHES] = own * tf.cast(shows, own.dtype)
    return sample.replace(
        objects=objects,
        image=tf.where(hole, tf.cast(GREY, tf.uint8), sample.image),
        masks=erased(sample.masks, 0),
        label_image=erased(sample.label_image, UNLABELLED),
        visibility=tf.where(is_under, tf.minimum(sample.visibility, 1), sample.visibility),
    ).keep(is_kept | tf.reduce_any((sample.visibility > 0) & ~is_under, axis=1))


def mosaic(
    samples: list[Sample], seed: tf.Tensor, min_factor: float, max_factor: float, margin: float
) -> Sample:
    """Four images that meet at a joint, on a canvas of the first one's size."""
    draws, size = random.uniform(seed, [6]), samples[0].size
    joint = tf.round(size * (margin + draws[4:] * (1 - 2 * margin)))
    originals = tf.stack([sample.size for sample in samples])
    factors = min_factor + draws[:4] * (max_factor - min_factor)
    factors *= tf.reduce_min(size / originals, axis=1)
    extents = originals * factors[:, None]
    starts = joint - extents * (1 - tf.constant(tiling.QUARTERS, tf.float32))
    windows = tf.concat([starts, starts + extents], axis=1)
    canvas, most = tf.cast(size, tf.int32), tf.cast(tiling.MAX_OVERSIZE * extents + 1, tf.int32)
    images = [tiling.shrink_to(sample.image, most[i]) for i, sample in enumerate(samples)]
    tiles = tiling.Tiles(joint, starts, extents, windows, tf.zeros([4], tf.bool))
    tiles = tiles.on_whole_pixels(images, canvas)
    factors, starts = tiles.size / originals, tiles.corner
    shown = tiles.shown(canvas)
    first, *others = (
        sample.moved(_placed(factors[i], starts[i]), size, shown[i])
        for i, sample in enumerate(samples)
    )
    return first.join(others).replace(image=tiling.paint(images, tiles, canvas, tf.identity))


def mixup(samples: list[Sample], seed: tf.Tensor) -> Sample:
    """The second image is fitted to the first. The objects of both keep their whole weight."""
    own, other = samples
    factor = tf.reduce_min(own.size / other.size)
    other = other.warp(
        _placed(tf.fill([2], factor), (own.size - factor * other.size) / 2), own.size
    )
    image = blend(own.image, other.image, even_shares(random.uniform(seed, [15])))
    return own.join([other]).replace(image=image)


def _patch(sample: Sample, shares: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    """A box of whole pixels in the focus. `shares` of its sides and `place` run from 0 to 1."""
    extent = centre_and_size(sample.focus)[1]
    size = whole_pixels(shares * extent)
    start = tf.round(sample.focus[:2] + place * (extent - size))
    return tf.concat([start, start + size], axis=0)


def _placed(factors: tf.Tensor, corner: tf.Tensor) -> Affine:
    return Affine.of([factors[0], 0.0, corner[0]], [0.0, factors[1], corner[1]])
