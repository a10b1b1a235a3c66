"""The segmenter's parser."""

import math

import tensorflow as tf

from coldframe.configs.auto import settled
from coldframe.dataloaders.decoder import LABEL_IMAGE, Example
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.transforms import Transforms
from coldframe.ops import images, random
from coldframe.ops.augment.letterbox import resample
from coldframe.ops.augment.mosaic import shrink_to
from coldframe.ops.images import ImageInfo
from coldframe.records.keys import IGNORED_PIXEL
from coldframe.records.pixels import IMAGENET, Normalisation
from coldframe.tasks.segmenter.config import SegmenterDataConfig


class SegmenterParser(ImageParser):
    """Scales an image into the top left of the input, as uint8.

    The labels are `image_info`, and `masks` [H, W]: each pixel's output, or 255 to ignore it.
    """

    def __init__(self, size: tuple[int, int], data: SegmenterDataConfig) -> None:
        self._data, self._crop = data, data.crop_size if data.is_training else []
        height, width = self._crop or data.output_size or size
        self._size = height, width
        self.listed_transforms = Transforms.of(data.parser, data.is_training)
        self._averages = data.tf_resize_method == "area"
        self._most = [math.ceil(side * data.aug_scale_max) for side in self._size]
        if self._averages and data.preserve_aspect_ratio and not self._crop:
            self.fits_in = self._most[0], self._most[1]

    def before_transforms(self, example: Example) -> Example:
        """No larger than it will be seen, and with its labels at the size that it was decoded."""
        if not self.fits_in:
            return example
        labels = example[LABEL_IMAGE]
        most = ImageInfo.fit(tf.shape(labels), (self._most[0], self._most[1])).resized
        image = shrink_to(example["image"], tf.cast(most, tf.int32))
        return example | {"image": image, LABEL_IMAGE: _nearest(labels, tf.shape(image)[:2])}

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        data, image, labels = self._data, example["image"], example.get(LABEL_IMAGE)
        flip, scale, *places = tf.unstack(random.uniform(seed, [6]))
        if self._crop:
            image, labels = self._cropped(image, labels, tf.stack(places[2:]))
        if labels is None and image.shape.is_fully_defined():
            return self._fixed(image)
        size = tf.shape(image if labels is None else labels)[:2]
        zoom = data.aug_scale_min + scale * (data.aug_scale_max - data.aug_scale_min)
        info = self._info(size, *((zoom, tf.stack(places[:2])) if data.is_training else ()))
        is_mirrored = data.is_training and settled(data.aug_rand_hflip) and flip < 0.5
        if self._averages:
            image = shrink_to(image, tf.cast(info.resized, tf.int32))
        pixels = images.to_uint8(images.resize_and_crop(images.mirror(image, is_mirrored), info))
        parsed = {"image_info": tf.stack(info)}
        if labels is not None:
            parsed["masks"] = self._placed(labels, info, is_mirrored)
        return images.pad_image(pixels, self._size), parsed

    def from_device_labels(self, labels: Labels) -> Labels:
        return labels

    def from_device_pixels(
        self, pixels: tf.Tensor, labels: Labels
    ) -> tuple[tf.Tensor, Normalisation]:
        return images.normalise(pixels, ImageInfo.of(labels["image_info"]).extent), IMAGENET

    def _info(self, size: tf.Tensor, *zoom_and_place: tf.Tensor) -> ImageInfo:
        if self._data.preserve_aspect_ratio:
            return ImageInfo.fit(size, self._size, *zoom_and_place)
        info = ImageInfo.fit(tf.constant(self._size), self._size, *zoom_and_place)
        original = tf.cast(size, tf.float32)
        return info._replace(original=original, scale=info.resized / original)

    def _fixed(self, image: tf.Tensor) -> Parsed:
        """In the ops of TFLite and ONNX, which need every size ahead."""
        with tf.init_scope():
            info = self._info(tf.constant(image.shape[:2]))
            height, width = map(int, info.resized.numpy())
            stacked = tf.stack(info).numpy()
        resize = resample if self._averages else tf.image.resize
        pixels = images.pad_image(resize(tf.cast(image, tf.float32), (height, width)), self._size)
        return images.to_uint8(tf.minimum(pixels, 255.0)), {"image_info": tf.constant(stacked)}

    def _placed(
        self, labels: tf.Tensor, info: ImageInfo, is_mirrored: bool | tf.Tensor
    ) -> tf.Tensor:
        """Only the rows and columns that show are taken."""
        resized, start, extent = (
            tf.cast(v, tf.int32) for v in (info.resized, info.offset, info.extent)
        )
        rows, columns = (
            _sources(tf.shape(labels)[axis], resized[axis])[start[axis] :][: extent[axis]]
            for axis in (0, 1)
        )
        columns = tf.where(is_mirrored, tf.shape(labels)[1] - 1 - columns, columns)
        # As a byte, the -1 of an unlabelled pixel is 255.
        shown = tf.cast(_taken(labels, rows, columns), tf.uint8)
        widths = (self._size - extent)[:, None] * [0, 1]
        return tf.ensure_shape(tf.pad(shown, widths, constant_values=IGNORED_PIXEL), self._size)

    def _cropped(
        self, image: tf.Tensor, labels: tf.Tensor, place: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if stretched := self._data.output_size:
            image = images.to_uint8(tf.image.resize(image, stretched))
            labels = _nearest(labels, tf.constant(stretched))
        spare = tf.maximum(tf.shape(labels) - self._crop, 0)
        start = tf.cast(place * tf.cast(spare + 1, tf.float32), tf.int32)
        extent = tf.shape(labels) - spare
        image = images.cut(image, tf.concat([start, start + extent], axis=0))
        return tf.ensure_shape(tf.convert_to_tensor(image), [None, None, 3]), tf.slice(
            labels, start, extent
        )


def _sources(length: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """The old index under each new pixel, rounded as `tf.image.resize` rounds it."""
    step = tf.cast(length, tf.float32) / tf.cast(wanted, tf.float32)
    centres = tf.cast(tf.range(wanted), tf.float32) + 0.5
    return tf.minimum(tf.cast(centres * step, tf.int32), length - 1)


def _taken(labels: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """A gather is fast only where it copies whole rows."""
    return tf.transpose(tf.gather(tf.transpose(tf.gather(labels, rows)), columns))


def _nearest(labels: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return _taken(labels, *(_sources(tf.shape(labels)[axis], size[axis]) for axis in (0, 1)))
