"""The Task contract: what to learn, from which data, and how to judge it.

A task has no training step. The trainer runs

    inputs, labels = task.prepare(inputs, labels, training=True)
    losses = task.compute_losses(labels, model(inputs, training=True))

on each replica, and owns gradients, loss scaling, clipping, decay and averaging.
"""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import keras
import tensorflow as tf

from coldframe import registry
from coldframe.configs.auto import Means
from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.dataloaders.parser import Labels, ParseFunction, Parser
from coldframe.errors import UserError
from coldframe.evaluation.base import Evaluator
from coldframe.tasks.data import C
from coldframe.tasks.optional import TaskPictures, TaskServing, TaskWeights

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


class Task(TaskServing[C], TaskWeights[C], TaskPictures):
    """Subclasses write the first three methods. The bases have defaults for all that is theirs."""

    main_metric = "loss"
    """Picks the best checkpoint, unless the config names another metric."""
    higher_is_better = False
    directions: ClassVar[Mapping[str, Direction]] = {}
    """Which way each other metric is better. `AP/cat` goes with `AP`; losses need no entry."""
    gathers_batch = False
    """Whether `compute_losses` exchanges tensors between replicas."""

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

    def direction_of(self, metric: str) -> Direction | None:
        if metric.partition("/")[0] == self.main_metric:
            return "higher" if self.higher_is_better else "lower"
        return self.directions.get(metric) or self.directions.get(metric.partition("/")[0])


def get_task(config: TaskConfig, means: Means | None = None) -> Task[Any]:
    """The task that `config` describes, with its own copy completed from the data.

    Settings that are `auto` suit the `means`, by default ten minutes on a laptop.
    """
    task: Task[Any] = registry.task_class(config)(config)
    if means:
        task.means = means
    with contextlib.suppress(UserError):  # A task without data has uses. `resolve` raises it.
        task._complete()
    return task
