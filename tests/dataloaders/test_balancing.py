from collections import Counter

import pytest
import tensorflow as tf

from coldframe import ConfigError, DataConfig, Reader, SimpleDecoder
from coldframe.dataloaders.reader import Stream
from tests.support import box_record, write_records
from tests.tiny import VectorDecoder


@pytest.fixture
def data(tmp_path):
    """Class 2 is in 16 of 64 images and class 3 in 4, so they come 2 and 4 times."""
    records = [box_record(labels=[3 if n < 4 else 2 if n < 20 else 1], seed=n) for n in range(64)]
    path = write_records(tmp_path / "a.tfrecord", records)
    return DataConfig(input_path=path, is_training=True, seed=1, repeat_factor_threshold=1.0)


def read(data, count, start=0):
    stream = Reader(data, SimpleDecoder()).stream(tf.distribute.InputContext(), Stream(start=start))
    return [(int(e["source_id"]), *seed) for _, e, seed in stream.take(count).as_numpy_iterator()]


def test_rare_classes_come_by_their_factor_and_the_stream_resumes_anywhere(data):
    length = Reader(data, SimpleDecoder()).count_drawn()
    rows = read(data, 2 * length + 5)
    counts = Counter(id for id, *_ in rows[:length])
    assert [counts[id] for id in range(20)] == [4] * 4 + [2] * 16
    # The factor of the rest is 1.21, which 44 lots turn into 53 draws, give or take 3.
    assert {counts[id] for id in range(20, 64)} == {1, 2} and abs(length - 48 - 53) <= 8
    assert len(set(rows)) == len(rows) and Reader(data, SimpleDecoder()).count() == 64
    assert read(data, 10, start=2 * length - 5) == rows[-10:]


def test_examples_without_classes_are_refused(data):
    with pytest.raises(ConfigError, match="have no classes"):
        Reader(data, VectorDecoder()).count_drawn()
