"""Several sources in one stream, and decoders that take whole batches."""

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe import DataConfig, Decoder, Parser, Reader
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.mixing import ExactTurns, RandomTurns
from coldframe.dataloaders.reader import Stream
from tests.support import box_record, write_records


class Numbers(Decoder):
    def parse(self, serialized):
        number = tf.strings.to_number(serialized, tf.int64)
        return {"number": number, FAULT: tf.where(number < 0, "it is negative.", "")}


class WithSeed(Parser):
    def parse(self, example, seed):
        return example["number"], {"seed": seed}


@pytest.fixture
def data(tmp_path):
    """Source a holds 0 to 9, b 100 to 104, and c 200 to 206."""
    paths = {
        name: write_records(tmp_path / name, [b"%d" % (100 * index + n) for n in range(count)])
        for index, (name, count) in enumerate({"a": 10, "b": 5, "c": 7}.items())
    }
    weights = {"c": 3, "a": 4, "b": 2}
    return DataConfig(
        input_path=paths, weights=weights, is_training=True, global_batch_size=9, seed=1
    )


def read(data, count, start=0, batched=False):
    decoder, parser = Numbers(), WithSeed()
    decoder.takes_batches = parser.takes_batches = batched
    batches = Reader(data, decoder).batches(parser, stream=Stream(start=start)).take(count)
    rows = [np.column_stack([b.inputs, b.labels["seed"], b.position]) for b in batches]
    return np.stack(rows)


def first(turns, count, start=0):
    return next(iter(turns.choices(start).batch(count))).numpy()


def test_every_batch_holds_each_share_and_a_source_repeats_only_when_spent(data):
    numbers = read(data, 5)[..., 0]
    assert [np.bincount(batch // 100).tolist() for batch in numbers] == [[4, 2, 3]] * 5
    assert sorted(numbers[numbers < 100][:10]) == list(range(10))
    assert sorted(numbers[numbers // 100 == 1][5:]) == list(range(100, 105))


@pytest.mark.parametrize("mixing", ["exact", "random"])
@pytest.mark.slow
def test_a_mix_resumes_at_any_place_and_is_the_same_read_in_batches(data, mixing):
    data.mixing = mixing
    whole = read(data, 6).reshape(-1, 4)
    assert len(np.unique(whole[:, 1:3], axis=0)) == len(whole)
    np.testing.assert_array_equal(read(data, 2, 31, batched=True).reshape(-1, 4), whole[31:49])


def test_random_shares_hold_on_average_only():
    turns = RandomTurns([4, 2, 3], seed=0)
    choices = first(turns, 9000)
    np.testing.assert_allclose(np.bincount(choices), [4000, 2000, 3000], rtol=0.06)
    assert len({tuple(np.bincount(batch)) for batch in choices.reshape(-1, 9)}) > 10
    assert turns.taken(8500) == np.bincount(choices[:8500]).tolist()
    np.testing.assert_array_equal(first(turns, 500, start=8500), choices[8500:])


def test_a_share_of_less_than_a_row_is_met_over_several_batches():
    assert np.bincount(first(ExactTurns.by_share([0.99, 0.01], 8), 800)).tolist() == [792, 8]


def test_pipelines_fill_the_global_batch_together_and_each_reads_every_source():
    parts = [first(ExactTurns.by_share([7, 1], 8, index, 2), 16) for index in range(2)]
    assert np.hstack([part.reshape(4, 4) for part in parts]).sum(axis=1).tolist() == [1] * 4
    assert [part.sum() for part in parts] == [2, 2]


def test_validation_reads_every_source_once(data):
    data.is_training = False
    numbers = np.concatenate([x for x, _ in Reader(data, Numbers()).dataset(WithSeed())])
    assert numbers.tolist() == [*range(10), *range(100, 105), *range(200, 207)]


def test_a_fault_within_a_batch_is_named_or_skipped(tmp_path):
    path = write_records(tmp_path / "table", [b"1", b"2", b"-3", b"4"])
    data = DataConfig(input_path=path, is_training=True, global_batch_size=3, seed=0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="table, record 3: it is negative"):
        read(data, 2, batched=True)
    data.skip_faulty_records = True
    assert sorted(read(data, 1, batched=True)[0, :, 0]) == [1, 2, 4]


def test_a_detector_mixes_datasets_through_its_config(tmp_path):
    for label in (1, 2):
        write_records(tmp_path / str(label), [box_record(labels=[label])])
    given = [f"input_path.a={tmp_path}/1", f"input_path.b={tmp_path}/2", "weights.a=3,weights.b=1"]
    overrides = ",".join(f"task.train_data.{key}" for key in ",".join(given).split(","))
    config = coldframe.get_experiment("retinanet_small", overrides=overrides)
    config.task.init_checkpoint = None
    _, labels = next(iter(coldframe.get_task(config.task).build_inputs(config.task.train_data)))
    assert sorted(labels["classes"][:, 0].numpy()) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_path": {"a": "x", "b": "y"}}, "a share to each of a, b"),
        ({"input_path": {"a": "x"}, "weights": {"a": 1, "c": 1}}, "and to no other"),
        ({"input_path": "x", "weights": {"a": 1}}, "needs named sources"),
        ({"input_path": {"a": "demo:shapes"}, "weights": {"a": 1}}, "a mix takes record files"),
    ],
)
def test_a_mix_that_cannot_be_meant_is_refused(settings, message):
    with pytest.raises(coldframe.UserError, match=message):
        overrides = {"task": {"train_data": settings}}
        coldframe.get_task(coldframe.get_experiment("retinanet_small", overrides=overrides).task)
