"""What tasks share whose parser is an ImageParser."""

from collections.abc import Sequence
from typing import Any, TypeVar

import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.dataloaders.decoders.boxes import ClassNames, chosen_label_map
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.parser import Labels
from coldframe.errors import ConfigError
from coldframe.records.classes import ClassTable
from coldframe.records.pixels import IMAGENET, Normalisation
from coldframe.tasks.base import Task

C = TypeVar("C", bound=TaskConfig)


class ImageTask(Task[C]):
    own_normalisation = IMAGENET
    """For a backbone that leaves it to the task."""

    @property
    def normalisation(self) -> Normalisation:
        model: Any = self.config.model
        return model.backbone.normalisation(self.own_normalisation)

    def parser_for(self, *, training: bool) -> ImageParser:
        parser = self.build_parser(
            self.config.train_data if training else self.config.validation_data
        )
        assert isinstance(parser, ImageParser)
        return parser

    def prepare(self, inputs: Any, labels: Labels, training: bool = True) -> tuple[Any, Labels]:
        return self.parser_for(training=training).prepare(inputs, labels, self.normalisation)


def check_class_weights(weights: Sequence[float], classes: ClassTable) -> None:
    if len(weights) not in (0, classes.size):
        raise ConfigError(
            f"task.losses.class_weights has {len(weights)} numbers. Give one for each of the "
            f"{classes.size} outputs, or auto."
        )


def stored_names(data: DataConfig, classes: ClassTable | None) -> ClassNames | None:
    """None unless the decoder of `data` goes by the class names in the records."""
    if data.decoder.type != "label_map_decoder":
        return None
    return ClassNames(chosen_label_map(data.decoder.get().label_map, classes), classes)


def class_logits(outputs: tf.Tensor, classes: ClassTable) -> tf.Tensor:
    """[..., C] in float32, and so low for outputs without a class that those never win."""
    ids, logits = classes.ids_by_output, tf.cast(outputs, tf.float32)
    if min(ids) < 0:
        logits += [-1e4 * (id < 0) for id in ids]
    return logits
