"""Finds faults in records ahead of training, and explains those that training meets."""

import contextlib
import time
from collections.abc import Iterator

import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import FAULT, Fault
from coldframe.dataloaders.reader import PARALLEL_CALLS, Reader
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import DataError

FILES_CHECKED = 16
RECORDS_CHECKED = 256
SECONDS_ALLOWED = 3.0
SKIP_HINT = " To skip such records and count them, set skip_faulty_records: true."


def loaded_examples(reader: Reader, records: tf.data.Dataset | None = None) -> Iterator[Example]:
    """NumPy examples, decoded to find faults but without their pixels."""

    def load(example: Example) -> Example:
        return {k: v for k, v in reader.decoder.traced_load(example).items() if k != "image"}

    return reader.examples(records).map(as_graph(load), PARALLEL_CALLS).as_numpy_iterator()


def explain(reader: Reader, fault: Fault) -> str:
    """The fault's message, with what only a second look at the record can add."""
    record = reader.source.record(fault.file, fault.record)
    return f"{fault}{reader.decoder.hint(fault.problem, record)}"


def sample_of(reader: Reader, count: int = RECORDS_CHECKED) -> tf.data.Dataset:
    files = min(len(reader.source.parts), FILES_CHECKED)
    return reader.source.sample(files, count // files)


def check_sample(reader: Reader) -> None:
    """Reads the start of several files, within a few seconds, and raises DataError on a fault."""
    sample, skipping = sample_of(reader), reader.data.skip_faulty_records
    is_known = tuple(reader.source.parts) in reader.decoder.sound_samples
    faults: list[Fault] = []
    seen, deadline = 0, None
    with explained(reader):
        for example in () if is_known else loaded_examples(reader, sample):
            seen += 1
            deadline = deadline or time.monotonic() + SECONDS_ALLOWED
            if example[FAULT]:
                faults.append(Fault.of(example))
            if (faults and not skipping) or time.monotonic() > deadline:
                break
        if faults and (not skipping or len(faults) == seen):
            raise DataError(explain(reader, faults[0]) + ("" if skipping else SKIP_HINT))
        if not skipping or not faults:
            for fault in reviewed(reader, sample):
                raise DataError(str(fault))
        if not (seen or is_known) and next(iter(reader.examples().take(1)), None) is None:
            raise DataError(f"{reader.source.parts[0].path}: holds no examples. Check the files.")
    if skipping:
        for fault in reader.source.damage():
            log.warning(f"{fault} The rest of that file is skipped.")


def reviewed(reader: Reader, records: tf.data.Dataset) -> Iterator[Fault]:
    """The faults that a decoder's `review` finds, each kind once."""
    seen = set()
    for serialized, file, number in records.as_numpy_iterator():
        problem = reader.decoder.review(serialized)
        if problem and problem not in seen:
            seen.add(problem)
            yield Fault(file.decode(), int(number), "", problem)


@contextlib.contextmanager
def explained(reader: Reader) -> Iterator[None]:
    """Turns TensorFlow's error about this reader's data into a DataError naming the record."""
    try:
        yield
    except tf.errors.OpError as error:
        fault = Fault.in_error(error)
        if fault and fault.file in {part.path for part in reader.source.parts}:
            raise DataError(explain(reader, fault) + SKIP_HINT) from error
        if isinstance(error, tf.errors.DataLossError | tf.errors.NotFoundError):
            for fault in reader.source.damage():
                raise DataError(f"{fault}{SKIP_HINT}") from error
        raise
