"""The Task contract: what to learn, from which data, and how to judge it.

A task has no training step. The trainer runs

    inputs, labels = task.prepare(inputs, labels, training=True)
    losses = task.compute_losses(labels, model(inputs, training=True))

on each replica, and owns gradients, loss scaling, clipping, decay and averaging.
"""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import keras
import numpy as np
import tensorflow as tf

from coldframe import registry
from coldframe.configs import class_table
from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.loading.loader import checked
from coldframe.dataloaders.class_scan import scan_classes
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.tfds import tfds_decoder
from coldframe.dataloaders.parser import Labels, ParseFunction, Parser, as_parser
from coldframe.dataloaders.reader import Batch, Reader, Stream
from coldframe.evaluation.base import Evaluator
from coldframe.evaluation.statistics import Statistics
from coldframe.records.classes import ClassInfo, ClassTable
from coldframe.tasks import resolution
from coldframe.tasks.serving import Given, Serving, read_pixels

__all__ = ["Given", "Loss", "Model", "Task", "get_task", "read_pixels"]

C = TypeVar("C", bound=TaskConfig)
InputContext: TypeAlias = tf.distribute.InputContext
Model = Callable[..., Any]
Direction = Literal["higher", "lower"]


class Loss(NamedTuple):
    """One term of the objective: `sum(total) / (sum(count) + offset)`.

    The trainer takes both sums over the whole update, so the objective does not depend on how a
    batch is spread over replicas or accumulated. Give one value per example, as [B], so that
    validation can leave out the rows that pad its last batch.
    """

    total: tf.Tensor
    count: tf.Tensor | None = None  # type: ignore[assignment]  # Hides tuple.count.
    """None counts the entries of `total`, which makes the term their mean."""
    offset: float = 0.0


class Task(Generic[C]):
    """Subclasses write `build_model`, `build_parser` and `compute_losses`."""

    main_metric = "loss"
    """Picks the best checkpoint, unless the config names another metric."""
    higher_is_better = False
    directions: ClassVar[Mapping[str, Direction]] = {}
    """Which way each other metric is better. `AP/cat` goes with `AP`; losses need no entry."""
    uses_classes = True
    outputs_end_groups = False
    """Whether a weight with several rows for each class has them in groups, such as one for each
    anchor, that each end with all the classes in order. If so they carry over between runs."""
    gathers_batch = False
    """Whether `compute_losses` exchanges tensors between replicas."""

    def __init__(self, config: C) -> None:
        self.config = checked(config)
        """The task's own copy, which gains the values that are derived from the data."""
        self._decoders: dict[str, Decoder] = {}
        self._sources = resolution.DatasetSources(self.config)
        class_table.apply_label_map(self.config)
        resolution.fit_backbone_to_weights(self.config)

    def build_model(self) -> keras.Model:
        """A built model. Sub-models named backbone, decoder and head can be initialised alone."""
        raise NotImplementedError

    def build_parser(self, data: DataConfig) -> Parser | ParseFunction:
        raise NotImplementedError

    def compute_losses(self, labels: Labels, outputs: Any) -> Mapping[str, Loss]:
        """The terms of the objective by name, in float32."""
        raise NotImplementedError

    def prepare(self, inputs: Any, labels: Labels, training: bool = True) -> tuple[Any, Labels]:
        """Work on a batch that is cheaper on the device than in the input pipeline."""
        return inputs, labels

    def predict(self, model: Model, inputs: Any, labels: Labels) -> dict[str, tf.Tensor]:
        """Named results of a prepared batch, for scoring, pictures and export alike.

        `labels` tells the geometry of the inputs; its annotations must not be used.
        """
        outputs = model(inputs, training=False)
        return dict(outputs) if isinstance(outputs, Mapping) else {"outputs": outputs}

    def compute_metrics(self, labels: Labels, prediction: Any) -> Mapping[str, Loss]:
        """Validation figures that are plain means, such as accuracy. Others need an evaluator."""
        return {}

    def build_evaluator(self) -> Evaluator | None:
        """A new evaluator for one pass. Without one, validation reports losses and means."""
        return None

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

    def build_serving(self) -> Serving:
        """How `coldframe predict` and exports feed this task."""
        return Serving(self.serving_parser(), getattr(self.config.model, "size", None))

    def serving_parser(self) -> Parser:
        """The validation parser in its device form, which builds no targets."""
        data = checked(self.config.validation_data)
        data.parser.targets = "device"
        return as_parser(self.build_parser(data))

    @property
    def l2_weight_decay(self) -> float:
        """The trainer adds this times each kernel to its gradient."""
        return getattr(getattr(self.config, "losses", None), "l2_weight_decay", 0.0)

    def direction_of(self, metric: str) -> Direction | None:
        if metric.partition("/")[0] == self.main_metric:
            return "higher" if self.higher_is_better else "lower"
        return self.directions.get(metric) or self.directions.get(metric.partition("/")[0])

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

    def resolve(self) -> C:
        """Derives all that the config leaves to the data. A run saves the result."""
        if self.uses_classes and not self.config.classes:
            names = self.stated_names() or scan_classes(self._unlabelled_reader(), self.config)
            if names:
                class_table.set_classes(self.config, names, "the data")
        return self.config

    def stated_names(self) -> dict[int, str] | None:
        """Class names by id from somewhere other than a label map or the records."""
        return None

    @functools.cached_property
    def classes(self) -> ClassTable:
        with tf.init_scope():  # It may read records, and may first be wanted within a trace.
            Task.resolve(self)
        return class_table.class_table(self.config) or ClassTable([], 0)

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        """The decoder of the TFDS dataset, or the one that `data.decoder` chooses."""
        return tfds_decoder(data, classes) if data.tfds_name else data.decoder.build(classes)

    def build_reader(self, data: DataConfig) -> Reader:
        data = self._sources.resolve(checked(data))
        # Readers of one split share a decoder, and so what it has traced.
        classes = self.classes if self.uses_classes else None
        kind = repr((data.is_training, data.decoder, data.tfds_name, data.tfds_data_dir))
        kind += repr(self.config.model)
        if kind not in self._decoders:
            self._decoders[kind] = self.build_decoder(data, classes)
        return Reader(data, self._decoders[kind])

    def build_inputs(
        self, data: DataConfig, input_context: InputContext | None = None
    ) -> tf.data.Dataset:
        """Batches of (inputs, labels): endless for training, one whole pass otherwise."""
        return self.build_reader(data).dataset(self.build_parser(data), input_context)

    def build_batches(
        self, data: DataConfig, input_context: InputContext | None, stream: Stream
    ) -> tf.data.Dataset:
        """`build_inputs` as the trainer reads it: padded, and with places in the stream."""
        if type(self).build_inputs is Task.build_inputs:
            return self.build_reader(data).batches(self.build_parser(data), input_context, stream)
        size = (input_context or InputContext()).get_per_replica_batch_size(data.global_batch_size)

        def number(index: tf.Tensor, batch: tuple[Any, Labels]) -> Batch:
            rows = tf.shape(tf.nest.flatten(batch)[0], tf.int64)[0]
            return Batch(*batch, index * size + tf.range(rows), {})

        numbered = self.build_inputs(data, input_context).enumerate().map(number)
        return numbered.skip(stream.start // size)

    def _unlabelled_reader(self) -> Reader | None:
        """A reader that accepts any class, of the training data or else the validation data."""
        for data in (self.config.train_data, self.config.validation_data):
            if resolution.is_present(data) or (data.is_set and not self.config.model.num_classes):
                return Reader(data, self.build_decoder(data, None))
        return None


def get_task(config: TaskConfig) -> Task[Any]:
    """The task that `config` describes, such as `get_task(get_experiment(...).task)`."""
    return registry.task_class(config)(config)
