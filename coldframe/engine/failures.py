"""Failures of the machine, in words that say what is kept and what to do."""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import tensorflow as tf

from coldframe.errors import UserError

if TYPE_CHECKING:
    from coldframe.engine.plan import Plan

AGAIN = "The last complete checkpoint is kept; the same command resumes from it."
_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_OUT_OF_MEMORY = "out of memory", "dst tensor is not initialized"
"""cuDNN, and copies to a device, report it under other types of error."""


@contextlib.contextmanager
def explained_failures(model_dir: str, plan: "Plan") -> Iterator[None]:
    try:
        with out_of_memory(smaller_batch(plan)):
            yield
    except (OSError, tf.errors.OpError) as error:
        if _is_full_disk(error):
            raise UserError(f"{model_dir}: the disk is full. Free some space. {AGAIN}") from error
        lost = tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError
        if plan.cluster.workers > 1 and isinstance(error, lost):
            raise UserError(f"Another worker has stopped. Restart them all. {AGAIN}") from error
        raise


@contextlib.contextmanager
def out_of_memory(fix: str) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        is_said = any(words in error.message.lower() for words in _OUT_OF_MEMORY)
        is_exhausted = isinstance(error, tf.errors.ResourceExhaustedError)
        if is_said or (is_exhausted and not _is_full_disk(error)):
            raise UserError(f"The device is out of memory {fix}") from error
        raise


def smaller_batch(plan: "Plan") -> str:
    """The settings that make the same updates from smaller batches."""
    size = plan.config.task.train_data.batch_size
    batches, each = plan.config.trainer.gradient_accumulation_steps, size // plan.cluster.replicas
    start = f"with task.train_data.global_batch_size={size} ({each} a device) and "
    start += f"trainer.gradient_accumulation_steps={batches}."
    others = "see whether another process is using its memory."
    parts = [n for n in range(2, each + 1) if each % n == 0 == (plan.written_for or 0) % n]
    if not parts:
        return f"{start} Use a smaller batch, input or model, or {others}"
    keys = [f"task.train_data.global_batch_size={size // parts[0]}"]
    keys += [f"trainer.gradient_accumulation_steps={batches * parts[0]}"]
    if plan.written_for:
        keys += [f"task.train_data.reference_batch_size={plan.written_for // parts[0]}"]
    return f"{start} For the same updates, add --params_override={','.join(keys)} or {others}"


def _is_full_disk(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in _FULL
    return any(os.strerror(code) in str(error) for code in _FULL)
