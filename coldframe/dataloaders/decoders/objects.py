"""Checks and mends one image's boxes and classes, the same way for every kind of record."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT, NOTES, Check, count, first_fault, first_of
from coldframe.ops.boxes import has_area
from coldframe.ops.lookup import MISSING, lookup_ids
from coldframe.records.classes import ClassTable

MARGIN = 0.5
"""A coordinate this far outside [0, 1] is a box past the edge; further, it is in another unit."""
UNUSED_MARKS = "images whose difficult marks are not one whole number for each box, and go unused"


def checked_objects(
    sides: Sequence[tf.Tensor],
    ids: tf.Tensor,
    classes: ClassTable | None,
    *,
    checks: Sequence[Check] = (),
    area: tf.Tensor | None = None,
    is_crowd: tf.Tensor | None = None,
    weights: tf.Tensor | None = None,
    is_difficult: tf.Tensor | None = None,
    texts: Mapping[str, tf.Tensor] | None = None,
) -> Example:
    """The `groundtruth_*` entries of an example, with its FAULT and NOTES.

    `sides` are the stored lists of ymin, xmin, ymax and xmax. The optional lists may be empty.
    The caller's `checks` come first. An example with a fault keeps no object.
    Training does not need `is_difficult`, so a list of the wrong length gets a note, not a fault.
    `texts` are further optional lists of strings, by their name in the example.
    """
    number, coordinates = tf.size(sides[0]), tf.concat(sides, axis=0)
    optional = {"areas": area, "crowd flags": is_crowd, "weights": weights}
    optional |= {name.replace("_", " "): values for name, values in (texts or {}).items()}
    outputs = ids if classes is None else lookup_ids({c.id: c.output for c in classes}, ids)
    fault = first_fault(
        *checks,
        *(_same_length(number, side, "values in another coordinate list") for side in sides[1:]),
        _same_length(number, ids, "class labels"),
        *(_same_length(number, v, k, or_empty=True) for k, v in optional.items() if v is not None),
        _in_range(coordinates),
        known_ids(ids, outputs <= MISSING, classes),
    )

    def listed(values: tf.Tensor | None, default: float, dtype: tf.DType) -> tf.Tensor:
        """At least `number` long."""
        filler = tf.fill([number], tf.cast(default, dtype))
        return filler if values is None else tf.concat([tf.cast(values, dtype), filler], 0)

    stored = tf.reshape(coordinates[: 4 * tf.where(fault == "", number, 0)], [4, -1])
    stored = tf.stack(tf.unstack(stored, 4), axis=1)
    low, high = tf.split(stored, 2, axis=1)
    ordered = tf.concat([tf.minimum(low, high), tf.maximum(low, high)], axis=1)
    boxes = tf.clip_by_value(ordered, 0.0, 1.0)
    usable = has_area(boxes)
    keep = tf.squeeze(tf.where(usable), 1)
    objects: Example = {
        "groundtruth_boxes": tf.gather(boxes, keep),
        "groundtruth_classes": tf.gather(ids, keep),
        "groundtruth_outputs": tf.gather(outputs, keep),
        "groundtruth_area": tf.gather(listed(area, -1, tf.float32), keep),
        "groundtruth_is_crowd": tf.gather(listed(is_crowd, 0, tf.bool), keep),
        "groundtruth_weights": tf.gather(listed(weights, 1, tf.float32), keep),
        FAULT: fault,
        NOTES: {
            "boxes with min above max, swapped": count(tf.reduce_any(low > high, axis=1)),
            # Less than this is rounding, not a label that moved.
            "boxes past the image's edge, clipped": count(
                usable & tf.reduce_any(tf.abs(boxes - ordered) > 1e-5, axis=1)
            ),
            "boxes without area, dropped": count(~usable),
        },
    }
    for name, values in (texts or {}).items():
        whole = tf.concat([values, tf.fill([number], "")], axis=0)
        objects[f"groundtruth_{name}"] = tf.gather(whole, keep)
    if is_difficult is not None:
        marks, fits = tf.cast(is_difficult, tf.int64) > 0, tf.size(is_difficult) == number
        objects["groundtruth_is_difficult"] = tf.gather(listed(marks & fits, 0, tf.bool), keep)
        objects[NOTES][UNUSED_MARKS] = count(tf.reduce_any(marks) & ~fits)
    return objects


def _same_length(number: tf.Tensor, values: tf.Tensor, what: str, or_empty: bool = False) -> Check:
    found = tf.size(values)
    failed = (found != number) & (found > 0) if or_empty else found != number
    return failed, lambda: [number, " boxes have ", found, f" {what}. Write one for each box."]


def _in_range(coordinates: tf.Tensor) -> Check:
    wrong = tf.math.is_nan(coordinates) | (tf.abs(coordinates - 0.5) > 0.5 + MARGIN)
    return tf.reduce_any(wrong), lambda: [
        "a box coordinate is ",
        first_of(coordinates, wrong),
        ", but records hold fractions from 0 to 1. Divide pixel values by the image's height and "
        "width, and remove boxes that are not numbers.",
    ]


def known_ids(ids: tf.Tensor, unknown: tf.Tensor, classes: ClassTable | None) -> Check:
    where = f"is not in {classes.source}" if classes else "is negative"
    return tf.reduce_any(unknown), lambda: [
        "class id ",
        first_of(ids, unknown),
        f" {where}. Use the label map that belongs to these records, or set "
        "task.model.num_classes to null to take the classes from the data.",
    ]
