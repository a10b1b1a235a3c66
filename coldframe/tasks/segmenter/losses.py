"""The cross-entropy of each pixel, as Model Garden has it."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coldframe.ops.bilinear import resize_planes
from coldframe.records.keys import IGNORED_PIXEL
from coldframe.tasks.segmenter.config import SegmenterLosses


def pixel_loss(
    logits: tf.Tensor, masks: tf.Tensor, config: SegmenterLosses, class_weights: Sequence[float]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each image's sum and count, for [B, h, w, C] logits and [B, H, W] outputs."""
    # With classes before rows, every op runs along a long axis.
    planes = tf.transpose(tf.cast(logits, tf.float32), [0, 3, 1, 2])
    masks = tf.cast(masks, tf.float32)
    if config.use_groundtruth_dimension:
        planes = resize_planes(planes, tuple(masks.shape[1:]))
    else:
        for axis in (1, 2):
            length, cells = masks.shape[axis], planes.shape[axis + 1]
            nearest = ((np.arange(cells) + 0.5) * length / cells).astype(np.int32)
            masks = tf.gather(masks, nearest, axis=axis)
    count = planes.shape[1]
    is_own = tf.cast(masks[:, None] == tf.range(count, dtype=tf.float32)[:, None, None], tf.float32)
    shares = is_own * (1 - config.label_smoothing) + config.label_smoothing / count
    losses = tf.reduce_logsumexp(planes, axis=1) - tf.reduce_sum(shares * planes, axis=1)
    counts = tf.cast(masks != IGNORED_PIXEL, tf.float32)
    weights = tf.constant(list(class_weights), tf.float32)[:, None, None]
    losses *= tf.reduce_sum(is_own * weights, axis=1) if class_weights else counts
    if config.top_k_percent_pixels < 1:
        flat = tf.reshape(tf.stop_gradient(losses), [-1])
        kept = tf.cast(config.top_k_percent_pixels * tf.cast(tf.size(flat), tf.float32), tf.int32)
        least = tf.math.top_k(flat, kept := tf.maximum(kept, 1)).values[-1]
        above, tied = (tf.cast(mask, tf.float32) for mask in (losses > least, losses == least))
        # Equal losses share the places that are left.
        left = tf.cast(kept, tf.float32) - tf.reduce_sum(above)
        counts *= above + tied * left / tf.maximum(tf.reduce_sum(tied), 1.0)
    return tf.reduce_sum(losses * counts, [1, 2]), tf.reduce_sum(counts, [1, 2])
