"""Data and runs in a bucket, for which TensorFlow's `ram://` and `file://` stand in."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import coldframe
from coldframe import DataError, UserError, files
from coldframe.engine.data_checks import note_overlap
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.metrics_file import MetricsFile
from tests.tiny import labelled_folder, line_data


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    coldframe.convert(labelled_folder(folder / "images"), folder / "records")
    return folder / "records"


def task_of(*overrides):
    return coldframe.get_task(coldframe.get_experiment("tiny_retinanet", (), overrides).task)


def test_data_configs_and_runs_may_be_in_a_bucket(tmp_path):
    line_data(tmp_path)
    files.write_atomically(
        "ram://bucket/data/a.tfrecord", (tmp_path / "line.tfrecord").read_bytes()
    )
    split = "{input_path: '${config_dir}/*.tfrecord'}"
    text = f"task: {{train_data: {split}, validation_data: {split}}}"
    files.write_atomically("ram://bucket/data/data.yaml", text)
    for last in (2, 4):
        overrides = f"trainer={{train_steps: {last}, max_to_keep: 1}}"
        config = coldframe.get_experiment("line", ["ram://bucket/data/data.yaml"], overrides)
        coldframe.run(config, "ram://bucket/run")
    lines = map(json.loads, files.read_bytes("ram://bucket/run/metrics.jsonl").splitlines())
    assert [line["step"] for line in lines] == [2, 2, 4, 4]
    assert Checkpoints("ram://bucket/run").steps() == [4]
    with locks.hold("ram://bucket/run", "training"), pytest.raises(UserError, match="another proc"):
        coldframe.run(config, "ram://bucket/run")


@pytest.mark.parametrize(
    "form", ["{disk}", "ram://my.records", "ram://my.records/", "file://{disk}/data.yaml"]
)
def test_a_converted_folder_keeps_its_splits_wherever_it_is(records, form):
    for path in records.iterdir():
        files.write_atomically(f"ram://my.records/{path.name}", path.read_bytes())
    task = task_of({"task.train_data.input_path": form.format(disk=records)})
    config = task.resolve()
    counts = [task.build_reader(d).count() for d in (config.train_data, config.validation_data)]
    assert counts == [6, 4] and config.test_data.num_examples == 3
    assert list(task.classes.names.values()) == ["cat", "dog"]


@pytest.mark.parametrize("form", ["[{0}]", "'{0},{0}'", "['file://{0}']"])
def test_a_converted_folder_in_a_list_is_refused(records, form):
    with pytest.raises(DataError, match=r"name one split: DIR/train-\*"):
        task_of(f"task.train_data.input_path={form.format(records)}")


@pytest.mark.parametrize(
    ("train", "validation", "expected"),
    [
        ("train-*", "{records}/val-*", []),
        ("*.tfrecord", "{records}/val-*", ["1 of the 1 validation files", "test-00000"]),
        ("train-*", "{copy}", ["1 of the 1 validation files, or copies of them"]),
    ],
)
def test_training_on_held_out_files_is_noted(
    records, tmp_path, logged, train, validation, expected
):
    (copy := tmp_path / "copy").write_bytes(next(records.glob("train-*")).read_bytes())
    paths = f"{records}/{train}", validation.format(records=records, copy=copy)
    task = task_of(
        "task.train_data.input_path={},task.validation_data.input_path={}".format(*paths)
    )
    reader = task.build_reader(task.resolve().train_data)
    logged.clear()
    note_overlap(task.config, reader, None)
    assert len(logged) == len(expected)
    assert all(words in note for words, note in zip(expected, logged, strict=True))


@pytest.mark.parametrize("scheme", ["ram://", "file://"])
def test_a_trainer_and_an_evaluator_lose_none_of_each_others_lines(tmp_path, scheme):
    folder = f"{scheme}{tmp_path}".replace("ram:///", "ram://")

    def write(split):
        history = MetricsFile(folder)
        for step in range(40):
            history.append({"step": step, "split": split})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, ["train", "validation"]))
    history = MetricsFile(folder)
    for split in ("train", "validation"):
        assert [line["step"] for line in history.read(split)] == list(range(40))
    history.forget_after(9)
    history.append({"step": 10, "split": "train"})
    assert len(files.read_bytes(f"{folder}/metrics.jsonl").splitlines()) == 21
