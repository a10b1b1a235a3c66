"""The keypoint task's network, heatmap losses and peaks."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.auto import AUTO
from coldframe.configs.data import DataConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.configs.skeleton import Skeleton, coco_person
from coldframe.dataloaders import streams
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.faults import FAULT, NOTES
from coldframe.dataloaders.parser import Labels
from coldframe.errors import ConfigError
from coldframe.models.pretrained.timm import is_pretrained
from coldframe.ops.affine import Affine
from coldframe.ops.tuning import devices
from coldframe.records.classes import ClassTable
from coldframe.records.pixels import IMAGENET, Normalisation
from coldframe.tasks.base import Loss, Model
from coldframe.tasks.images import ImageTask
from coldframe.tasks.keypoints import heatmaps as maps, pictures
from coldframe.tasks.keypoints.config import KeypointTaskConfig
from coldframe.tasks.keypoints.crops import mirror_crops
from coldframe.tasks.keypoints.evaluator import FIGURES, KeypointEvaluator
from coldframe.tasks.keypoints.parser import KeypointParser, skeleton_of
from coldframe.tasks.keypoints.serving import KeypointServing
from coldframe.tasks.keypoints.sizing import derive_crop_size
from coldframe.tasks.keypoints.statistics import KeypointStatistics


class KeypointTask(ImageTask[KeypointTaskConfig]):
    picture_legend = "truth in thin lines"
    main_metric = "median_error_px"
    directions: ClassVar = {name: "lower" if "error" in name else "higher" for name in FIGURES}
    uses_classes = False

    def __init__(self, config: KeypointTaskConfig) -> None:
        super().__init__(config)
        config = self.config
        if config.skeleton is None and config.default_skeleton:
            config.skeleton = coco_person()
        checked_copy(config)  # Some settings must fit the skeleton, which is known only now.
        if config.model.network.type == "hourglass" and is_pretrained(config.init_checkpoint or ""):
            raise ConfigError(
                f'task.init_checkpoint is "{config.init_checkpoint}", but an hourglass has no such '
                "backbone. Set it to null, or to another hourglass run."
            )

    @property
    def skeleton(self) -> Skeleton:
        return skeleton_of(self.config)

    @property
    def normalisation(self) -> Normalisation:
        has_backbone = self.config.model.network.type != "hourglass"
        return super().normalisation if has_backbone else IMAGENET

    def complete_config(self) -> None:
        if self.config.model.input_size == AUTO:
            derive_crop_size(self)

    def build_model(self) -> keras.Model:
        return self.config.model.network.build(self.config.model, len(self.skeleton.names))

    def build_wider_model(self) -> keras.Model:
        return self.config.model.network.build(self.config.model, len(self.skeleton.names) + 1)

    def output_names(self, settings: Mapping[str, Any]) -> list[str | None]:
        return list((settings.get("skeleton") or {}).get("names", ()))

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        detections = None if data.is_training else self.config.detections
        return data.decoder.build(self.skeleton, detections)

    def build_parser(self, data: Any) -> KeypointParser:
        return KeypointParser(
            self.config, data.parser, is_training=data.is_training, dtype=data.dtype
        )

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        settings, stacks, total = self.config.losses, _stacks(outputs), 0.0
        for index, predicted in enumerate(stacks):
            targets = labels["heatmaps"]
            if settings.heatmap_loss == "softmax":
                total += maps.softmax_divergence(predicted, targets, _is_on_canvas(labels))
                continue
            if settings.background == "add" and index + 1 < len(stacks):
                targets += labels["background_heatmaps"] / 2**index
            errors = tf.square(targets - predicted)
            if settings.background == "weight":
                errors *= 1.0 + labels["background_heatmaps"]
            total += 0.5 * tf.reduce_sum(errors, axis=[1, 2])
        if settings.ignore_unlabelled:
            total *= tf.cast(devices.as_index(labels["part_visibilities"]) > 0, tf.float32)
        return {"heatmap_loss": Loss(tf.reduce_sum(total, axis=1))}

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        config, stride = self.config, self.config.model.heatmap_stride
        is_softmax = config.losses.heatmap_loss == "softmax"

        def heatmaps_of(crops: tf.Tensor) -> tf.Tensor:
            last = _stacks(model(crops, training=False))[-1]
            return maps.spatial_softmax(last) if is_softmax else last

        heatmaps = heatmaps_of(inputs)
        if config.flip_average and self.skeleton.flip_pairs:
            widths = labels["extent"][:, 1]
            mirrored = heatmaps_of(mirror_crops(inputs, widths))
            mirrored = tf.gather(mirrored, self.skeleton.mirror_order, axis=3)
            heatmaps = maps.average_mirrored(heatmaps, mirrored, widths / stride)
        cells, scores = maps.find_peaks(heatmaps)
        if is_softmax:
            scores = maps.mass_near(heatmaps, cells, 3 * max(config.heatmaps.cell_sigmas))
        scores = tf.clip_by_value(scores, 0.0, 1.0)
        return {
            "keypoints": Affine(labels["transform"]).inverse().points(cells * stride),
            "keypoint_scores": scores,
            "score": tf.reduce_mean(scores, axis=1),
            "image_size": labels["image_size"],
        }

    def build_evaluator(self) -> KeypointEvaluator:
        threshold, detected = self.config.pck_threshold, self.config.detections.file
        return KeypointEvaluator(self.skeleton, threshold, has_true_boxes=not detected)

    def build_serving(self) -> KeypointServing:
        return KeypointServing(self.serving_parser(), self.config.model, self.skeleton)

    def build_statistics(self, data: DataConfig) -> KeypointStatistics:
        def records() -> Iterator[tuple[int, Mapping[str, int]]]:
            lenient = checked_copy(data)
            lenient.skip_faulty_records = True
            reader = self.build_reader(lenient)

            def summary(serialized: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, Any]:
                record = {FAULT: "", NOTES: {}, **reader.decoder.parse(serialized)}
                return reader.decoder.expand(record).cardinality(), record[NOTES]

            return reader.source.records().map(streams.as_graph(summary)).as_numpy_iterator()

        return KeypointStatistics(self.skeleton, records)

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray:
        return pictures.prediction(example, prediction, self.skeleton)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        crop, labels = self.parser_for(training=True).shown(inputs, labels)
        return pictures.crop_and_heatmaps(crop, labels, self.skeleton)

    def summary_pictures(self, data: DataConfig) -> dict[str, np.ndarray]:
        return pictures.stages(self.build_reader(data), self.build_parser(data), self.skeleton)


def _stacks(outputs: Mapping[str, tf.Tensor]) -> list[tf.Tensor]:
    return [tf.cast(outputs[name], tf.float32) for name in sorted(outputs, key=int)]


def _is_on_canvas(labels: Labels) -> tf.Tensor:
    """Wider than `parts_in_crop`: a part in the last half cell can still be seen."""
    visibility = labels["part_visibilities"]
    points = tf.reshape(labels["parts"], [-1, visibility.shape[1], 2])
    is_inside = tf.reduce_all(tf.abs(points - 0.5) <= 0.5, axis=-1)
    return labels["parts_in_crop"] | (is_inside & (devices.as_index(visibility) > 0))
