"""The optional parts of a Task: pictures, serving, and what its weights stand for."""

import copy
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from coldframe.configs.data import DataConfig
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Labels, Parser, as_parser
from coldframe.evaluation.statistics import Statistics
from coldframe.evaluation.suspects import Reviewer
from coldframe.records.classes import ClassInfo, ClassTable
from coldframe.tasks.data import C, TaskData
from coldframe.tasks.serving import Serving


class TaskPictures:
    picture_legend = ""
    """How to read the pictures of `draw`, for the report and `validation.png`."""

    def draw(self, example: Example, prediction: Mapping[str, Any]) -> np.ndarray | None:
        """A uint8 picture of one decoded example and its prediction, both in NumPy.

        In `coldframe predict` the example holds only the inputs, and no annotations.
        """
        return None

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray | None:
        """A uint8 picture of one row of a batch with its labels, for `coldframe inspect`."""
        is_image = isinstance(inputs, np.ndarray) and inputs.ndim == 3 and inputs.shape[2] == 3
        if not is_image or inputs.dtype == np.uint8:
            return inputs if is_image else None
        pixels = inputs.astype(np.float32)
        return (255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8)

    def summary_pictures(self, data: DataConfig) -> dict[str, np.ndarray]:
        """More uint8 pictures of the training data for TensorBoard, besides `draw_input`'s."""
        return {}

    def build_statistics(self, data: DataConfig) -> Statistics | None:
        """What `coldframe inspect` says of the examples, beyond counts and faults."""
        return None

    def build_reviewer(self) -> Reviewer | None:
        """What `coldframe review` ranks suspect labels with."""
        return None


class TaskServing(TaskData[C]):
    def build_serving(self) -> Serving:
        """How `coldframe predict` and exports feed this task."""
        return Serving(self.serving_parser(), getattr(self.config.model, "size", None))

    def serving_parser(self) -> Parser:
        """The validation parser in its device form, which builds no targets."""
        data = copy.deepcopy(self.config.validation_data)
        data.parser.targets = "device"
        return as_parser(self.build_parser(data))


class TaskWeights(TaskData[C]):
    outputs_end_groups = False
    """Whether a weight with several rows for each class has them in groups, such as one for each
    anchor, that each end with all the classes in order. If so they carry over between runs."""

    def build_model(self) -> keras.Model:
        raise NotImplementedError

    @property
    def l2_weight_decay(self) -> float:
        """The trainer adds this times each kernel to its gradient."""
        return getattr(getattr(self.config, "losses", None), "l2_weight_decay", 0.0)

    def output_names(self, settings: Mapping[str, Any]) -> list[str | None]:
        """What each output stands for, under the plain `task` settings of this or another run."""
        size = settings.get("model", {}).get("num_classes") or 0
        if not settings.get("classes"):
            return list(map(str, range(size)))
        names = {entry["output"]: entry["name"] for entry in settings["classes"]}
        return [names.get(output) for output in range(size or len(names))]

    def build_wider_model(self) -> keras.Model:
        """With one more output, which shows the weights that have a row for each."""
        wider, size = copy.copy(self), self.classes.size
        wider.config = copy.deepcopy(self.config)
        wider.config.model.num_classes = size + 1
        wider.classes = ClassTable([ClassInfo(n, str(n), n) for n in range(size + 1)], size + 1)
        return wider.build_model()
