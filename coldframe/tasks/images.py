"""What tasks share whose parser is an ImageParser."""

from typing import Any, TypeVar

from coldframe.configs.experiment import TaskConfig
from coldframe.dataloaders.forms import ImageParser
from coldframe.dataloaders.parser import Labels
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
