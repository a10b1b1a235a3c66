"""What every box detector shares: scoring, pictures, and the form of its predictions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
import tensorflow as tf

from coldframe.configs.auto import AUTO, settled
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import DetectionTaskConfig
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Parser
from coldframe.datasets.notes import some_of
from coldframe.drawing.boxes import draw_boxes
from coldframe.errors import ConfigError, did_you_mean
from coldframe.evaluation.box_analysis import CONFIDENT
from coldframe.evaluation.box_review import BoxReviewer
from coldframe.evaluation.box_scores import FIGURES
from coldframe.evaluation.box_statistics import BoxStatistics
from coldframe.evaluation.boxes import BoxEvaluator, read_categories
from coldframe.evaluation.statistics import Statistics
from coldframe.ops.boxes import iou
from coldframe.ops.images import ImageInfo
from coldframe.ops.nms import non_max_suppression, take
from coldframe.ops.tuning import devices
from coldframe.records.coco_classes import plain_name
from coldframe.tasks import fitting
from coldframe.tasks.box_sizing import BoxSizing
from coldframe.tasks.placement import Placement
from coldframe.tasks.serving import SHOWN_FROM, Prediction, Selection, Serving, check_threshold
from coldframe.tasks.tile_merging import whole_prediction
from coldframe.tasks.tiling import TiledTask

C = TypeVar("C", bound=DetectionTaskConfig)
EASY_SIDE = 32
"""In pixels, of an object that a detector with anchors finds easily."""
TIE = 2e-6
"""Scores this close, as a share of either, differ only by rounding."""


class DetectionServing(Serving):
    int8_tolerance = 0.25
    """Wider, since weak detections come and go with little effect on AP."""
    per_object: tuple[str, ...] = "boxes", "scores", "classes"

    def __init__(
        self,
        parser: Parser,
        size: tuple[int, int],
        names: Mapping[int, str],
        fit: dict[str, Any],
        lowest_score: float = 0,
    ) -> None:
        super().__init__(parser, size)
        self._names, self._fit, self._lowest_score = names, fit, lowest_score

    def contract(self) -> dict[str, Any]:
        return super().contract() | {
            "boxes": "ymin, xmin, ymax, xmax in pixels of the image given, best first",
            "classes": "ids of `classes`; -1 past num_detections",
            "image_size": "the height and width of the image given",
            "fit": self._fit | {"size": list(self.size or ()), "steps": fitting.steps(self._fit)},
        }

    def placed_back(self, prediction: Prediction, placement: Placement) -> Prediction:
        boxes = placement.to_original(prediction["boxes"])
        return prediction | {"boxes": boxes, "image_size": placement.original}

    def result(self, prediction: Mapping[str, Any]) -> dict[str, Any]:
        """Without the padding, and with `class_names`."""
        count = int(prediction["num_detections"])
        real = {name: prediction[name][:count] for name in self.per_object}
        return {**prediction, **real, "class_names": [self._names[id] for id in real["classes"]]}

    def selection(self, threshold: float | None, classes: Sequence[str] | None) -> Selection:
        check_threshold(threshold)
        ids = list(self._names) if classes is None else [*map(self._id_of, classes)]

        def select(prediction: Mapping[str, Any]) -> dict[str, Any]:
            is_kept = np.isin(prediction["classes"], ids)
            is_kept &= prediction["scores"] >= (threshold or 0)
            kept: dict[str, Any] = {"num_detections": np.int32(is_kept.sum())}
            for name in self.per_object:
                kept[name] = np.full_like(prediction[name], -1 if name == "classes" else 0)
                kept[name][: is_kept.sum()] = prediction[name][is_kept]
            return {**prediction, **kept}

        return select

    def merged(self, windows: np.ndarray, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return whole_prediction(windows, parts)

    def _id_of(self, name: str) -> int:
        for spelling in (str, plain_name):
            for id, own in self._names.items():
                if spelling(own) == spelling(name):
                    return id
        names = list(self._names.values())
        hint = did_you_mean(name, names) or f" It has {some_of(names)}."
        raise ConfigError(f'The detector has no class "{name}".{hint}')

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        """The share of all score that finds no partner, since near ties may swap places."""
        # Rounding decides whether a box at the lowest score is kept.
        clear = self.selection(min(self._lowest_score * (1 + TIE), 1), None)
        first, second = self.result(clear(expected)), self.result(clear(actual))
        total = first["scores"].sum() + second["scores"].sum()
        if not (len(first["scores"]) and len(second["scores"])):
            return float(total > 0)
        overlap = iou(first["boxes"][:, None], second["boxes"][None]).numpy()
        # Boxes clipped to nothing have no overlap, not even with themselves.
        overlap[np.isclose(first["boxes"][:, None], second["boxes"], atol=0.05).all(axis=-1)] = 1
        overlap *= first["classes"][:, None] == second["classes"]
        # Among equal scores, rounding decides which box passes NMS and which is the last to fit.
        ties = np.isclose(first["scores"][:, None], first["scores"], TIE, 0).sum(axis=1) > 1
        ties[-1] |= len(ties) == len(expected["scores"]) > 1
        is_level = np.isclose(first["scores"][:, None], second["scores"], TIE, 0)
        overlap[ties[:, None] & is_level] = 1
        shared = overlap * np.minimum(first["scores"][:, None], second["scores"])
        return float(abs(1 - (shared.max(axis=0).sum() + shared.max(axis=1).sum()) / total))

    def rows(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        rows = super().rows(prediction)
        for row, (ymin, xmin, ymax, xmax) in zip(rows, prediction["boxes"].tolist(), strict=False):
            row |= {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
        return rows

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """In the form of a COCO results list."""
        count = int(prediction["num_detections"])
        rows = (prediction[name][:count].tolist() for name in ("boxes", "scores", "classes"))
        return [
            {
                "category_id": id,
                "category_name": self._names[id],
                "bbox": [round(value, 3) for value in (xmin, ymin, xmax - xmin, ymax - ymin)],
                "score": round(score, 6),
            }
            for (ymin, xmin, ymax, xmax), score, id in zip(*rows, strict=True)
        ]


class DetectionTask(TiledTask[C]):
    main_metric = "AP"
    higher_is_better = True
    directions: ClassVar = dict.fromkeys(FIGURES, "higher")
    outputs_end_groups = True
    serving_class = DetectionServing
    evaluator_class = BoxEvaluator
    picture_legend = "truth in thin lines"

    @property
    def fit(self) -> dict[str, Any]:
        """How the parser places an image in the input, which users of a fixed size must copy.

        `place` is top_left, centre or stretch, `padding` an RGB colour, and `interpolation`
        bilinear, antialiased or area. `fitting` says what each means.
        """
        raise NotImplementedError

    @property
    def lowest_score(self) -> float:
        """The score up to which `predict` drops a box."""
        return 0

    def resolve(self) -> C:
        config: Any = super().resolve()
        if config.tile == AUTO:
            BoxSizing(self).derive_tile(EASY_SIDE)
        if config.max_num_eval_detections == AUTO:
            config.max_num_eval_detections = max(config.model.most_detections, 100)
        return self.config

    def build_serving(self) -> DetectionServing:
        parser, size, names = self.serving_parser(), self.config.model.size, self.classes.names
        return self.serving_class(parser, size, names, self.fit, self.lowest_score)

    def detections(
        self,
        boxes: tf.Tensor,
        scores: tf.Tensor,
        outputs: tf.Tensor,
        info: ImageInfo,
        choose: Callable[..., tuple[tf.Tensor, tf.Tensor]] = non_max_suppression,
        extras: Callable[[tf.Tensor], dict[str, tf.Tensor]] = lambda kept: {},
        **nms: Any,
    ) -> dict[str, tf.Tensor]:
        """A detector's prediction, from [B, K] candidates in the input's pixels.

        `boxes` come out in original pixels and `classes` as source ids, best first. Rows past
        `num_detections` hold zeros and class -1. `extras` adds to it, given the kept candidates.
        """
        ids = self.classes.ids_by_output
        id_type = tf.int32 if max(ids) < 2**31 else tf.int64
        classes = tf.gather(
            tf.constant(ids, tf.int64 if devices.is_plain_gpu() else id_type), outputs
        )
        scores = tf.where(classes >= 0, scores, 0.0)
        kept, is_real = choose(boxes, scores, outputs, **nms)
        return extras(kept) | {
            "boxes": info.to_original(take(boxes, kept)) * tf.cast(is_real, tf.float32)[..., None],
            "scores": tf.where(is_real, take(scores, kept), 0.0),
            "classes": tf.cast(tf.where(is_real, take(classes, kept), -1), id_type),
            "num_detections": tf.cast(tf.reduce_sum(devices.as_index(is_real), axis=1), tf.int32),
            "image_size": info.original,
        }

    def stated_names(self) -> dict[int, str] | None:
        path, stated = self.config.annotation_file, self.config.model.num_classes
        is_own_numbering = self.config.train_data.tfds_name or self.config.validation_data.tfds_name
        if not path or stated is None or is_own_numbering:
            return None
        return read_categories(path)

    def build_evaluator(self) -> BoxEvaluator:
        config = self.config
        return self.evaluator_class(
            self.classes.names,
            config.annotation_file or None,
            settled(config.max_num_eval_detections),
            config.ignore_difficult,
        )

    def build_reviewer(self) -> BoxReviewer:
        return BoxReviewer(self.classes.names, self.config.score_threshold)

    def build_statistics(self, data: DataConfig) -> Statistics:
        limit = getattr(data.parser, "max_num_instances", None)
        has_anchors = type(self).anchor_fit is not DetectionTask.anchor_fit
        anchor_fit = self.anchor_fit if has_anchors else None
        return BoxStatistics(self.classes.names, limit, anchor_fit, self._zoom)

    def _zoom(self, image_size: np.ndarray) -> np.ndarray:
        """Without augmentation. A detector that does not state its `fit` keeps proportions."""
        seen = np.minimum(image_size, self._tile_shape or image_size)
        zooms = np.asarray(self.config.model.size / seen)
        is_stretched = type(self).fit is not DetectionTask.fit and self.fit["place"] == "stretch"
        return zooms if is_stretched else zooms.min(keepdims=True)

    def anchor_fit(self, sizes: np.ndarray, image_size: np.ndarray) -> np.ndarray:
        """For [n, 2] box heights and widths in an image, the best IoU that an anchor can have."""
        raise NotImplementedError

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray:
        """Confident detections with their scores, over the truth in thin lines."""
        image, names = example["image"], self.classes.names
        truth = example.get("groundtruth_boxes", np.zeros((0, 4))) * np.tile(image.shape[:2], 2)
        truth_ids = example.get("groundtruth_classes", [])
        if len(truth):
            image = draw_boxes(image, truth, [""] * len(truth), truth_ids, thin=True)
        shown = prediction["scores"] >= prediction.get(SHOWN_FROM, CONFIDENT)
        shown &= prediction["classes"] >= 0
        ids, scores = prediction["classes"][shown], prediction["scores"][shown]
        if "track_ids" in prediction:
            tracks = prediction["track_ids"][shown]
            texts = [f"{names[id]} #{track}" for id, track in zip(ids, tracks, strict=True)]
            return draw_boxes(image, prediction["boxes"][shown], texts, tracks)
        texts = [f"{names[id]} {score:.2f}" for id, score in zip(ids, scores, strict=True)]
        return draw_boxes(image, prediction["boxes"][shown], texts, ids, legend=names)

    def draw_objects(self, image: np.ndarray, boxes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Draws pixel boxes by model index, leaving out padding."""
        ids = [self.classes.ids_by_output[output] for output in outputs[outputs >= 0]]
        names = self.classes.names
        return draw_boxes(image, boxes[outputs >= 0], [names[i] for i in ids], ids, legend=names)
