"""The two forms of a batch of images. Only this module tells them apart.

`parser.targets: host` gives float pixels and a model's finished targets. `device` gives uint8
pixels and padded annotations, and the training step does the rest.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.dataloaders.parser import Labels, Parsed, Parser
from coldframe.ops import images
from coldframe.records.pixels import BYTES, IMAGENET, Normalisation


class ImageParser(Parser):
    """Makes batches in either form, and takes them the rest of the way to a model."""

    host_range = IMAGENET
    """Of the pixels in the host form."""

    def prepare(self, pixels: tf.Tensor, labels: Labels, to: Normalisation) -> Parsed:
        """Float32 pixels in the range `to`, and labels that are the same for both forms."""
        if pixels.dtype != tf.uint8:
            source, labels = self.host_range, self.from_host_labels(labels)
        else:
            pixels, source = self.from_device_pixels(pixels, labels)
            labels = self.from_device_labels(labels)
        return images.normalise(pixels, to=to, source=source), labels

    def shown(self, pixels: np.ndarray, labels: Labels) -> tuple[np.ndarray, Labels]:
        """One row of a batch as `prepare` leaves it, but in NumPy and with uint8 pixels."""
        batch = tf.nest.map_structure(lambda value: tf.constant(value)[None], (pixels, labels))
        inputs, labels = self.prepare(batch[0], batch[1], IMAGENET)
        row = images.denormalise(inputs), labels
        return tf.nest.map_structure(lambda value: value.numpy()[0], row)

    def from_host_labels(self, labels: Labels) -> Labels:
        return labels

    def from_device_labels(self, labels: Labels) -> Labels:
        raise NotImplementedError

    def from_device_pixels(self, pixels: tf.Tensor, labels: Labels) -> tuple[Any, Normalisation]:
        """The finished pixels, and their range."""
        return pixels, BYTES
