"""The time and the memory that a few real training steps take."""

import resource
import sys
import time
from typing import NamedTuple

import tensorflow as tf

from coldframe.dataloaders.checks import explained
from coldframe.engine.learner import Learner
from coldframe.engine.train_loop import TrainLoop
from coldframe.errors import UserError

SECONDS, FEWEST_STEPS, MOST_STEPS = 3.0, 3, 50


class Pace(NamedTuple):
    start_seconds: float
    """Of the first step, which traces, compiles and fills the shuffle buffer."""
    step_seconds: float
    examples_per_second: float
    input_wait: float | None
    steps: int
    """Those that were timed."""
    peak_memory: int | None
    """In bytes: of the first device, or on a CPU of the whole process."""


def measure_pace(learner: Learner) -> Pace:
    """Changes the learner's weights. Every worker must call this together."""
    cluster, loop = learner.cluster, TrainLoop(learner, ())

    def take(steps: int) -> tuple[float, int, float | None]:
        started = time.perf_counter()
        outcome = loop.run(steps)
        if not abs(outcome.last_loss) <= learner.config.trainer.loss_upper_bound:
            raise UserError(f"Step {learner.step}: the loss is {outcome.last_loss:g}.")
        return time.perf_counter() - started, outcome.steps, outcome.seconds_waiting

    with explained(learner.task.build_reader(learner.config.task.train_data)):
        start, second = take(1)[0], take(1)[0]
        fitting = int(SECONDS / cluster.exchange([second]).max())
        seconds, steps, waiting = take(min(max(fitting, FEWEST_STEPS), MOST_STEPS))
    speed = steps * learner.config.examples_per_step / seconds
    share = None if waiting is None else waiting / seconds
    return Pace(start, seconds / steps, speed, share, steps, _peak_memory(learner))


def _peak_memory(learner: Learner) -> int | None:
    if learner.cluster.device_type == "CPU":
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    try:
        return int(tf.config.experimental.get_memory_info(learner.cluster.devices[0])["peak"])
    except ValueError:  # A TPU on another machine does not tell.
        return None
