import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest
import tensorflow as tf
import yaml

from coldframe.datasets import Dataset, Encoded, Notes, convert, shards, tfrecord
from coldframe.datasets.conversion import write_dataset
from coldframe.errors import ConfigError, DataError
from coldframe.records.label_map import read_label_map
from tests.datasets.samples import LABELS, pictures, read_records, write, write_csv, write_voc


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def pets(data):
    for split in ("train", "val"):
        pictures(data / split)
        write_voc(data / split)
    return data


def test_the_output_describes_itself_and_the_source_is_untouched(pets, out):
    before = contents(pets)
    convert(pets, out)
    assert contents(pets) == before
    assert sorted(os.listdir(out)) == [
        "data.yaml",
        "label_map.pbtxt",
        "summary.json",
        "train-00000-of-00001.tfrecord",
        "val-00000-of-00001.tfrecord",
    ]
    assert read_label_map(out / "label_map.pbtxt") == {1: "cat", 2: "dog"}
    summary = json.loads((out / "summary.json").read_text())
    assert summary.pop("written")["data.yaml"] == (out / "data.yaml").read_text()
    assert summary == {
        "format_version": 1,
        "format": "voc",
        "splits": {"train": {"images": 2, "objects": 3}, "val": {"images": 2, "objects": 3}},
        "classes": ["cat", "dog"],
        "notes": [],
    }
    assert yaml.safe_load((out / "data.yaml").read_text()) == {
        "task": {
            "label_map": "${config_dir}/label_map.pbtxt",
            "annotation_file": None,
            "model": {"num_classes": None},
            "train_data": {"input_path": "${config_dir}/train-*.tfrecord", "num_examples": 2},
            "validation_data": {"input_path": "${config_dir}/val-*.tfrecord", "num_examples": 2},
            "test_data": {"input_path": "", "num_examples": None},
        }
    }


def test_converting_twice_gives_the_same_bytes_even_into_the_source(pets, out):
    convert(pets, pets / "records")
    convert(pets, out)
    assert contents(out) == contents(pets / "records")


def test_copies_across_splits_are_reported(pets, result):
    write(pets / "val" / "b.jpg", (pets / "train" / "a.jpg").read_bytes())
    assert re.search(
        r"val that are byte-identical.*: 1 \(val/b.jpg = train/a.jpg\)", result().notes
    )


def test_an_earlier_conversion_is_replaced_only_on_request_and_only_by_a_whole_one(pets, out):
    convert(pets, out)
    before = contents(out)
    with pytest.raises(DataError, match="--overwrite"):
        convert(pets, out)
    write(pets / "val" / "b.jpg", "damaged")
    with pytest.raises(DataError, match=r"b\.jpg"):
        convert(pets, out, overwrite=True)
    assert contents(out) == before
    convert(pets / "train", out, overwrite=True)
    assert len(read_records(out)) == 2
    assert sorted(os.listdir(out.parent)) == ["home", "out"]


@pytest.mark.parametrize("target", ["source", "parent", "lookalike", "added to", "file"])
def test_overwrite_never_removes_what_convert_did_not_write(pets, out, tmp_path, target):
    if target == "lookalike":
        write(out / "data.yaml", "names: [cat]")
        write(out / "summary.json", "{}")
    elif target == "added to":
        convert(pets, out)
        write(out / "runs" / "checkpoint", "weights")
    elif target == "file":
        write(out, "notes")
    before = contents(tmp_path)
    with pytest.raises(DataError, match="Give --out"):
        convert(pets, {"source": pets, "parent": pets.parent}.get(target, out), overwrite=True)
    assert contents(tmp_path) == before


KILLED = """
import os, sys
from coldframe.datasets import convert, output
output.write_descriptions = lambda *_: os.kill(os.getpid(), 9)
convert(*sys.argv[1:])
"""


def test_a_killed_run_leaves_no_output_and_the_next_run_clears_up(pets, out):
    assert subprocess.run([sys.executable, "-c", KILLED, pets, out]).returncode == -signal.SIGKILL
    assert sorted(os.listdir(out.parent)) == [".out.partial", "home"]
    convert(pets, out)
    assert sorted(os.listdir(out.parent)) == ["home", "out"]


def test_the_preferred_format_is_read_and_the_other_is_offered(pets, result):
    write_csv(pets, {"train/a.jpg": LABELS["b.jpg"]})
    assert "such as labels.csv; `convert --format=csv`" in result().notes
    assert result(format="csv").labels == {"a.jpg": LABELS["b.jpg"]}
    with pytest.raises(DataError, match="holds no yolo annotations"):
        result(format="yolo")
    with pytest.raises(ConfigError, match="Did you mean coco"):
        result(format="cocco")


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.zip", "Unpack it"), ("a.tfrecord", "records already"), ("a.doc", "coco, .*csv, cvat")],
)
def test_a_source_that_is_no_dataset_is_explained(data, out, name, message):
    with pytest.raises(DataError, match=message):
        convert(write(data / name, "?"), out)
    assert not out.exists()


def test_a_bucket_is_refused(pets):
    with pytest.raises(DataError, match="local files only"):
        convert(pets, "ram://bucket/out")


@dataclass
class Clip:
    group: str
    encoded: list
    split = None
    is_labelled = True
    size = 40 * 2**20

    def encode(self, notes):
        self.encoded.append(self.group)
        lists = {"steps": [tfrecord.floats([0.5]), tfrecord.floats([])]}
        record = tfrecord.sequence_example({"name": tfrecord.strings([self.group])}, lists)
        return Encoded([record], {"frames": 2}, examples=2)


def test_another_kind_of_record_is_split_sharded_and_described(out):
    dataset = Dataset([Clip(str(n), []) for n in range(10)], task={"train_data": {"seed": 1}})
    summary = write_dataset(dataset, out, "clips", Notes())
    assert summary["splits"] == {"train": {"frames": 16}, "val": {"frames": 4}}
    task = yaml.safe_load((out / "data.yaml").read_text())["task"]
    assert list(task) == ["train_data", "validation_data", "test_data"]
    assert (task["train_data"]["seed"], task["train_data"]["num_examples"]) == (1, 16)
    paths = [str(out / f"train-0000{index}-of-00004.tfrecord") for index in range(4)]
    records = [list(tf.data.TFRecordDataset(path).as_numpy_iterator()) for path in paths]
    assert [len(shard) for shard in records] == [2, 2, 2, 2]
    steps = tf.train.SequenceExample.FromString(records[0][0]).feature_lists.feature_list["steps"]
    assert [list(step.float_list.value) for step in steps.feature] == [[0.5], []]


def test_encoding_never_runs_far_ahead_of_writing(out, monkeypatch):
    encoded, leads, framed = [], [], tfrecord.framed

    def counting(record):
        leads.append(len(encoded) - len(leads))
        return framed(record)

    monkeypatch.setattr(tfrecord, "framed", counting)
    monkeypatch.setattr(shards, "SHARD_BYTES", 2**50)
    count = 50 * os.cpu_count()
    write_dataset(Dataset([Clip(str(n), encoded) for n in range(count)]), out, "clips", Notes())
    assert len(leads) == count
    assert max(leads) <= 4 * os.cpu_count()
