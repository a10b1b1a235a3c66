"""Mixup (Zhang et al. 2018) and CutMix (Yun et al. 2019) of two parsed images."""

import tensorflow as tf

from coldframe.dataloaders.parser import Parsed
from coldframe.ops import random
from coldframe.ops.augment.autoaugment import inside
from coldframe.ops.boxes import area, clip_boxes, from_centre_and_size
from coldframe.ops.transforms.colours import blend
from coldframe.ops.transforms.warping import size_of
from coldframe.ops.tuning import branches
from coldframe.tasks.classifier.config import MixupAndCutmix


def mixed(
    own: Parsed, other: Parsed, config: MixupAndCutmix, seed: tf.Tensor, is_multilabel: bool
) -> Parsed:
    """The labels have the shares that their images have of the result."""
    (image, labels), (lent, lent_labels) = own, other
    draw_seed, share_seed = random.split(seed, 2)
    draws, size = random.uniform(draw_seed, [4]), size_of(image)

    def blended() -> tuple[tf.Tensor, tf.Tensor]:
        share = _beta(config.mixup_alpha, share_seed)
        return blend(image, lent, share), share

    def patched() -> tuple[tf.Tensor, tf.Tensor]:
        extent = size * tf.sqrt(1 - _beta(config.cutmix_alpha, share_seed))
        box = tf.round(clip_boxes(from_centre_and_size(draws[2:] * size, extent), size))
        return tf.where(inside(image, box), lent, image), 1 - area(box) / tf.reduce_prod(size)

    is_patch = bool(config.cutmix_alpha) and (
        not config.mixup_alpha or draws[1] < config.switch_prob
    )
    pixels, share = branches.cond(
        draws[0] < config.prob,
        lambda: branches.cond(is_patch, patched, blended),
        lambda: (image, tf.constant(1.0)),
    )
    shares = share * labels["shares"] + (1 - share) * lent_labels["shares"]
    shares = smoothed(shares, config.label_smoothing, is_multilabel)
    return tf.ensure_shape(pixels, image.shape), {"shares": shares}


def smoothed(shares: tf.Tensor, amount: float, is_multilabel: bool) -> tf.Tensor:
    return shares * (1 - amount) + amount / (2 if is_multilabel else shares.shape[-1])


def _beta(alpha: float, seed: tf.Tensor) -> tf.Tensor:
    first, second = tf.unstack(tf.random.stateless_gamma([2], seed, alpha))
    return first / (first + second)
