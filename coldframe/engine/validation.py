"""One pass over the validation data: every example once, on any number of replicas."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.console import Table
from coldframe.dataloaders.checks import explained
from coldframe.dataloaders.reader import PADDING, Batch, Stream
from coldframe.drawing.sheet import contact_sheet
from coldframe.engine.failures import out_of_memory
from coldframe.engine.learner import Learner
from coldframe.engine.train_step import counts_of
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_analysis import BEST_THRESHOLD
from coldframe.evaluation.intervals import Draws, add_intervals
from coldframe.ops.tuning import internals
from coldframe.progress import progress
from coldframe.tasks.data import Predicted
from coldframe.tasks.serving import SHOWN_FROM

PICTURES = 8
WORST = 9
GOLDEN = 0.618034
"""The multiples of it that come closest above a whole number are spread evenly, however many."""
Observer = Callable[[Any, Any], None]
Ranked = tuple[float, int, Any, Any]
"""A rank, the negated position, the example and its prediction."""


@dataclass
class Evaluation:
    examples: int
    scores: Scores
    data_notes: Counter[str]
    pictures: list[np.ndarray] = field(default_factory=list)
    """Of examples spread over the split, and the same ones each time."""
    worst: list[tuple[str, np.ndarray]] = field(default_factory=list)
    """Pictures with their captions, the worst first."""
    loss_names: list[str] = field(default_factory=list)
    """Those of the metrics that are losses."""
    legend: str = ""
    """How to read the pictures."""
    draws: Draws | None = None
    """The scores of resampled sets of the examples."""

    def sheet(self) -> np.ndarray:
        """The `pictures`, above a line that says how to read them."""
        lowest = self.scores.metrics.get(BEST_THRESHOLD)
        parts = "Predictions" + (f" from a score of {lowest:.3g}" if lowest else ""), self.legend
        return contact_sheet(self.pictures, key="; ".join(filter(None, parts)))

    def line(self, step: int, split: str) -> dict[str, Any]:
        return {"step": step, "split": split, "examples": self.examples, **self.scores.metrics}


class ValidationPass:
    def __init__(self, learner: Learner) -> None:
        self._trained, self._task = learner, learner.task
        self._learner = learner = learner.for_scoring()
        data = learner.config.task.validation_data
        self._reader = self._task.batch_reader(data)
        if learner.cache:
            learner.cache.rows(data, learner.config.runtime.seed)
        self._batches = learner.cluster.strategy.distribute_datasets_from_function(
            lambda context: learner.batches(data, context, Stream())
        )
        # Truth is read apart from the batches, so that it is never cut and may hold strings.
        self._truth = self._reader.examples().prefetch(data.batch_size)
        is_eager = learner.config.runtime.run_eagerly
        self._step = self._gathered if is_eager else tf.function(self._gathered, autograph=False)
        self._load = tf.function(
            lambda example: self._reader.decoder.traced_load(example),
            input_signature=[self._truth.element_spec],
            autograph=False,
        )
        self._loss_names: list[str] = []
        self._offsets: dict[str, float] = {}

    def run(
        self,
        check: Callable[[], None] = lambda: None,
        observe: Observer = lambda *_: None,
        *,
        is_bare: bool = False,
    ) -> Evaluation:
        """Scores the present weights, averaged if EMA is on. `check` runs after each batch.

        `observe` sees each example and its prediction. With `is_bare` there are no pictures or
        intervals. Every worker must call this, and gets the result.
        """
        total, is_chief = self._reader.data.num_examples, self._learner.cluster.is_chief
        size = self._reader.data.batch_size
        with (
            out_of_memory(f"with task.validation_data.global_batch_size={size}. Lower it."),
            self._learner.optimizer.averaged(),
            progress("validation", total, shown=is_chief) as update,
        ):

            def on_batch(examples: int) -> None:
                update(examples)
                check()

            self._learner.take_weights(self._trained)
            return self._run(on_batch, observe, is_bare)

    def _run(self, on_batch: Callable[[int], None], observe: Observer, is_bare: bool) -> Evaluation:
        evaluator = self._task.build_evaluator()
        totals: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        result = Evaluation(0, Scores({}), Counter(), legend=self._task.picture_legend)
        worst: list[Ranked] = []
        spread: list[Ranked] = []
        truth = enumerate(self._truth.as_numpy_iterator())

        def rows() -> Iterator[Predicted]:
            for position, prediction, losses, notes in self._steps(result.scores.notes):
                for name, (total, count) in losses.items():
                    totals.update({name: float(total)})
                    counts.update({name: float(count)})
                result.data_notes.update({name: int(n.sum()) for name, n in notes.items()})
                for row in np.argsort(position)[np.count_nonzero(position == PADDING) :]:
                    example = next(e for index, e in truth if index == position[row])
                    yield example, {name: values[row] for name, values in prediction.items()}
                on_batch(result.examples)

        with explained(self._reader):
            for example, one in self._task.joined(rows()):
                observe(example, one)
                own = -result.examples, example, one
                if error := evaluator and evaluator.update(example, one):
                    _keep(worst, (error, *own), WORST)
                _keep(spread, (-(result.examples * GOLDEN % 1), *own), PICTURES)
                result.examples += 1
        scores = evaluator.result() if evaluator else Scores({})
        if not is_bare and self._learner.cluster.is_chief:
            lowest = scores.metrics.get(BEST_THRESHOLD)
            shown = {SHOWN_FROM: lowest} if lowest else {}
            for _, _, example, one in sorted(spread, key=lambda ranked: -ranked[1]):
                result.pictures += self._draw(example, {**one, **shown})
            for error, _, example, one in sorted(worst, reverse=True):
                caption = f"{example_name(example)}: error {error:.3g}"
                result.worst += [(caption, picture) for picture in self._draw(example, one)]
        means = {k: v / (counts[k] + self._offsets[k] or 1) for k, v in totals.items()}
        terms = {k: means[k] * self._learner.loss_factor for k in self._loss_names if k in means}
        scores.metrics |= means | terms | {"loss": sum(terms.values(), 0.0)}
        result.loss_names = [*terms, "loss"]
        if not scores.tables:
            scores.tables.append(
                Table("Validation", ["Figure", "Score"], [*scores.metrics.items()])
            )
        result.draws, scores.resampling = None if is_bare else add_intervals(scores), None
        scores.notes += result.scores.notes
        result.scores = scores
        return result

    def _steps(self, notes: list[str]) -> Iterator[Any]:
        limit = self._learner.config.trainer.validation_steps
        for index, batch in enumerate(self._learner.cluster.iterate(self._batches)):
            if index == limit:
                data = self._learner.config.task.validation_data
                scored, total = limit * data.batch_size, self._task.epoch_size(data)
                notes.append(
                    f"trainer.validation_steps is {limit}, so {scored:,} of {total:,} examples "
                    "were scored. Set it to -1 for all."
                )
                return
            with internals.brief_optimisation(self._learner.cluster.is_one_cpu):
                results = self._step(batch)
            yield tf.nest.map_structure(lambda value: value.numpy(), results)

    def _gathered(self, batch: Batch) -> Any:
        strategy = self._learner.cluster.strategy
        prediction, losses = strategy.run(
            self._replica, (batch.inputs, batch.labels, batch.position)
        )
        sums = tf.nest.map_structure(lambda v: strategy.reduce("SUM", v, axis=None), losses)
        position, prediction, notes = tf.nest.map_structure(
            lambda value: strategy.gather(value, axis=0), (batch.position, prediction, batch.notes)
        )
        return position, prediction, sums, notes

    def _replica(self, inputs: Any, labels: Any, position: tf.Tensor) -> Any:
        model = self._learner.model
        inputs, labels = self._task.prepare(inputs, labels, training=False)
        outputs = self._learner.outputs(inputs, labels, training=False)

        def remembering(given: Any, training: bool = False) -> Any:
            return outputs if given is inputs else model(given, training=False)

        is_real = position != PADDING
        prediction = self._task.predict(remembering, inputs, labels)
        losses = self._task.compute_losses(labels, outputs)
        self._loss_names, sums = list(losses), {}
        for name, loss in {**self._task.compute_metrics(labels, prediction), **losses}.items():
            self._offsets[name] = loss.offset
            sums[name] = (_real_sum(loss.total, is_real), _real_sum(counts_of(loss), is_real))
        return prediction, sums

    def _draw(self, example: Any, prediction: Any) -> list[np.ndarray]:
        """The task's picture, if it has one."""
        with tf.device("CPU:0"):
            loaded = tf.nest.map_structure(lambda value: value.numpy(), self._load(example))
        picture = self._task.draw(loaded, prediction)
        return [] if picture is None else [picture]


def _keep(highest: list[Ranked], one: Ranked, most: int) -> None:
    (heapq.heappush if len(highest) < most else heapq.heappushpop)(highest, one)


def _real_sum(values: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
    """The sum over real rows. A value for the whole batch is weighted by their share."""
    if values.shape.rank == 1 and values.shape.is_compatible_with(is_real.shape):
        return tf.reduce_sum(tf.where(is_real, values, 0.0))
    return tf.reduce_sum(values) * tf.reduce_mean(tf.cast(is_real, tf.float32))


def example_name(example: Any) -> str:
    name = example.get("file_name") or example.get("source_id")
    return name.decode(errors="replace") if name else f"record {example['record']}"
