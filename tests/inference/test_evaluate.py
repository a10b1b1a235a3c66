"""`coldframe evaluate`, and a run whose data has moved."""

import json
import shutil

import pytest
import yaml

import coldframe
from coldframe.cli.main import main
from tests.support import metrics
from tests.tiny import labelled_folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluate")
    coldframe.convert(labelled_folder(root / "images"), root / "records")
    config = coldframe.get_experiment("tiny_retinanet", [root / "records/data.yaml"])
    coldframe.run(config, root / "run")
    return root


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_test_split_is_scored_however_it_is_named_and_the_run_is_left_alone(root, capsys):
    before = stored(root / "run")
    assert main(["evaluate", f"--model_dir={root}/run", "--split=test", "--json"]) == 0
    line = json.loads(capsys.readouterr().out)
    assert (line["step"], line["split"], line["examples"]) == (4, "test", 3)
    assert line["loss"] != metrics(root / "run")[-1]["loss"]
    # Alone, the test images hold only dogs, which so get the id that cats have in the run.
    alone = coldframe.evaluate(root / "run", split="test", data=root / "images/test")
    assert alone == pytest.approx(line)
    assert stored(root / "run") == before


@pytest.mark.parametrize(
    ("splits", "split", "count"),
    [
        ({"val": 1, "test": 2}, "val", 1),
        ({"val": 1, "test": 2}, "test", 2),
        ({"train": 1, "test": 3}, "test", 3),
    ],
)
def test_a_split_is_the_one_that_the_source_calls_so(root, tmp_path, splits, split, count):
    labelled_folder(tmp_path, {name: ["cat"] * size for name, size in splits.items()})
    assert coldframe.evaluate(root / "run", split=split, data=tmp_path)["examples"] == count


def test_test_data_may_name_a_whole_dataset(root, tmp_path):
    run = shutil.copytree(root / "run", tmp_path / "run")
    params = (run / "params.yaml").read_text().replace("/test-*.tfrecord", "")
    (run / "params.yaml").write_text(params)
    assert coldframe.evaluate(run, split="test")["examples"] == 3


def test_numbers_are_joined_as_names_and_changed_labels_are_noted(tmp_path, logged):
    labelled_folder(tmp_path / "digits", {"train": ["1", "2"] * 2, "val": ["2"] * 2})
    data = f"task.train_data.input_path={tmp_path}/digits,trainer.train_steps=1"
    own = coldframe.run(coldframe.get_experiment("tiny_retinanet", (), data), tmp_path / "run")
    alone = coldframe.evaluate(tmp_path / "run", data=tmp_path / "digits/val")
    assert alone == pytest.approx(own)
    next((tmp_path / "digits/val").glob("*.xml")).unlink()
    coldframe.evaluate(tmp_path / "run")
    assert any(f"converted from {tmp_path}/digits before it changed" in text for text in logged)


def test_data_without_a_test_split_does_not_inherit_one(root, tmp_path):
    source = labelled_folder(tmp_path / "in", {"train": ["cat"], "val": ["dog"]})
    coldframe.convert(source, tmp_path / "out")
    layers = [root / "records/data.yaml", tmp_path / "out/data.yaml"]
    assert not coldframe.get_experiment("tiny_retinanet", layers).task.test_data.input_path


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--data={other}"], 'class "bird" is not in'),
        (["--data={other}/none"], "matches no file"),
        (["--data={without}", "--split=test"], "has no test split, but train and val"),
    ],
)
def test_data_that_cannot_be_scored_is_refused(root, tmp_path, capsys, flags, expected):
    labelled_folder(tmp_path / "other", {"": ["bird"]})
    labelled_folder(tmp_path / "without", {"train": ["cat"], "val": ["dog"]})
    flags = [f.format(other=tmp_path / "other", without=tmp_path / "without") for f in flags]
    assert main(["evaluate", f"--model_dir={root}/run", *flags]) == 2
    assert expected in capsys.readouterr().err


def test_a_run_takes_its_own_data_from_a_new_place(root, tmp_path, capsys):
    run, moved = tmp_path / "run", shutil.copytree(root / "records", tmp_path / "moved")
    shutil.copytree(root / "run", run)
    params = (
        (run / "params.yaml").read_text().replace(str(root / "records"), str(tmp_path / "gone"))
    )
    (run / "params.yaml").write_text(params)
    assert main(["evaluate", f"--model_dir={run}"]) == 2
    assert "If the run's data has moved, name it with --data" in capsys.readouterr().err
    assert main(["train", f"--model_dir={run}", f"--config_file={moved}/data.yaml"]) == 0
    assert "start anew" not in capsys.readouterr().err
    task = yaml.safe_load((run / "params.yaml").read_text())["task"]
    assert task["model"]["num_classes"] == 2 and task["test_data"]["input_path"].startswith(
        str(moved)
    )
    assert coldframe.evaluate(run) == pytest.approx(metrics(root / "run")[-1])
