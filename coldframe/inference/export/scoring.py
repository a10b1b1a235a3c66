"""Scores anything that predicts, on the same share of a run's validation data each time."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.experiment import TaskConfig
from coldframe.dataloaders.checks import explained
from coldframe.dataloaders.faults import FAULT, Fault
from coldframe.dataloaders.parser import as_parser
from coldframe.dataloaders.streams import as_graph
from coldframe.engine.data_checks import checked_reader
from coldframe.engine.train_step import counts_of
from coldframe.errors import ConfigError, DataError
from coldframe.progress import progress
from coldframe.tasks.base import Loss, Task, get_task
from coldframe.tasks.data import Predicted
from coldframe.tasks.serving import Predict


class ValidationSample:
    """At most `limit` examples, spread evenly, since records may be in order of class or scene."""

    def __init__(self, config: TaskConfig, limit: int) -> None:
        """Raises a UserError that says why, if nothing can be scored."""
        if not config.validation_data.is_set:
            raise ConfigError("The model has no validation data.")
        self._task = task = get_task(config)
        self.metric, self._limit, data = task.main_metric, limit, task.resolve().validation_data
        checked_reader(task, "validation_data")
        self.total = total = task.build_reader(data).count()
        self.scored = 0
        """The examples that the latest score is of."""
        self._has_means = type(task).compute_metrics is not Task.compute_metrics
        if self.metric == "loss" or not (self._has_means or task.build_evaluator()):
            raise ConfigError(
                f"The task's main metric is {self.metric}, which predictions do not give. "
                "Set main_metric to a figure of its evaluator or of compute_metrics."
            )
        self._serving, self._reader = task.build_serving(), task.batch_reader(data)
        self._parser = as_parser(task.build_parser(data))
        numbered = self._reader.source.records().enumerate()
        records = numbered.filter(as_graph(lambda at, _: at * limit % max(total, 1) < limit))
        examples = self._reader.examples(records.map(as_graph(lambda _, record: record)))
        self._examples = examples.map(as_graph(lambda e: (e, self._reader.decoder.traced_load(e))))

    def score(self, predict: Predict, title: str) -> float | None:
        """The main metric, as validation finds it. None means undefined."""
        evaluator, self.scored = self._task.build_evaluator(), 0
        means: list[Loss] = []
        with explained(self._reader), progress(title, min(self._limit, self.total)) as update:
            whole = self._task.joined(self._rows(predict, means))
            for example, prediction in itertools.islice(whole, self._limit):
                if evaluator:
                    evaluator.update(example, prediction)
                self.scored += 1
                update(self.scored)
        if not self.scored:
            raise DataError("The validation data holds no sound example. Run `coldframe inspect`.")
        if means:
            count = sum(np.sum(counts_of(mean)) for mean in means) + means[0].offset
            return float(sum(np.sum(mean.total) for mean in means) / (count or 1))
        return evaluator.result().metrics.get(self.metric) if evaluator else None

    def _rows(self, predict: Predict, means: list[Loss]) -> Iterator[Predicted]:
        """If the metric is a plain mean, `means` gains each row's share of it."""
        for tensors in self._examples:
            example, loaded = tf.nest.map_structure(lambda value: value.numpy(), tensors)
            if loaded[FAULT]:
                if self._reader.data.skip_faulty_records:
                    continue
                raise DataError(str(Fault.of(loaded)))
            prediction = self._serving.predict_record(loaded, predict)
            if self._has_means and (mean := self._means(tensors[1], prediction).get(self.metric)):
                means.append(mean)
            yield example, prediction

    def _means(self, loaded: Any, prediction: Any) -> Any:
        parsed = self._parser(loaded, tf.zeros([2], tf.int64))
        batch, found = tf.nest.map_structure(lambda v: tf.expand_dims(v, 0), (parsed, prediction))
        _, labels = self._task.prepare(batch[0], batch[1], training=False)
        return self._task.compute_metrics(labels, found)
