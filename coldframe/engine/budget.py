"""Keeps a run to a time budget, by fitting its length to the speed that it really has.

The length is fitted after the first seconds, and again if the speed drifts, as a laptop's does
when it warms up. The whole schedule stretches with it, so it always ends properly.
"""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from coldframe.configs.auto import derive
from coldframe.configs.base import thawed
from coldframe.configs.experiment import TrainerConfig
from coldframe.configs.scaling import stretch
from coldframe.console import log
from coldframe.engine.learner import Learner
from coldframe.errors import ConfigError
from coldframe.progress import duration

AIM = 0.98
"""Of the budget. The rest is for the last tables, and for the process to exit."""
TOLERANCE = 0.04
"""How far the end may drift, as a share of the budget. A new length costs a new trace."""
FIRST_SECONDS, WINDOW_SECONDS = 6.0, 60.0
"""Steps are timed for this long before the first fit, and over about this long afterwards."""
FIRST_STEPS = 100
"""At least so many lie ahead at the start, so that the run cannot end before it is timed."""
FEWEST_STEPS = 20
"""Left after a fit, however late it is, so that the rate can come down."""
SCORING_COST, REPORT_SECONDS = 0.4, 2.0
"""Until an evaluation has been timed, an example is taken to cost this share of training on it."""
SCORING_SHARE = 0.05
"""Of the budget. If an evaluation takes more, `num_evaluations` becomes 1."""
FILLING_SHARE = 0.75
"""Of the time that is left, the most that views of `cached_views: auto` may take."""


class Budget(NamedTuple):
    minutes: float
    started: float
    """By `time.monotonic`."""
    is_ceiling: bool = False
    """Whether it only shortens a run."""

    @classmethod
    def of(cls, minutes: float | None, started: float | None = None) -> "Budget | None":
        if minutes is not None and not 0 < minutes < math.inf:
            raise ConfigError(f"--minutes must be a number above 0, not {minutes:g}.")
        return None if minutes is None else cls(minutes, started or time.monotonic())


class Pacer:
    """Is told what took how long, and changes the learner's schedule when it would end wrongly.

    Every new length is scaled from the `written` one, so that rounding does not add up. `state`
    is that of the checkpoint being resumed, whose time counts too.
    """

    def __init__(
        self,
        budget: Budget,
        written: TrainerConfig,
        learner: Learner,
        state: Mapping[str, Any],
        mode: str,
    ) -> None:
        self._budget, self._written, self._learner, self._mode = budget, written, learner, mode
        self._trainer, self._whole = learner.config.trainer, 60 * budget.minutes
        self._started = budget.started - state.get("seconds", 0.0)
        self._steps = self._seconds = self._since_fit = self._trace = 0.0
        self._scorings: list[float] = []
        data = learner.config.task.validation_data
        self._validation_rows = learner.task.epoch_size(data) if mode != "train" else 0
        self._is_traced = self._is_fitted = False
        is_longer = not budget.is_ceiling and budget.minutes > state.get("minutes", 0.0)
        if is_longer and learner.step + FIRST_STEPS > self._last_step:
            self._set_length(learner.step + FIRST_STEPS)

    @property
    def state(self) -> dict[str, float]:
        return {"seconds": time.monotonic() - self._started, "minutes": self._budget.minutes}

    def fill_cache(self) -> bool:
        """Whether it lowered `cached_views`, as the features came more slowly than was planned."""
        learner, begun = self._learner, time.monotonic()
        task, data = learner.config.task, learner.config.task.train_data
        # Workers would disagree, and a view of repeated examples need not hold them all.
        if not learner.cache or learner.cluster.workers > 1 or data.repeat_factor_threshold:
            return False
        allowed = FILLING_SHARE * (self._started + self._whole - begun)
        per_view = learner.task.epoch_size(data)

        def is_enough(rows: int) -> bool:
            views, rest = divmod(rows, per_view)
            return not rest and (time.monotonic() - begun) * (views + 1) / views > allowed

        rows = learner.cache.rows(data, learner.config.runtime.seed, is_enough)
        if (views := len(rows.paths) // per_view) == task.cached_views:
            return False
        derive(task, "cached_views", views, "more would leave too little time to learn")
        return True

    def trained(self, steps: int, seconds: float) -> None:
        if not self._is_traced:
            self._is_traced, self._trace = True, seconds
            return
        memory = math.exp(-seconds / WINDOW_SECONDS)
        self._steps, self._seconds = memory * self._steps + steps, memory * self._seconds + seconds
        self._since_fit += seconds

    def scored(self, seconds: float) -> None:
        # The first also traces, which takes about half as long as for training.
        self._scorings.append(seconds if self._scorings else max(seconds - self._trace / 2, 0.0))

    def refit(self) -> bool:
        """Whether it changed the schedule. Every worker must call this together."""
        learner = self._learner
        length, evaluations = learner.cluster.exchange(self._wanted())[0].astype(int).tolist()
        if not length:
            return False
        with thawed(learner.config):
            self._trainer.num_evaluations = evaluations or None
            self._set_length(length)
        self._is_traced, self._since_fit = False, 0.0
        if learner.cluster.is_chief:
            speed = learner.config.examples_per_step * self._steps / self._seconds
            log.info(
                f"trainer.train_steps is {length}: at {speed:.1f} images/s, the run takes "
                f"{duration(self._projected(length))}, for a budget of {duration(self._whole)}."
            )
            if self._projected(length) > (1 + 2 * TOLERANCE) * self._whole:
                log.warning(
                    "That is too little time for this model and data. Give more --minutes, or "
                    "lower task.model.input_size or trainer.validation_steps."
                )
        return True

    @property
    def _last_step(self) -> int:
        return self._trainer.train_steps or 0

    def _set_length(self, steps: int) -> None:
        stretch(self._trainer, self._written, steps)
        self._learner.optimizer.set_schedule(self._trainer.optimizer_config, steps)

    def _wanted(self) -> tuple[int, int]:
        """The steps that would end in time, or 0 if the present ones do; and the evaluations."""
        step, last, evaluations = self._learner.step, self._last_step, self._trainer.num_evaluations
        is_due = self._since_fit >= max(0.1 * self._whole, 3 * self._trace)
        if not self._is_fitted:
            is_due = self._since_fit >= FIRST_SECONDS or last - step < FIRST_STEPS / 2
        if not (is_due and self._steps and step < last):
            return 0, 0
        self._is_fitted = True
        if self._scoring_seconds > SCORING_SHARE * self._whole:
            evaluations = evaluations and 1
        late = self._projected(last, tracing=False) - AIM * self._whole
        if abs(late) < TOLERANCE * self._whole + self._trace / 2:
            return 0, 0
        left = AIM * self._whole - self._projected(step, evaluations)
        length = step + max(
            round(left * self._steps / self._seconds), min(FEWEST_STEPS, last - step)
        )
        if self._budget.is_ceiling:
            length = min(length, self._written.train_steps or length)
        # A change that is worth less than its trace is not made.
        is_worthwhile = abs(length - last) * self._seconds / self._steps > self._trace
        return length * (is_worthwhile and length > step), evaluations or 0

    def _projected(self, last: int, evaluations: int | None = None, tracing: bool = True) -> float:
        """The seconds that the whole run would take, were `last` its last step."""
        step, interval = self._learner.step, self._trainer.validation_interval
        count = math.ceil(max(last, self._last_step) / interval) - step // interval
        if evaluations := evaluations or self._trainer.num_evaluations:
            count = max(evaluations - len(self._scorings), 1)
        count = {"train": 0, "train_and_eval": count}.get(self._mode, 1)
        traces = tracing + 0.5 * (count > 0 and not self._scorings)
        training = (last - step) * self._seconds / self._steps + traces * self._trace
        return self.state["seconds"] + training + count * self._scoring_seconds

    @property
    def _scoring_seconds(self) -> float:
        if self._scorings:
            return self._scorings[-1]
        config = self._learner.config
        data, limit = config.task.validation_data, self._trainer.validation_steps
        examples = min(self._validation_rows, limit * data.batch_size if limit > 0 else math.inf)
        steps = SCORING_COST * examples / config.examples_per_step
        return steps * self._seconds / self._steps + REPORT_SECONDS
