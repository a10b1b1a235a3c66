"""Faults found inside a tf.data graph, where no Python exception can be raised or caught.

An example carries its first fault as text under FAULT, and counts of what was mended under NOTES.
The reader decides whether a fault stops the run or is skipped.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.ops.tuning import branches

FAULT = "fault"
NOTES = "notes"
SKIPPED = "faulty examples skipped"

Check = tuple[tf.Tensor, Callable[[], Sequence[Any]]]
"""A condition that means a fault, and a function giving the strings and numbers of its message."""

_MESSAGE = re.compile(r"assertion failed: \[(.+?), record (\d+)(?: \((.*?)\))?: (.*?)\n\]", re.S)


class Fault(NamedTuple):
    file: str
    record: int
    """Counted from 1."""
    image: str
    problem: str

    def __str__(self) -> str:
        image = f" ({self.image})" if self.image else ""
        return f"{self.file}, record {self.record}{image}: {self.problem}"

    @classmethod
    def of(cls, example: dict[str, Any]) -> "Fault":
        """From an example of NumPy values."""
        name = example.get("file_name") or example.get("source_id") or b""
        file, image, problem = (
            text.decode(errors="replace") for text in (example["file"], name, example[FAULT])
        )
        return cls(file, int(example["record"]), image, problem)

    @classmethod
    def in_error(cls, error: tf.errors.OpError) -> "Fault | None":
        """The fault that `raise_fault` reported, if that is what `error` is."""
        # The op escapes its text as C does.
        text = error.message.encode().decode("unicode_escape", "replace")
        found = _MESSAGE.search(text.encode("latin-1", "replace").decode(errors="replace"))
        return found and cls(found[1], int(found[2]), found[3] or "", found[4])


def first_fault(*checks: Check) -> tf.Tensor:
    """The message of the first check that fails, or "". Messages cost nothing until one does."""

    def message() -> tf.Tensor:
        text = tf.constant("")
        for failed, parts in reversed(checks):
            text = tf.where(failed, tf.strings.join([_as_text(part) for part in parts()]), text)
        return text

    any_failed = tf.reduce_any([failed for failed, _ in checks])
    return branches.cond(any_failed, message, lambda: tf.constant(""))


def first_of(values: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    """The first of the [N] `values` where `chosen` holds, as text for a message."""
    return tf.strings.reduce_join(_as_text(tf.boolean_mask(values, chosen)[:1]))


def count(flags: tf.Tensor) -> tf.Tensor:
    """A note's value: how many of `flags` are true."""
    return tf.reduce_sum(tf.cast(flags, tf.int32))


def raise_fault(example: dict[str, Any]) -> tf.Operation:
    """An op that fails if the example has a fault, naming its file and record when known.

    Of a batch of examples, it names the first that has one.
    """
    if tf.convert_to_tensor(example[FAULT]).shape.rank:
        row = tf.argmax(example[FAULT] != "")
        named = (FAULT, "file", "record", "file_name", "source_id")
        example = {key: example[key][row] for key in named if key in example}

    def fail() -> tf.Tensor:
        parts = [example[FAULT], "\n"]
        if "file" in example:
            name = example.get("file_name", "")
            name = tf.where(name == "", example.get("source_id", ""), name)
            image = tf.where(name == "", "", " (" + name + ")")
            parts = [example["file"], ", record ", _as_text(example["record"]), image, ": ", *parts]
        # Names come from the record, and Python cannot read an error that is not UTF-8.
        text = tf.strings.unicode_transcode(tf.strings.join(parts), "UTF-8", "UTF-8")
        with tf.control_dependencies([tf.raw_ops.Assert(condition=False, data=[text])]):
            return tf.constant(False)

    return branches.cond(example[FAULT] != "", fail, lambda: tf.constant(True))


def attempt(function: Callable[[tf.Tensor], Any], value: tf.Tensor, fallback: Any) -> Any:
    """`function(value)`, or `fallback` if one of its ops fails.

    A dataset of one element is the only place where a graph can catch an error.
    """
    tried = tf.data.Dataset.from_tensors(value).map(function).ignore_errors()
    return tried.concatenate(tf.data.Dataset.from_tensors(fallback)).take(1).get_single_element()


def _as_text(value: Any) -> tf.Tensor:
    value = tf.convert_to_tensor(value)
    if value.dtype == tf.string:
        return value
    return tf.strings.as_string(value, shortest=value.dtype.is_floating)
