"""The decoder of tf.Example records that hold one image, its objects and their parts."""

import functools
from collections.abc import Mapping

import tensorflow as tf

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.decoder import Decoder, Example, first, image_id, read_features
from coldframe.dataloaders.decoders.objects import MARGIN, checked_objects
from coldframe.dataloaders.faults import FAULT, NOTES, Check, count, first_of
from coldframe.dataloaders.streams import as_graph
from coldframe.ops.boxes import area, clip_boxes, corners, has_area, iou
from coldframe.records import keys
from coldframe.tasks.keypoints.config import Detections, PartsDecoderConfig
from coldframe.tasks.keypoints.detected_boxes import DetectedBoxes

NO_OBJECT = -1
MATCH_IOU = 0.5
_PARTS = (keys.PART_Y, keys.PART_X, keys.PART_VISIBILITY)
_DTYPES = {
    **dict.fromkeys([keys.ENCODED, keys.IMAGE_ID, keys.SOURCE_ID, keys.FILE_NAME], tf.string),
    **dict.fromkeys([keys.HEIGHT, keys.WIDTH, keys.BOX_COUNT, keys.IS_CROWD], tf.int64),
    **dict.fromkeys([*keys.BOX, keys.AREA, keys.PART_Y, keys.PART_X], tf.float32),
    keys.PART_VISIBILITY: tf.int64,
}


class KeypointDecoder(Decoder):
    """Makes one example of each object that has a labelled part, or of each detected box.

    An example holds `image`, `height`, `width`, `source_id` and `file_name`, then

    - for all n objects of the image, `groundtruth_boxes` [n, 4] and `groundtruth_keypoints`
      [n, P, 2] (y, x) as fractions, `groundtruth_visibility` [n, P], `groundtruth_area` and
      `groundtruth_is_crowd`;
    - its own `crop_box` as fractions, `object_index` (or NO_OBJECT), `box_score` and `has_box`.

    `has_box` is false where a detector found nothing in an image with objects. That example is
    there so that scoring counts them as missed.
    """

    keys = (keys.ENCODED, *keys.BOX, *_PARTS)
    expands = True

    def __init__(self, skeleton: Skeleton, detections: Detections | None = None) -> None:
        self.skeleton, self._names = skeleton, skeleton.names
        self._detections = detections if detections and detections.file else None

    def without_labels(self) -> Decoder:
        return _LenientDecoder(self.skeleton)

    @as_graph
    def parse(self, serialized: tf.Tensor) -> Example:
        features, unreadable = self._read(serialized)
        image, number = first(features[keys.ENCODED]), tf.size(features[keys.YMIN], tf.int64)
        height, width = first(features[keys.HEIGHT], -1), first(features[keys.WIDTH], -1)
        checks: list[Check] = [
            (unreadable, lambda: ["it is not a tf.Example with features of the expected types."]),
            (image == "", lambda: [f"{keys.ENCODED} is missing or empty: it holds no image."]),
            *self._part_checks(features, number),
        ]
        if self._detections:
            needs = f"detected boxes are in pixels, so it needs {keys.HEIGHT} and {keys.WIDTH}."
            checks.append((tf.minimum(height, width) <= 0, lambda: [needs]))
        # With their own numbers as classes, the objects that are kept tell where their parts are.
        objects = checked_objects(
            [features[key] for key in keys.BOX],
            tf.range(number),
            None,
            checks=checks,
            area=features[keys.AREA],
            is_crowd=features[keys.IS_CROWD],
        )
        parts = len(self._names)
        places = objects.pop("groundtruth_classes")[:, None] * parts + list(range(parts))
        y, x, visibility = (tf.gather(features[key], places) for key in _PARTS)
        del objects["groundtruth_outputs"], objects["groundtruth_weights"]
        source_id = first(tf.concat([features[keys.IMAGE_ID], features[keys.SOURCE_ID]], axis=0))
        return objects | {
            "image": image,
            "source_id": image_id(source_id, image),
            "file_name": first(features[keys.FILE_NAME]),
            "height": height,
            "width": width,
            "groundtruth_keypoints": tf.where(visibility[..., None] > 0, tf.stack([y, x], -1), 0.0),
            "groundtruth_visibility": tf.cast(visibility, tf.int32),
            NOTES: objects[NOTES]
            | {"boxes under a pixel, skipped": count(_is_speck(objects, height, width))},
        }

    @as_graph
    def expand(self, record: Example) -> tf.data.Dataset:
        is_wanted = tf.reduce_any(record["groundtruth_visibility"] > 0, axis=1)
        is_wanted &= ~record["groundtruth_is_crowd"]
        if self._detections:
            boxes, indices, scores = self._matched(record, is_wanted)
        else:
            is_wanted &= ~_is_speck(record, record["height"], record["width"])
            indices = tf.cast(tf.squeeze(tf.where(is_wanted), 1), tf.int32)
            boxes = tf.gather(record["groundtruth_boxes"], indices)
            scores = tf.ones_like(indices, tf.float32)
        found = tf.size(indices)
        must_speak = (record[FAULT] != "") | tf.reduce_any(is_wanted)
        boxes = tf.concat([boxes, [[0.0, 0.0, 1.0, 1.0]]], axis=0)
        indices, scores = tf.concat([indices, [NO_OBJECT]], 0), tf.concat([scores, [0.0]], 0)

        def example(row: tf.Tensor) -> Example:
            is_first = tf.cast(row == 0, tf.int32)
            return record | {
                "crop_box": tf.gather(boxes, row),
                "object_index": tf.gather(indices, row),
                "box_score": tf.gather(scores, row),
                "has_box": row < found,
                NOTES: {name: value * is_first for name, value in record[NOTES].items()},
            }

        rows = tf.range(tf.maximum(found, tf.cast(must_speak, tf.int32)))
        return tf.data.Dataset.from_tensor_slices(rows).map(as_graph(example))

    @as_graph
    def load(self, example: Example) -> Example:
        example = super().load(example)
        pixels = example["groundtruth_boxes"] * corners([example["height"], example["width"]])
        stored = example["groundtruth_area"]
        return example | {"groundtruth_area": tf.where(stored > 0, stored, area(pixels))}

    def hint(self, problem: str, serialized: bytes) -> str:
        missing = super().hint(problem, serialized)
        if missing and keys.PART_Y in problem:
            return " These are box records: convert with --format=coco_keypoints." + missing
        return missing if "no image" in problem else ""

    def review(self, serialized: bytes) -> str | None:
        """Another dataset's skeleton, seen in the names that `convert` stores. Renaming is fine."""
        feature = tf.train.Example.FromString(serialized).features.feature
        stored = [n.decode(errors="replace") for n in feature[keys.PART_NAMES].bytes_list.value]
        pairs = list(zip(stored, self._names, strict=False))
        is_moved = any(old != new and old in self._names for old, new in pairs)
        if is_moved or (pairs and all(old != new for old, new in pairs)):
            return (
                f"its parts are {', '.join(stored)}, but task.skeleton.names has "
                f"{', '.join(self._names)}. Use the data.yaml of these records."
            )
        return None

    @functools.cached_property
    def _detected(self) -> DetectedBoxes:
        assert self._detections is not None
        return DetectedBoxes(self._detections, self.skeleton)

    def _matched(self, record: Example, is_wanted: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The detected boxes as fractions, the object that each covers, and their scores."""
        boxes, scores = self._detected.of(record["source_id"], record["file_name"])
        boxes = clip_boxes(boxes / corners([record["height"], record["width"]]), tf.ones([2]))
        usable = has_area(boxes) & (record[FAULT] == "")
        boxes, scores = tf.boolean_mask(boxes, usable), tf.boolean_mask(scores, usable)
        overlaps = iou(boxes[:, None], record["groundtruth_boxes"]) * tf.cast(is_wanted, tf.float32)
        # A first column at the threshold wins for a box that covers no object.
        overlaps = tf.pad(overlaps, [[0, 0], [1, 0]], constant_values=MATCH_IOU)
        return boxes, tf.argmax(overlaps, axis=1, output_type=tf.int32) - 1, scores

    def _read(self, serialized: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        return read_features(serialized, _DTYPES)

    def _part_checks(self, features: Mapping[str, tf.Tensor], number: tf.Tensor) -> list[Check]:
        parts, stated = len(self._names), features[keys.BOX_COUNT]

        def length(key: str) -> Check:
            found = tf.size(features[key], tf.int64)
            return found != number * parts, lambda: [
                *(f"{key} has ", found, " values, but ", number, " objects with the "),
                *(f"{parts} parts of task.skeleton need ", number * parts),
                ". Use the skeleton that belongs to these records.",
            ]

        visibility = features[keys.PART_VISIBILITY]
        is_unknown = (visibility < 0) | (visibility > 2)
        shortest = tf.reduce_min([tf.size(features[key]) for key in _PARTS])
        coordinates = tf.concat([features[key][:shortest] for key in _PARTS[:2]], axis=0)
        # Unlabelled parts may hold anything.
        is_wrong = tf.math.is_nan(coordinates) | (tf.abs(coordinates - 0.5) > 0.5 + MARGIN)
        is_wrong &= tf.tile(visibility[:shortest] > 0, [2])

        def miscounted() -> list[object]:
            return [f"{keys.BOX_COUNT} is ", first(stated, 0), ", but it has ", number, " boxes."]

        def unknown() -> list[object]:
            fix = ". Write 0 for unlabelled, 1 for occluded and 2 for visible."
            return [f"{keys.PART_VISIBILITY} holds ", first_of(visibility, is_unknown), fix]

        def far_off() -> list[object]:
            fix = ", but records hold fractions from 0 to 1. Divide pixels by the image's size."
            return ["a labelled part is at ", first_of(coordinates, is_wrong), fix]

        return [
            (tf.reduce_any(stated != number), miscounted),
            *map(length, _PARTS),
            (tf.reduce_any(is_unknown), unknown),
            (tf.reduce_any(is_wrong), far_off),
        ]


class _LenientDecoder(KeypointDecoder):
    """For prediction: a record without parts gives its boxes, and one without boxes its frame."""

    def _read(self, serialized: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        features, unreadable = super()._read(serialized)
        is_bare = tf.size(features[keys.YMIN]) + tf.size(features[keys.BOX_COUNT]) == 0
        frames = tf.cast(is_bare, tf.int32)
        for key, side in zip(keys.BOX, (0.0, 0.0, 1.0, 1.0), strict=True):
            features[key] = tf.pad(features[key], [[0, frames]], constant_values=side)
        is_unlabelled = tf.size(features[keys.PART_VISIBILITY]) == 0
        missing = tf.where(is_unlabelled, tf.size(features[keys.YMIN]) * len(self._names), 0)
        for key in _PARTS:
            features[key] = tf.pad(features[key], [[0, missing]], constant_values=1)
        return features, unreadable


def _is_speck(objects: Example, height: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Whether each box rounds to no pixel. A record that states no size has no such box."""
    size = corners([height, width])
    return ~has_area(tf.round(objects["groundtruth_boxes"] * size)) & (tf.reduce_min(size) > 0)


def build_decoder(
    config: PartsDecoderConfig, skeleton: Skeleton, detections: Detections | None
) -> Decoder:
    return KeypointDecoder(skeleton, detections)
