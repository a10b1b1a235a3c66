"""YOLO's training images: jitter, scale, shift, flip, colour, mosaic and mixup."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT
from coldframe.ops import random
from coldframe.ops.augment.mosaic import (
    MAX_OVERSIZE,
    QUARTERS,
    Tiles,
    paint,
    place_boxes,
    shrink_to,
)
from coldframe.ops.boxes import corners
from coldframe.ops.images import ImageInfo
from coldframe.ops.transforms.colours import blend, even_shares
from coldframe.ops.tuning import branches
from coldframe.ops.tuning.recolouring import recolour_bytes
from coldframe.tasks.yolo.config import ScaleRange, YoloParserConfig


class LabelledCanvas(NamedTuple):
    image: tf.Tensor
    boxes: tf.Tensor
    """[n, 4] in fractions of the image."""
    classes: tf.Tensor
    weights: tf.Tensor
    image_info: tf.Tensor


def weights_of(example: Example) -> tf.Tensor:
    ones = tf.ones_like(example["groundtruth_classes"], tf.float32)
    return example.get("groundtruth_weights", ones)


class Augmenter:
    """Makes as many canvases as it is given examples, so a mosaic costs one decoded image."""

    def __init__(self, config: YoloParserConfig, size: tuple[int, int], *, darknet: bool) -> None:
        self._config, self._size, self._darknet = config, size, darknet
        self._tiles = 4 if config.mosaic.mosaic_frequency else 1
        self.group_size = self._tiles * (2 if config.mosaic.mixup_frequency else 1)
        # As functions, these are traced once for a whole group.
        self._source = tf.function(self._prepared, autograph=False, reduce_retracing=True)
        self._scene = tf.function(self._composed, autograph=False, reduce_retracing=True)

    def __call__(
        self, examples: Sequence[Example], seed: tf.Tensor, progress: tf.Tensor
    ) -> list[LabelledCanvas]:
        """Takes `group_size` examples, or one, which gets neither mosaic nor mixup."""
        mosaic, count = self._config.mosaic, len(examples)
        sources = [self._source(*self._annotated(example)) for example in examples]
        choice_seed, *seeds = random.split(seed, count + 1)
        draws = random.uniform(choice_seed, [count, 17])
        is_early = (progress < mosaic.stop_at) | (mosaic.stop_at == 1)
        tiles, canvases = min(self._tiles, count), []
        for index in range(count):
            # Each example leads one scene, and takes each other corner once.
            first = index - index % tiles
            chosen = [sources[first + (index + step) % tiles] for step in range(tiles)]
            is_mosaic = is_early & (draws[index, 0] < mosaic.mosaic_frequency) & (tiles > 1)
            canvases.append(self._scene(chosen, seeds[index], is_mosaic))
        if count <= self._tiles:
            return canvases
        is_mixed = is_early & (draws[:, 1] < mosaic.mixup_frequency)
        shares = even_shares(draws[:, 2:])
        return [
            _mixed(scene, canvases[index - tiles], shares[index], is_mixed[index])
            for index, scene in enumerate(canvases)
        ]

    def _annotated(self, example: Example) -> tuple[tf.Tensor, ...]:
        classes = example.get("groundtruth_outputs", example["groundtruth_classes"])
        # A faulty example is skipped, but its stand-in image still shows in its group's canvases.
        usable = tf.ones_like(classes, tf.bool) & tf.equal(example.get(FAULT, ""), "")
        if self._config.skip_crowd_during_training:
            usable &= ~example["groundtruth_is_crowd"]
        return example["image"], example["groundtruth_boxes"], classes, weights_of(example), usable

    def _prepared(
        self,
        image: tf.Tensor,
        boxes: tf.Tensor,
        classes: tf.Tensor,
        weights: tf.Tensor,
        usable: tf.Tensor,
    ) -> LabelledCanvas:
        original, keep = tf.shape(image)[:2], tf.where(usable)[:, 0]
        image = shrink_to(image, (MAX_OVERSIZE * self._size[0], MAX_OVERSIZE * self._size[1]))
        original = tf.cast(original, tf.float32)
        info = ImageInfo(original, original, tf.ones(2), tf.zeros(2))
        classes = tf.cast(tf.gather(classes, keep), tf.float32)
        return LabelledCanvas(
            image, tf.gather(boxes, keep), classes, tf.gather(weights, keep), tf.stack(info)
        )

    def _composed(
        self, sources: list[LabelledCanvas], seed: tf.Tensor, is_mosaic: tf.Tensor
    ) -> LabelledCanvas:
        config, (layout_seed, colour_seed) = self._config, random.split(seed, 2)
        originals = tf.stack([sources[i % len(sources)].image_info[0] for i in range(4)])
        draws = _Draws(layout_seed)
        images, tiles = [source.image for source in sources], self._single(originals, draws)
        if len(sources) > 1:
            mosaic = self._mosaic(originals, draws).on_whole_pixels(images, self._size)
            pairs = zip(mosaic, tiles, strict=True)
            tiles = Tiles(*(tf.where(is_mosaic, *pair) for pair in pairs))

        colours = random.uniform(colour_seed, [3], -1.0, 1.0)
        image = paint(images, tiles, self._size, lambda pixels: self._recoloured(pixels, colours))
        boxes = tf.concat([source.boxes for source in sources], axis=0)
        classes = tf.concat([source.classes for source in sources], axis=0)
        weights = tf.concat([source.weights for source in sources], axis=0)
        tile = tf.concat([tf.fill(tf.shape(s.classes), i) for i, s in enumerate(sources)], axis=0)
        boxes, keep = place_boxes(boxes, tile, tiles, self._size, config.area_thresh)
        keep = tf.where(keep)[:, 0]

        canvas = tf.constant(self._size, tf.float32)
        own = ImageInfo(originals[0], canvas, tiles.size[0] / originals[0], -tiles.corner[0])
        whole = ImageInfo(canvas, canvas, tf.ones(2), tf.zeros(2))
        info = tf.where(is_mosaic, tf.stack(whole), tf.stack(own))
        boxes, classes, weights = (tf.gather(values, keep) for values in (boxes, classes, weights))
        return LabelledCanvas(image, boxes, classes, weights, info)

    def _single(self, originals: tf.Tensor, draws: "_Draws") -> Tiles:
        config, canvas = self._config, tf.constant(self._size, tf.float32)
        size, start, extent = self._framed(originals, config, draws.zoom(config), draws)
        room = canvas - extent
        place = room / 2 + config.aug_rand_translate * draws.shift * canvas
        if config.random_pad:
            place = tf.where(room > 0, room * draws.place, place)
        window = tf.concat([place, place + extent], axis=1)
        return Tiles(canvas, place - start, size, window, draws.flips & config.random_flip)

    def _mosaic(self, originals: tf.Tensor, draws: "_Draws") -> Tiles:
        config, mosaic = self._config, self._config.mosaic
        canvas, mode = tf.constant(self._size, tf.float32), mosaic.mosaic_crop_mode
        zoom, middle, reach = 0.5, canvas / 2, 0.0
        if mode is not None:
            zoom = draws.zoom(mosaic)
            middle += config.aug_rand_translate * draws.shift * canvas
            reach = 0.5 - mosaic.mosaic_center if mode == "crop" else 2 * mosaic.mosaic_center
        joint = tf.round(middle + zoom * reach * (2 * draws.place - 1) * canvas)
        size, start, extent = self._framed(originals, mosaic, zoom, draws)
        place = joint - extent * (1 - tf.constant(QUARTERS, tf.float32))
        window = tf.concat([place, place + extent], axis=1)
        if mode == "crop":
            half = zoom * canvas / 2
            window = tf.clip_by_value(window, corners(middle - half), corners(middle + half))
        joint = tf.clip_by_value(joint, 0.0, canvas)
        return Tiles(joint, place - start, size, window, draws.flips & config.random_flip)

    def _framed(
        self, originals: tf.Tensor, scaling: ScaleRange, zoom: tf.Tensor | float, draws: "_Draws"
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Puts a frame around each image, moves its sides, and scales it to `zoom` canvases.

        Gives the image's size, and the start and extent of its part in the frame, all in pixels.
        """
        canvas, margin = tf.constant(self._size, tf.float32), 0.0
        if self._config.letter_box:
            factors = canvas / originals
            margin = (factors / tf.reduce_min(factors, axis=1, keepdims=True) - 1) / 2
        low = scaling.jitter * draws.sides[:, :2] - margin
        high = tf.maximum(1 + scaling.jitter * draws.sides[:, 2:] + margin, low + 0.05)
        size = zoom * canvas / (high - low)
        start = tf.maximum(low, 0.0) * size
        return size, start, tf.minimum(high, 1.0) * size - start

    def _recoloured(self, pixels: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
        config = self._config
        amounts = config.aug_rand_saturation, config.aug_rand_brightness
        if not (config.aug_rand_hue or any(amounts)):
            return pixels
        gains = (self._gain(a, draws[at]) if a else tf.ones(()) for at, a in enumerate(amounts, 1))
        return recolour_bytes(pixels, config.aug_rand_hue * draws[0], *gains)

    def _gain(self, amount: float, draw: tf.Tensor) -> tf.Tensor:
        if self._darknet:
            return (1 + tf.abs(draw) * (amount - 1)) ** tf.sign(draw)
        return tf.maximum(1 + amount * draw, 0.0)


class _Draws:
    """The chances that decide one scene's layout."""

    def __init__(self, seed: tf.Tensor) -> None:
        parts = tf.split(random.uniform(seed, [25]), [16, 4, 2, 2, 1])
        self.sides, self.flips = tf.reshape(2 * parts[0] - 1, [4, 4]), parts[1] < 0.5
        self.shift, self.place, self._zoom = 2 * parts[2] - 1, parts[3], parts[4]

    def zoom(self, scaling: ScaleRange) -> tf.Tensor:
        return scaling.aug_scale_min + self._zoom * (scaling.aug_scale_max - scaling.aug_scale_min)


def _mixed(
    scene: LabelledCanvas, other: LabelledCanvas, share: tf.Tensor, is_mixed: tf.Tensor
) -> LabelledCanvas:
    def blended() -> LabelledCanvas:
        return scene._replace(
            image=blend(scene.image, other.image, share),
            boxes=tf.concat([scene.boxes, other.boxes], axis=0),
            classes=tf.concat([scene.classes, other.classes], axis=0),
            weights=tf.concat([scene.weights, other.weights], axis=0),
        )

    return branches.cond(is_mixed, blended, lambda: scene)
