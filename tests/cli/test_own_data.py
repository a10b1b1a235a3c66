import os
import shlex

import pytest
import yaml

from coldframe import get_experiment
from coldframe.cli.main import main
from coldframe.configs.starters import starters
from coldframe.engine import run as engine
from coldframe.own_data import next_commands
from tests.tasks.detector.samples import TINY
from tests.tiny import labelled_folder


@pytest.fixture
def launched(tmp_path, monkeypatch):
    """Gives the config and the directory with which a command would train."""
    monkeypatch.chdir(tmp_path)
    calls = []
    monkeypatch.setattr(engine, "run", lambda *args, **options: calls.append(args))

    def launch(*flags):
        assert main(["train", *flags]) == 0
        return calls.pop()

    return launch


@pytest.mark.parametrize(
    ("demo", "recipe"),
    [
        ("shapes", "detector_"),
        ("clips", "detector_"),
        ("figures", "keypoints_auto"),
        ("poses", "pose_embedding_small"),
    ],
)
def test_the_labels_decide_the_task(launched, demo, recipe):
    config, model_dir = launched(f"--data=demo:{demo}")
    assert config.experiment.startswith(recipe) and model_dir == f"runs/{demo}"


@pytest.mark.parametrize(("demo", "has_review"), [("shapes", True), ("poses", False)])
def test_review_is_suggested_only_where_it_works(launched, logged, demo, has_review):
    assert ("coldframe review" in next_commands(*launched(f"--data=demo:{demo}"))) == has_review
    assert not [message for message in logged if message.startswith("task.")]  # None is derived.


def test_labels_are_read_though_records_lie_beside_them(launched, tmp_path):
    folder = labelled_folder(tmp_path / "pets")
    (folder / "old.tfrecord").touch()
    config, _ = launched(f"--data={folder}", "--experiment=detector_small")
    assert config.task.train_data.num_examples


def test_the_users_recipe_and_settings_win(launched, tmp_path):
    folder = labelled_folder(tmp_path / "my pets")
    settings = "--params_override=task.validation_data.input_path=other*,trainer.train_steps=7"
    flags = f"--data={folder}/", "--experiment=detector_small", "--minutes=2.5", settings
    config, model_dir = launched(*flags)
    assert (config.trainer.train_steps, config.trainer.train_epochs) == (7, None)
    assert config.task.validation_data.input_path == "other*"
    assert config.task.train_data.num_examples == 6
    assert model_dir == "runs/detector_small-my pets-2.5min"


def test_a_plugins_rule_is_asked_first(launched, monkeypatch):
    rule = 0, lambda facts, means: len(facts.classes) == 3 and ("yolo_small", "I say so")
    monkeypatch.setitem(starters._entries, "mine", rule)
    assert launched("--data=demo:shapes")[0].experiment == "yolo_small"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data=nowhere", "nowhere: does not exist"),
        ("--data=gs://bucket/train-*.tfrecord", "Run `coldframe convert` on a disk"),
        ("--data=a.tfrecord", "holds records, which do not say what they are for"),
        ("--data=demo:shapes --minutes=3 --mode=eval", "--minutes is a budget for training"),
    ],
)
def test_what_cannot_be_trained_on_says_why(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.tfrecord").touch()
    assert main(["train", *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_advice_about_a_flag_of_convert_names_that_command(tmp_path, capsys):
    folder = labelled_folder(tmp_path / "pets")
    next(p for p in (folder / "train").iterdir() if p.suffix != ".xml").unlink()
    assert main(["train", f"--data={folder}"]) == 2
    said = capsys.readouterr().err
    assert "--skip_bad_images" in said and f"coldframe convert {folder} --out=FOLDER" in said


@pytest.mark.slow
def test_a_rerun_resumes_until_the_labels_change_and_the_next_commands_work(
    tmp_path, monkeypatch, capsys, logged
):
    monkeypatch.chdir(labelled_folder(tmp_path / "my pets"))
    settings = TINY | {"experiment": "detector_small", "task.train_data.parser.transforms": []}
    command = ["train", "--data=.", f"--params_override={yaml.safe_dump(settings)}"]
    assert main(command) == main(command) == 0
    assert sum(line.startswith("Converting") for line in logged) == 1
    assert any("is trained to step 4" in line for line in logged)

    label = next((tmp_path / "my pets/train").glob("*.xml"))
    label.write_text(label.read_text().replace("<ymax>18", "<ymax>20"))
    assert main(command) == 0
    assert sorted(os.listdir("runs")) == ["detector_small-my pets", "detector_small-my pets-2"]
    stored = get_experiment(config_files="runs/detector_small-my pets-2/params.yaml")
    assert stored.task.model.detection_generator.max_num_detections == 100

    lines = capsys.readouterr().out.rpartition("Next:\n")[2].splitlines()
    assert len(lines) == 4
    for line in lines:
        assert main(shlex.split(line.replace("INPUT", "test"), comments=True)[1:]) == 0
