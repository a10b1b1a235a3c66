"""What a transform takes and gives: one picture, and everything that lies on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.ops import patches
from coldframe.ops.affine import Affine
from coldframe.ops.augment.mosaic import survives
from coldframe.ops.boxes import area, centre_and_size, clip_boxes, from_centre_and_size, has_area
from coldframe.ops.transforms.warping import (
    mask_boxes,
    size_of,
    visible_part,
    warp_image,
    warp_planes,
    whole_box,
)

LEAST_SHARE = 0.1
"""An object is dropped unless more of its box than this shows, or one of its keypoints."""
IS_FOCUS = "is_focus"
UNLABELLED = -1
EDGE = 1e-3
"""In pixels. Rounding puts a point on the picture's edge this far to either side."""


class Sample(NamedTuple):
    """An image and its n objects of P parts. Places are float32 pixels, y before x.

    Labels that the data lacks are empty: n or P is 0, or their height and width are.
    """

    image: tf.Tensor
    """[h, w, 3] uint8."""
    size: tf.Tensor
    """h and w. Unlike `tf.shape(image)`, it does not make a chain of affines draw the pixels."""
    boxes: tf.Tensor
    """[n, 4] ymin, xmin, ymax, xmax."""
    keypoints: tf.Tensor
    """[n, P, 2]."""
    visibility: tf.Tensor
    """[n, P]: 0 for unlabelled, 1 for occluded and 2 for visible."""
    masks: tf.Tensor
    """[n, h, w], 0 outside each object. Stock tasks keep theirs in `objects`, as `ops.patches`."""
    label_image: tf.Tensor
    """[h, w] signed integers: each pixel's class, or UNLABELLED."""
    objects: dict[str, tf.Tensor]
    """All else with a row for each object, such as `classes`, `weights`, `area` and `is_crowd`."""
    focus: tf.Tensor
    """The box that the model will see: the whole picture, or the object marked `is_focus`."""
    mirror_order: tf.Tensor
    """[P]: each part's partner in a mirror."""

    @property
    def centre(self) -> tf.Tensor:
        """Of the focus."""
        return centre_and_size(self.focus)[0]

    def replace(self, **changes: Any) -> "Sample":
        """With these fields changed. A new image does not move the labels: `warp` does."""
        if "image" in changes:
            changes["size"] = size_of(changes["image"])
            if IS_FOCUS not in self.objects:
                changes["focus"] = whole_box(changes["size"])
        return self._replace(**changes)

    def keep(self, is_kept: tf.Tensor) -> "Sample":
        """Only the objects for which the [n] mask holds, with all that belongs to them."""
        rows = tf.where(is_kept)[:, 0]
        kept = tf.nest.map_structure(lambda values: tf.gather(values, rows), self._per_object())
        return self._replace(**kept)

    def join(self, others: Sequence["Sample"]) -> "Sample":
        """This picture, with the objects of `others` after its own.

        A pixel to which two of them give different classes becomes UNLABELLED.
        """
        parts = [sample._per_object() for sample in (self, *others)]
        joined = tf.nest.map_structure(lambda *values: tf.concat(values, 0), *parts)
        if is_present(self.label_image):
            stack = tf.stack([sample.label_image for sample in (self, *others)])
            top = tf.reduce_max(stack, axis=0)
            agree = tf.reduce_all((stack == top) | (stack == UNLABELLED), axis=0)
            joined["label_image"] = tf.where(agree, top, tf.cast(UNLABELLED, top.dtype))
        return self._replace(**joined)

    def warp(self, affine: Affine, size: tf.Tensor | None = None) -> "Sample":
        """Pixels and labels mapped onto a canvas of `size`, by default the present one."""
        size = self.size if size is None else whole_pixels(size)
        image = warp_image(self.image, affine.matrix, size)
        return self.moved(affine, size, whole_box(size))._replace(image=image, size=size)

    def moved(self, affine: Affine, size: tf.Tensor, window: tf.Tensor) -> "Sample":
        """Only the labels mapped onto a canvas of `size`, and cut to the box `window` on it."""
        (a, b, _), (c, d, _) = (tf.unstack(row, 3) for row in tf.unstack(affine.matrix, 2))
        growth, parts = a * d - b * c, self.mirror_order.shape[0]
        whole, boxes = affine.boxes(self.boxes), visible_part(self.boxes, affine.matrix, window)
        is_kept = survives(boxes, whole, LEAST_SHARE)
        points, visibility, objects = self.keypoints, self.visibility, dict(self.objects)
        if parts:
            order = tf.where(growth < 0, self.mirror_order, tf.range(parts))
            points = affine.points(tf.gather(points, order, axis=1))
            is_inside = (points >= window[:2] - EDGE) & (points <= window[2:] + EDGE)
            visibility = tf.gather(visibility, order, axis=1)
            visibility = tf.where(tf.reduce_all(is_inside, axis=2), visibility, 0)
            points = tf.where(visibility[..., None] > 0, points, 0.0)
            is_kept |= tf.reduce_any(visibility > 0, axis=1) & has_area(boxes)
        if "area" in objects:
            # Beside keypoints an area stands for the object's scale, which a cut does not change.
            share = 1.0 if parts else area(boxes) / area(whole)
            objects["area"] = objects["area"] * tf.abs(growth) * share
        focus = window
        if IS_FOCUS in objects:
            # Were the focus to grow with its object, the model would see no zoom.
            centre, extent = centre_and_size(affine.boxes(self.focus[None])[0])
            focus = from_centre_and_size(centre, extent / tf.sqrt(tf.abs(growth)))
            focus = clip_boxes(focus, window[2:])
        masks, label_image = self.masks, self.label_image
        if is_present(masks):
            # A mask gives the box, which turning would loosen. A crowd may have no mask.
            has_mask = has_area(mask_boxes(masks))
            masks = warp_planes(masks, affine, size, window, 0)
            boxes = tf.where(has_mask[:, None], mask_boxes(masks), boxes)
            is_kept &= has_area(boxes)
        if patches.PATCHES in objects:
            is_upright = tf.math.count_nonzero(affine.matrix[:, :2]) == 2
            is_exact = is_upright & (area(boxes) > (1 - EDGE) * area(whole))
            boxes = _move_patches(objects, affine, window, boxes, is_exact)
            is_kept &= has_area(boxes)
        if is_present(label_image):
            label_image = warp_planes(label_image[None], affine, size, window, UNLABELLED)[0]
        labels = boxes, points, visibility, masks, label_image, objects, focus
        return Sample(self.image, self.size, *labels, self.mirror_order).keep(is_kept)

    def _per_object(self) -> dict[str, Any]:
        keys = "boxes", "keypoints", "visibility", "masks", "objects"
        return {key: getattr(self, key) for key in keys}


def _move_patches(
    objects: dict[str, tf.Tensor],
    affine: Affine,
    window: tf.Tensor,
    boxes: tf.Tensor,
    is_exact: tf.Tensor,
) -> tf.Tensor:
    """Changes `objects`. Gives the boxes, drawn tight around each mask that was turned or cut."""
    own = objects[patches.PATCHES]
    frames = objects[patches.FRAMES] = patches.mapped(objects[patches.FRAMES], affine.matrix)
    shown = own * tf.cast(patches.within(frames, own.shape[1], window), own.dtype)
    objects[patches.PATCHES], around = shown, patches.bounds(shown, frames)
    low, high = tf.maximum(boxes[:, :2], around[:, :2]), tf.minimum(boxes[:, 2:], around[:, 2:])
    return tf.where((is_exact | ~patches.any_set(own))[:, None], boxes, tf.concat([low, high], 1))


def is_present(planes: tf.Tensor) -> bool:
    """Whether the data has these masks, or this label image."""
    return bool(planes.shape[-1] != 0)


def whole_pixels(size: Any) -> tf.Tensor:
    return tf.maximum(tf.round(tf.cast(size, tf.float32)), 1.0)
