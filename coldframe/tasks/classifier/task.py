"""Classification of whole images."""

import functools
from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.auto import AUTO, derive, settled
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.tfds import tfds_features
from coldframe.dataloaders.parser import Labels
from coldframe.dataloaders.streams import as_graph
from coldframe.drawing.captions import draw_key
from coldframe.drawing.colours import colour_of
from coldframe.ops.tuning import devices
from coldframe.records.classes import ClassTable
from coldframe.tasks import sizing
from coldframe.tasks.base import Direction, Loss, Model
from coldframe.tasks.classifier.config import ClassifierTaskConfig
from coldframe.tasks.classifier.decoder import ClassDecoder, TfdsClassDecoder
from coldframe.tasks.classifier.evaluator import ClassEvaluator
from coldframe.tasks.classifier.mixing import smoothed
from coldframe.tasks.classifier.model import build_classifier
from coldframe.tasks.classifier.parser import ClassifierParser
from coldframe.tasks.classifier.review import ClassReviewer
from coldframe.tasks.classifier.serving import ClassifierServing
from coldframe.tasks.classifier.statistics import ClassStatistics
from coldframe.tasks.images import ImageTask, check_class_weights, class_logits, stored_names

USUAL_SIDE = 256
"""DINOv2 then has the 16 by 16 patches that it mostly learnt from."""
PRIOR = 100
"""The weight of the L2 penalty against the summed loss of all images."""
WHITE, GUESSES_DRAWN, FAINT = (255, 255, 255), 3, 0.05


class ClassifierTask(ImageTask[ClassifierTaskConfig]):
    higher_is_better = True
    directions: ClassVar = dict.fromkeys(["accuracy", "macro_f1", "precision", "recall"], "higher")
    picture_legend = "truth on white"

    @property
    def main_metric(self) -> str:  # type: ignore[override]
        return "mAP" if self._is_multilabel else "accuracy"

    def direction_of(self, metric: str) -> Direction | None:
        return "higher" if metric.endswith("_accuracy") else super().direction_of(metric)

    def complete_config(self) -> None:
        config = self.config
        sizing.derive_flip(self, "train_data.aug_rand_hflip")
        if config.model.input_size == AUTO:
            square, aim = np.full((1, 2), float(USUAL_SIDE)), "the backbone knows their size"
            side = min(sizing.input_size_for(self, square, 1.0, 32, aim)[0])
            reason = (
                "the backbone's usual"
                if side == USUAL_SIDE
                else f"the most that {self.means} allow"
            )
            derive(config, "model.input_size", [side, side, 3], reason)
        if config.losses.l2_weight_decay == AUTO and not config.freeze_backbone:
            derive(config, "losses.l2_weight_decay", 0.0, "the backbone learns too")
        elif config.losses.l2_weight_decay == AUTO:
            count = self.epoch_size(sizing.surveyed_reader(self).data)
            decay, reason = round(PRIOR / max(count, 1), 6), f"{PRIOR} over {count:,} images"
            derive(config, "losses.l2_weight_decay", decay, reason)
        if config.losses.class_weights == AUTO:
            derive(config, "losses.class_weights", self._even_weights(), "each class counts alike")
        check_class_weights(settled(config.losses.class_weights), self.classes)

    def build_decoder(self, data: Any, classes: ClassTable | None) -> Decoder:
        if data.tfds_name:
            return TfdsClassDecoder(tfds_features(data), classes, is_multilabel=self._is_multilabel)
        names = stored_names(data, classes)
        fields = {"image_key": data.image_field_key, "label_key": data.label_field_key}
        return ClassDecoder(classes, is_multilabel=self._is_multilabel, names=names, **fields)

    def build_model(self) -> keras.Model:
        return build_classifier(self.config.model, self.classes.size)

    def build_parser(self, data: Any) -> ClassifierParser:
        return ClassifierParser(self.config.model.size, self.classes.size, data)

    def compute_losses(self, labels: Labels, outputs: Any) -> dict[str, Loss]:
        settings, logits = self.config.losses, tf.cast(outputs, tf.float32)
        shares = smoothed(labels["shares"], settings.label_smoothing, self._is_multilabel)
        weights = tf.constant(settled(settings.class_weights) or [1.0], tf.float32)
        if self._is_multilabel:  # A class's weight goes to the images that have it.
            each = weights * shares * tf.nn.softplus(-logits) + (1 - shares) * tf.nn.softplus(
                logits
            )
            losses = tf.reduce_sum(each, axis=1)
        else:
            losses = tf.nn.softmax_cross_entropy_with_logits(shares, logits)
            losses *= tf.reduce_sum(weights * labels["shares"], axis=1)
        return {"class_loss": Loss(settings.loss_weight * losses)}

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        ids = self.classes.ids_by_output
        logits = class_logits(model(inputs, training=False), self.classes)
        is_wide = max(ids) >= 2**31 or devices.is_plain_gpu()
        best = tf.argmax(logits, axis=1, output_type=devices.index_type())
        return {
            "label": tf.gather(tf.constant(ids, tf.int64 if is_wide else tf.int32), best),
            "probabilities": (tf.sigmoid if self._is_multilabel else tf.nn.softmax)(logits),
        }

    def build_evaluator(self) -> ClassEvaluator:
        top_k = self.config.evaluation.top_k
        return ClassEvaluator(self.classes, top_k, is_multilabel=self._is_multilabel)

    def build_serving(self) -> ClassifierServing:
        return self._serving

    def build_reviewer(self) -> ClassReviewer:
        return ClassReviewer(self.classes, is_multilabel=self._is_multilabel)

    def build_statistics(self, data: Any) -> ClassStatistics:
        return ClassStatistics(self.classes.names)

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray:
        [entry], names = self._serving.entries(prediction), self.classes.names
        likely = [own for own in entry["top"][:GUESSES_DRAWN] if own["score"] >= FAINT]
        lines = [(f"true: {names[id]}", WHITE) for id in example.get("groundtruth_classes", ())]
        for guess in entry.get("labels", likely or [entry]):
            text = f"{guess['category_name']} {guess['score']:.2f}"
            lines.append((text, colour_of(guess["category_id"])))
        return draw_key(example["image"], lines)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        shares = {entry: labels["shares"][entry.output] for entry in self.classes}
        lines = [
            (entry.name + f" {share:.2f}" * bool(share < 1), colour_of(entry.id))
            for entry, share in shares.items()
            if share > FAINT
        ]
        return draw_key(inputs, lines)

    @functools.cached_property
    def _serving(self) -> ClassifierServing:
        return ClassifierServing(self.serving_parser(), self.config, self.classes)

    @property
    def _is_multilabel(self) -> bool:
        """The training data's setting holds for all data, as it decides the loss."""
        return self.config.train_data.is_multilabel

    def _even_weights(self) -> list[float]:
        examples = self.build_reader(self.config.train_data).examples()
        lists = examples.map(as_graph(lambda example: example["groundtruth_outputs"]))
        counts = Counter(n for own in lists.as_numpy_iterator() for n in own.tolist() if n >= 0)
        usual = counts.total() / max(len(counts), 1)
        return [round(usual / (counts[n] or usual or 1), 4) for n in range(self.classes.size)]
