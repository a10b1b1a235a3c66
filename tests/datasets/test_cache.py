import gzip
import subprocess
import sys

import pytest
import yaml

from coldframe.datasets import convert
from coldframe.datasets.cache import converted, is_dataset_source
from coldframe.errors import ConfigError
from tests.datasets.samples import (
    LABELS,
    picture,
    pictures,
    read_records,
    write,
    write_coco,
    write_ultralytics,
)


@pytest.fixture
def labels(data):
    pictures(data / "images")
    return write_coco(data / "annotations")


def test_datasets_are_told_from_records(data, labels, out, tmp_path):
    convert(data, out)
    shard = next(out.glob("train-*"))
    plain = tmp_path / "plain"
    write(plain / "labels.json", labels.read_bytes())
    records = [
        shard,
        out / "train-*",
        write(plain / "part-0", shard.read_bytes()),
        write(tmp_path / "packed" / "part-0", gzip.compress(shard.read_bytes())),
        plain,
        tmp_path / "packed",
        tmp_path / "missing",
        "ram://bucket/labels.json",
    ]
    assert [path for path in records if is_dataset_source(str(path))] == []
    assert all(is_dataset_source(str(path)) for path in ("demo:shapes", data, labels, out))
    assert converted(str(out)) == converted(str(out / "data.yaml")) == out


def test_a_source_is_converted_once_and_its_notes_are_shown_each_time(data, labels, logged):
    first = converted(str(data))
    write(data / "runs" / "first" / "params.yaml", "task: {}")
    assert converted(str(data / "images" / "..")) == first
    assert sum(line.startswith("Converting") for line in logged) == 1
    assert sum("80/20" in line for line in logged) == 2


def test_a_changed_annotation_or_image_is_converted_again(data, labels):
    folders = [converted(str(labels))]
    write_coco(labels.parent, {"a.jpg": LABELS["a.jpg"]})
    folders.append(converted(str(labels)))
    picture(data / "images" / "a.jpg", size=(90, 50))
    folders.append(converted(str(labels)))
    assert [record["image/width"] for record in read_records(folders[2])] == [[90]]
    assert [folder.exists() for folder in folders] == [False, True, True]


def test_a_source_saved_again_unchanged_keeps_its_folder(labels):
    first = converted(str(labels))
    write(labels, labels.read_bytes() + b"\n")
    assert converted(str(labels)) == first


def test_an_image_added_to_a_folder_that_a_config_names_is_noticed(data):
    pictures(data)
    config = str(write_ultralytics(data))
    converted(config)
    picture(data / "c.jpg")
    assert len(read_records(converted(config))) == 3


def test_a_damaged_cache_is_made_again(labels):
    next(converted(str(labels)).glob("val-*")).write_bytes(b"")
    assert len(read_records(converted(str(labels)))) == 2


def test_without_hold_out_a_lone_split_serves_either_side_whole(labels, logged):
    task = yaml.safe_load((converted(str(labels), hold_out=False) / "data.yaml").read_text())[
        "task"
    ]
    assert task["train_data"] == task["validation_data"]
    assert task["train_data"]["num_examples"] == 2
    assert not any("split" in line for line in logged[1:])


ASK = """
import sys
from coldframe.console import show_log
from coldframe.datasets.cache import converted
show_log()
print("ready", flush=True)
sys.stdin.read()
print(converted(sys.argv[1]))
"""


def test_processes_that_ask_at_once_share_one_conversion(labels):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    both = [subprocess.Popen([sys.executable, "-c", ASK, labels], text=True, **pipes) for _ in "ab"]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        process.stdin.close()
    assert [process.wait() for process in both] == [0, 0]
    assert {process.stdout.read().strip() for process in both} == {str(converted(str(labels)))}
    assert sum("Converting" in process.stderr.read() for process in both) == 1


def test_an_unknown_demo_lists_the_known():
    with pytest.raises(ConfigError, match="Did you mean shapes"):
        converted("demo:shape")
