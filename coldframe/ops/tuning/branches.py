"""Conditionals for input pipelines.

TensorFlow normally flattens a conditional into its graph, and then walks every node of the branch
that is not taken. For a record's checks and their messages, that costs more than the work itself.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

Branch = Callable[[], Any]
_KEEPS_CONDITIONALS = "SINGLE_THREADED_EXECUTOR"


def cond(condition: bool | tf.Tensor, if_true: Branch, if_false: Branch) -> Any:
    """`tf.cond`, in which the other branch costs nothing."""
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    with tf.experimental.function_executor_type(_KEEPS_CONDITIONALS):
        return tf.cond(condition, _plain(if_true), _plain(if_false))


def switch(index: tf.Tensor, branches: Sequence[Branch]) -> Any:
    """`tf.switch_case`, in which the other branches cost nothing."""
    with tf.experimental.function_executor_type(_KEEPS_CONDITIONALS):
        return tf.switch_case(index, [_plain(branch) for branch in branches])


def _plain(branch: Branch) -> Branch:
    """Only the conditional is built for that executor, which deadlocks on a nested dataset."""

    def trace() -> Any:
        with tf.experimental.function_executor_type(""):
            return branch()

    return trace
