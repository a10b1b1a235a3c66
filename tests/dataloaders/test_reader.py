import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe import ConfigError, DataConfig, DataError, Parser, Reader
from coldframe.dataloaders.reader import Stream
from tests.support import example, write_records
from tests.tiny import VectorDecoder


def write(folder, files=1, count=12, compression=lambda index: ""):
    for index in range(files):
        records = [example({"x": [0.0] * 4, "id": id}) for id in range(index, count, files)]
        write_records(folder / f"part-{index}.tfrecord", records, compression(index))
    return str(folder / "part-*")


class Ids(Parser):
    def parse(self, example, seed):
        return example["id"], {"draw": tf.random.stateless_uniform([], seed)}


class Triples(Ids):
    group_size = 3

    def parse_group(self, examples, seed, progress):
        draws = tf.random.stateless_uniform([3], seed)
        return [(e["id"], {"draw": draws[n]}) for n, e in enumerate(examples)]


def reader(path, decoder=None, **settings):
    settings = {"is_training": True, "global_batch_size": 2, "seed": 1} | settings
    return Reader(DataConfig(input_path=path, **settings), decoder or VectorDecoder())


def rows(dataset, count=-1):
    batches = dataset.unbatch().take(count).as_numpy_iterator()
    return [(int(row[0]), float(row[1]["draw"])) for row in batches]


def ids(dataset, count=-1):
    return [id for id, _ in rows(dataset, count)]


def test_each_epoch_has_every_record_once_with_a_new_order_and_new_draws(tmp_path):
    seen = rows(reader(write(tmp_path, 3)).dataset(Ids()), 36)
    epochs = [[id for id, _ in seen[start : start + 12]] for start in (0, 12, 24)]
    assert all(sorted(epoch) == list(range(12)) for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2]
    assert len({draw for _, draw in seen}) == 36


def test_only_the_seed_decides_the_stream(tmp_path):
    path = write(tmp_path, 3)
    streams = []
    for global_seed, seed in [(0, 1), (5, 1), (5, 2)]:
        tf.random.set_seed(global_seed)
        streams.append(rows(reader(path, seed=seed).dataset(Ids()), 12))
    assert streams[0] == streams[1] != streams[2]


@pytest.mark.parametrize("files", [1, 4])
def test_each_record_goes_to_one_pipeline_per_epoch(tmp_path, files):
    source = reader(write(tmp_path, files))
    first, second = (
        ids(source.dataset(Ids(), tf.distribute.InputContext(2, index, 2)), 12) for index in (0, 1)
    )
    assert sorted(first[:6] + second[:6]) == sorted(first[6:] + second[6:]) == list(range(12))


@pytest.mark.parametrize(("parser", "start"), [(Ids(), 5), (Ids(), 24), (Triples(), 29)])
def test_a_stream_resumes_exactly_where_it_stopped(tmp_path, parser, start):
    source = reader(write(tmp_path, 3))
    unbroken = rows(source.batches(parser), start + 14)
    assert rows(source.batches(parser, stream=Stream(start=start)), 14) == unbroken[start:]


def test_resuming_decodes_nothing_that_was_already_seen(tmp_path):
    loads = tf.Variable(0)

    class Counting(VectorDecoder):
        def load(self, example):
            loads.assign_add(1)
            return example

    source = reader(write(tmp_path, count=1000), Counting())
    next(iter(source.batches(Ids(), stream=Stream(start=10**9 + 900))))
    assert 2 <= loads.numpy() < 200


def test_evaluation_keeps_the_remainder_whatever_drop_remainder_says(tmp_path):
    source = reader(write(tmp_path), is_training=False, global_batch_size=5, drop_remainder=True)
    assert [len(inputs) for inputs, _ in source.dataset(Ids())] == [5, 5, 2]


@pytest.mark.parametrize(("size", "batches"), [(4, 3), (10, 2), (32, 1)])
def test_all_pipelines_get_as_many_full_evaluation_batches(tmp_path, size, batches):
    source = reader(write(tmp_path), is_training=False, global_batch_size=size)
    positions = np.array(
        [
            [b.position for b in source.batches(Ids(), tf.distribute.InputContext(2, index, 2))]
            for index in (0, 1)
        ]
    )
    assert positions.shape == (2, batches, size // 2)
    assert sorted(positions[positions >= 0]) == list(range(12))


@pytest.mark.parametrize("plain", [(), (1,)])
def test_gzip_is_detected_file_by_file(tmp_path, plain):
    path = write(tmp_path, 2, compression=lambda index: "" if index in plain else "GZIP")
    assert sorted(ids(reader(path).dataset(Ids()), 12)) == list(range(12))


def test_a_registered_file_type_is_read(tmp_path):
    coldframe.register_file_type("zlib", lambda path: tf.data.TFRecordDataset(path, "ZLIB"))
    path = write(tmp_path, compression=lambda index: "ZLIB")
    assert reader(path, file_type="zlib").count() == 12


def test_paths_come_as_lists_or_with_commas_and_folders_may_have_odd_names(tmp_path):
    (folder := tmp_path / "cats, dogs [v2]").mkdir()
    assert reader(write(folder, 2)).count() == reader(str(folder)).count() == 12
    write(tmp_path, 3)
    parts = [f"{tmp_path}/part-0*", f"{tmp_path}/part-2*"]
    assert reader(parts).count() == reader(", ".join(parts)).count() == 8
    with pytest.raises(DataError, match=r"prat-1.*matches no file. Did you mean part-1"):
        reader([*parts, f"{tmp_path}/prat-1*"])


def test_a_batch_that_replicas_cannot_share_and_an_empty_shard_are_refused(tmp_path):
    path = write(tmp_path, count=1)
    with pytest.raises(ConfigError, match="Set it to 4"):
        reader(path, global_batch_size=3).dataset(Ids(), tf.distribute.InputContext(1, 0, 2))
    with pytest.raises(DataError, match="no examples for pipeline 2 of 2"):
        reader(path).dataset(Ids(), tf.distribute.InputContext(2, 1, 2))
