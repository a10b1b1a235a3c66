"""YOLO's parser."""

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES, count
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.groundtruths import CUT, groundtruths, numeric_id
from coldframe.dataloaders.images import photo_fit
from coldframe.dataloaders.parser import Labels, Parsed
from coldframe.dataloaders.transforms import Transforms
from coldframe.errors import ConfigError
from coldframe.ops.augment.letterbox import letterbox, letterbox_black
from coldframe.ops.augment.mosaic import MAX_OVERSIZE
from coldframe.ops.boxes import corners, has_area
from coldframe.ops.images import to_uint8
from coldframe.ops.padding import pad_max_instances
from coldframe.records.pixels import UNIT
from coldframe.tasks.yolo.augment import Augmenter, LabelledCanvas, weights_of
from coldframe.tasks.yolo.boxes import Level, to_centres, to_corners
from coldframe.tasks.yolo.config import YoloModel, YoloParserConfig, at_level
from coldframe.tasks.yolo.dense import dense_labels
from coldframe.tasks.yolo.targets import Labeller, Matching, SparseLabels

ROWS_CUT = "assignments cut from full label lists"
UNMATCHED = "objects that no anchor or cell matches"


def build_levels(model: YoloModel) -> dict[str, Level]:
    if model.needs_anchors:
        raise ConfigError(
            "The model's anchors are not fitted yet. List them in anchor_boxes.boxes, or name "
            "data in task.train_data.input_path and use get_task(config.task).config."
        )
    generator, per_level = model.detection_generator, model.anchor_boxes.anchors_per_scale
    anchors = [anchor.box for anchor in model.anchor_boxes.boxes or []]
    levels = {}
    for index, level in enumerate(model.levels):
        stride, own = 2**level, anchors[index * per_level : (index + 1) * per_level]
        levels[str(level)] = Level(
            stride,
            rows=model.size[0] // stride,
            columns=model.size[1] // stride,
            anchors=[[stride, stride]] if model.is_anchor_free else own,
            scale_xy=at_level(generator.scale_xy, level),
            box_type=at_level(generator.box_type, level),
        )
    return levels


def by_key(labels: dict[str, SparseLabels]) -> Labels:
    """`inds`, `upds` and `true_conf`, each a dict by level."""
    return {
        key: {level: getattr(own, key) for level, own in labels.items()}
        for key in SparseLabels._fields
    }


class YoloParser(ImageParser):
    """Fits or augments an image into the model's input, and labels it.

    With `targets: host` the image lies in [0, 1], and the labels are sparse or dense as
    `label_format` says. With `targets: device` it stays uint8, and the labels are padded `bbox`,
    `classes` and `weights`, of which `labeller` makes the sparse ones in the training step.
    """

    host_range = UNIT

    def __init__(
        self,
        model: YoloModel,
        config: YoloParserConfig | None = None,
        *,
        is_training: bool = False,
        dtype: str = "float32",
    ) -> None:
        self._config = config = config or YoloParserConfig()
        self._size, self._is_training, self._dtype = model.size, is_training, dtype
        self.listed_transforms = Transforms.of(config, is_training)
        matching = Matching(
            config.anchor_thresh,
            config.use_tie_breaker,
            config.best_match_only,
            model.darknet_based_model,
            model.anchor_boxes.level_limits,
        )
        self.labeller = Labeller(build_levels(model), matching)
        self.host_only = ("source_id",) if config.label_format == "dense" else ()
        self._may_miss = config.best_match_only or model.is_anchor_free
        if is_training:
            darknet = model.darknet_based_model or model.is_anchor_free
            self._augment = Augmenter(config, model.size, darknet=darknet)
            self.group_size = self._augment.group_size
            if config.targets == "device" and not self.listed_transforms:
                self.fits_in = photo_fit(model.size, MAX_OVERSIZE)

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        """One example alone, and so without mosaic or mixup."""
        if self._is_training:
            return self.parse_group([example], seed, tf.constant(0.0))[0]
        config, is_dense = self._config, self._config.label_format == "dense"
        if is_dense:
            pixels, info = letterbox_black(example["image"], self._size)
        else:
            pixels, info = letterbox(example["image"], self._size, pad=config.letter_box)
        boxes = info.to_input(example["groundtruth_boxes"] * corners(info.original))
        classes = example.get("groundtruth_outputs", example["groundtruth_classes"])
        boxes, classes = boxes / corners(info.output), tf.cast(classes, tf.float32)
        objects = boxes, classes, weights_of(example)
        if is_dense and config.targets == "host":
            return self._dense_form(LabelledCanvas(pixels, *objects, tf.stack(info)), example)
        keep = tf.where(has_area(boxes))[:, 0]
        boxes, classes, weights = (tf.gather(values, keep) for values in objects)
        canvas = LabelledCanvas(pixels, boxes, classes, weights, tf.stack(info))
        image, labels = self._sparse_form(canvas, example["source_id"])
        truth = groundtruths(example, canvas.image_info, config.max_num_instances)
        truth["num_detections"] = truth["num_detections"][0]
        return image, labels | {"groundtruths": truth}

    def parse_group(
        self, examples: list[Example], seed: tf.Tensor, progress: tf.Tensor
    ) -> list[Parsed]:
        if not self._is_training:
            return [self.parse(example, seed) for example in examples]
        label = tf.function(self._sparse_form, autograph=False)  # Traced once for the group.
        canvases = self._augment(examples, seed, progress)
        return [label(canvas, e["source_id"]) for canvas, e in zip(canvases, examples, strict=True)]

    def from_host_labels(self, labels: Labels) -> Labels:
        if "grid_form" not in labels:
            return labels
        return self.from_device_labels(labels | {"bbox": to_corners(labels["bbox"])})

    def from_device_labels(self, labels: Labels) -> Labels:
        objects = labels["bbox"], labels["classes"], labels.get("weights")
        return labels | by_key(self.labeller.labels(*objects))

    def _sparse_form(self, canvas: LabelledCanvas, source_id: tf.Tensor) -> Parsed:
        limit, image = self._config.max_num_instances, canvas.image
        notes = {CUT: tf.maximum(tf.size(canvas.classes) - limit, 0)}
        if self._may_miss:
            notes[UNMATCHED] = count(
                ~self.labeller.is_assigned(canvas.boxes[None], canvas.classes[None])
            )
        labels = {
            "source_id": numeric_id(source_id),
            "bbox": pad_max_instances(canvas.boxes, limit),
            "classes": pad_max_instances(canvas.classes, limit, -1),
            "image_info": canvas.image_info,
            NOTES: notes,
        }
        if self._config.targets == "device":
            labels["weights"] = pad_max_instances(canvas.weights, limit)
            return image if image.dtype == tf.uint8 else to_uint8(image), labels
        sparse, notes[ROWS_CUT] = self.labeller.packed(
            canvas.boxes, canvas.classes, limit, canvas.weights
        )
        return self._unit_range(image), labels | by_key(sparse)

    def _dense_form(self, canvas: LabelledCanvas, example: Example) -> Parsed:
        limit, boxes = self._config.max_num_instances, to_centres(canvas.boxes)
        grids, best = dense_labels(
            boxes, canvas.classes, self.labeller.levels, self._config.use_tie_breaker
        )
        size, number = tf.shape(example["image"]), tf.size(canvas.classes)
        is_crowd = tf.cast(example["groundtruth_is_crowd"], tf.int32)
        return self._unit_range(canvas.image), {
            "source_id": example["source_id"],
            "bbox": pad_max_instances(boxes, limit),
            "classes": pad_max_instances(canvas.classes, limit, -1),
            "area": pad_max_instances(example["groundtruth_area"], limit),
            "is_crowd": pad_max_instances(is_crowd, limit),
            "best_anchors": pad_max_instances(tf.cast(best, tf.float32), limit, -1),
            "height": size[0],
            "width": size[1],
            "num_detections": number,
            "grid_form": grids,
            "image_info": canvas.image_info,
            NOTES: {CUT: tf.maximum(number - limit, 0)},
        }

    def _unit_range(self, pixels: tf.Tensor) -> tf.Tensor:
        # Area resampling can pass 255 by a rounding error.
        pixels = (
            tf.cast(pixels, tf.float32) if pixels.dtype == tf.uint8 else tf.minimum(pixels, 255)
        )
        return tf.cast(pixels / 255, self._dtype)
