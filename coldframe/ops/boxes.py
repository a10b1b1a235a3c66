"""Box arithmetic. Boxes are [..., 4] as ymin, xmin, ymax, xmax."""

import tensorflow as tf

EPSILON = 1e-8
MAX_LOG_SCALE = 4.135166556742356
"""ln(1000 / 16): a decoded box is at most this much larger than its anchor."""


def centre_and_size(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Both [..., 2], as y, x."""
    size = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + 0.5 * size, size


def from_centre_and_size(centre: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.concat([centre - 0.5 * size, centre + 0.5 * size], axis=-1)


def corners(pair: tf.Tensor) -> tf.Tensor:
    """A [..., 2] y, x pair as [..., 4], to scale, shift or bound both corners of a box."""
    pair = tf.cast(pair, tf.float32)
    return tf.concat([pair, pair], axis=-1)


def to_pixels(boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Boxes given as fractions of an image of `size`, in its pixels."""
    # The maximum keeps the graph optimiser from merging this product with a later one, whose
    # other rounding would break ties between equally good anchors unlike Model Garden.
    return tf.maximum(boxes * corners(size), 0.0)


def area(boxes: tf.Tensor) -> tf.Tensor:
    ymin, xmin, ymax, xmax = tf.unstack(boxes, 4, axis=-1)
    return (ymax - ymin) * (xmax - xmin)


def has_area(boxes: tf.Tensor) -> tf.Tensor:
    ymin, xmin, ymax, xmax = tf.unstack(boxes, 4, axis=-1)
    return (ymax > ymin) & (xmax > xmin)


def clip_boxes(boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Keeps boxes within an image of `size`, a height and a width."""
    return tf.maximum(tf.minimum(boxes, corners(size)), 0.0)


def mirror_boxes(boxes: tf.Tensor, width: float | tf.Tensor = 1.0) -> tf.Tensor:
    ymin, xmin, ymax, xmax = tf.unstack(boxes, 4, axis=-1)
    return tf.stack([ymin, width - xmax, ymax, width - xmin], axis=-1)


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Intersection over union of boxes that broadcast against each other."""
    return iou_of_sides(tf.unstack(first, 4, axis=-1), tf.unstack(second, 4, axis=-1))


def iou_of_sides(first: list[tf.Tensor], second: list[tf.Tensor]) -> tf.Tensor:
    """`iou` of boxes held as four tensors, which a loop need unstack only once."""
    height = tf.maximum(tf.minimum(first[2], second[2]) - tf.maximum(first[0], second[0]), 0.0)
    width = tf.maximum(tf.minimum(first[3], second[3]) - tf.maximum(first[1], second[1]), 0.0)
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)]
    overlap = height * width
    return overlap / tf.maximum(areas[0] + areas[1] - overlap, EPSILON)


def generalised_iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """`iou`, less the share of the box around both that neither covers (Rezatofighi et al. 2019).

    A box whose sides have crossed has no area.
    """

    def between(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
        height, width = tf.unstack(tf.nn.relu(high - low), 2, axis=-1)
        return height * width

    (low, high), (other_low, other_high) = tf.split(first, 2, -1), tf.split(second, 2, -1)
    overlap = between(tf.maximum(low, other_low), tf.minimum(high, other_high))
    union = between(low, high) + between(other_low, other_high) - overlap
    hull = between(tf.minimum(low, other_low), tf.maximum(high, other_high))
    return overlap / tf.maximum(union, EPSILON) - (hull - union) / tf.maximum(hull, EPSILON)


def encode_boxes(boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """Offsets that move `anchors` onto `boxes`, both in pixels: dy, dx, ln dh, ln dw."""
    centre, size = centre_and_size(boxes)
    anchor_centre, anchor_size = centre_and_size(anchors)
    # Padding rows have size zero; the floor keeps their logarithm finite.
    scale = tf.maximum(size, EPSILON) / anchor_size
    return tf.concat([(centre - anchor_centre) / anchor_size, tf.math.log(scale)], axis=-1)


def decode_boxes(offsets: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """The inverse of `encode_boxes`."""
    anchor_centre, anchor_size = centre_and_size(anchors)
    size = anchor_size * tf.exp(tf.minimum(offsets[..., 2:], MAX_LOG_SCALE))
    return from_centre_and_size(anchor_centre + offsets[..., :2] * anchor_size, size)
