"""Models without a run directory: packed runs and named models. And filters of their results."""

import json
import shutil

import huggingface_hub.constants
import numpy as np
import pytest

import coldframe
from coldframe.cli.main import main
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.errors import UserError
from coldframe.models.pretrained import hub
from tests.support import image_bytes
from tests.tiny import labelled_folder

pytestmark = pytest.mark.slow
AWKWARD = "a|b *c* [d](e), f"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A run, and the same packed. Nothing refers to the place where the pack lies."""
    root = tmp_path_factory.mktemp("trained")
    images = labelled_folder(root / "images", {s: ["cat", AWKWARD] * 2 for s in ("train", "val")})
    coldframe.convert(images, root / "records")
    config = coldframe.get_experiment("tiny_retinanet", [root / "records/data.yaml"])
    coldframe.run(config, root / "run")
    assert main(["export", f"--model_dir={root}/run", "--format=hub", f"--out={root}/new"]) == 0
    (root / "new").rename(root / "packed")
    (root / "a.jpg").write_bytes(image_bytes(seed=1))
    return root


@pytest.fixture(scope="module")
def expected(root):
    return coldframe.load(root / "run").predict(root / "a.jpg")[0]


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty hub cache on a machine with no network."""

    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    return tmp_path / "hub"


@pytest.fixture
def repository(root, hub_cache):
    folder, commit = hub_cache / "models--me--cats", "c" * 40
    shutil.copytree(root / "packed", folder / "snapshots" / commit)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(commit)
    return "me/cats"


def predicted(root, out, *flags):
    assert main(["predict", *flags, f"--out={out}", str(root / "a.jpg")]) == 0
    return json.loads((out / "predictions.json").read_text())


def test_a_packed_run_predicts_and_scores_as_its_run_and_names_no_path(root, expected):
    [found] = coldframe.load(root / "packed").predict(root / "a.jpg")
    assert len(found["boxes"]) == 10 and found["class_names"] == expected["class_names"]
    np.testing.assert_array_equal(found["boxes"], expected["boxes"])
    scores = coldframe.evaluate(root / "packed", data=root / "records")
    assert scores == pytest.approx(coldframe.evaluate(root / "run"))
    assert not any(root.name.encode() in p.read_bytes() for p in (root / "packed").iterdir())


def test_the_card_has_classes_scores_and_data_as_text(root):
    card = (root / "packed/README.md").read_text()
    assert r"| 1 | a\|b \*c\* \[d\](e), f |" in card
    assert "On 4 validation examples" in card and "| AP50 |" in card and "| train | 4 | 4 |" in card


def test_a_card_that_was_edited_is_kept_and_other_weights_are_not_replaced(root, tmp_path):
    out = shutil.copytree(root / "packed", tmp_path / "packed")
    (out / "README.md").write_text("My own words.")
    coldframe.export(root / "run", out, "hub")
    assert (out / "README.md").read_text() == "My own words."
    assert (out / "README.new.md").read_text() == (root / "packed/README.md").read_text()
    (out / "model.safetensors").write_bytes(b"Another model.")
    with pytest.raises(UserError, match="left alone"):
        coldframe.export(root / "run", out, "hub")


def test_a_repository_is_run_by_its_name(root, repository, expected, tmp_path):
    found = predicted(root, tmp_path / "out", f"--model={repository}")
    np.testing.assert_allclose([entry["score"] for entry in found], expected["scores"], atol=1e-6)


@pytest.mark.parametrize("is_remote", [False, True])
def test_training_starts_from_a_packed_run(root, repository, is_remote, tmp_path):
    source = f"hf://{repository}" if is_remote else root / "packed"
    still = "trainer.optimizer_config.learning_rate.cosine.initial_learning_rate=1e-12"
    overrides = f"task.init_checkpoint={source},trainer.train_steps=1,{still}"
    config = coldframe.get_experiment("tiny_retinanet", [root / "records/data.yaml"], overrides)
    coldframe.run(config, tmp_path / "run", mode="train")
    old, new = (Checkpoints(str(at / "run")).require().weights() for at in (root, tmp_path))
    for name in (name for name in old if "moving" not in name):
        np.testing.assert_allclose(new[name], old[name], atol=1e-7)


def test_a_packed_run_cannot_name_code_files_or_addresses(root, tmp_path):
    settings = shutil.copytree(root / "packed", tmp_path / "packed") / "coldframe.json"
    stored = json.loads(settings.read_text())
    (tmp_path / "packed/theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    stored["plugins"] = [str(tmp_path / "packed/theirs.py")]
    stored["task"]["annotation_file"] = stored["task"]["train_data"]["input_path"] = "/absent"
    stored["task"]["validation_data"]["tf_data_service_address"] = "grpc://127.0.0.1:1"
    settings.write_text(json.dumps(stored))
    task = coldframe.load(settings.parent).config.task
    assert not (task.train_data.input_path or task.validation_data.tf_data_service_address)
    settings.write_text(json.dumps(stored | {"experiment": "theirs"}))
    with pytest.raises(UserError, match=r"trained with the plugins.*If you trust them"):
        coldframe.load(settings.parent)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "problem"),
    [("[]", "not a packed run's"), ('{"format_version": 2}', "newer"), ("{", "not valid JSON")],
)
def test_unsound_settings_are_refused(tmp_path, text, problem):
    (tmp_path / "coldframe.json").write_text(text)
    with pytest.raises(UserError, match=rf"coldframe\.json.*{problem}"):
        coldframe.load(tmp_path)


def test_a_plugins_named_model_is_run_by_name_and_from_the_folder_of_its_weights(
    root, expected, monkeypatch, hub_cache
):
    def cats():
        config = coldframe.get_experiment(None, root / "run/params.yaml")
        config.task.init_checkpoint = "published:me/cats"
        return config

    weights = root / "packed/model.safetensors"
    monkeypatch.setitem(hub.PINS, "me/cats", hub.Pin("c" * 40, coldframe.files.sha256(weights)))
    coldframe.register_weights("published", lambda text, *_: hub.read_safetensors(hub.locate(text)))
    coldframe.register_model("cats", cats)
    with pytest.raises(UserError, match=r"hf download me/cats --revision=c+ .* --model=FOLDER\.$"):
        coldframe.load("cats")
    (hub_cache / "models--me--cats/snapshots" / ("c" * 40)).mkdir(parents=True)
    shutil.copy(weights, hub_cache / "models--me--cats/snapshots" / ("c" * 40))
    shutil.copy(weights, hub_cache)
    for source in ("cats", "hf://me/cats", hub_cache):
        [found] = coldframe.load(source).predict(root / "a.jpg")
        np.testing.assert_array_equal(found["boxes"], expected["boxes"])


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(UserError, match="Did you mean detr_coco"):
        coldframe.load("detr_cocoa")


def test_classes_and_a_threshold_leave_the_rest_as_it_was(root, expected, tmp_path):
    pairs = list(zip(expected["class_names"], expected["scores"].tolist(), strict=True))
    threshold = pairs[6][1]
    for name in ("cat", AWKWARD):
        flags = f"--model_dir={root}/run", f"--classes={name}", f"--threshold={threshold}"
        found = [(e["category_name"], e["score"]) for e in predicted(root, tmp_path, *flags)]
        assert found == [(n, round(s, 6)) for n, s in pairs[:7] if n == name]
    predictor = coldframe.load(root / "run")
    assert not len(predictor.predict(root / "a.jpg", threshold=1.0)[0]["boxes"])
    with pytest.raises(UserError, match=r'no class "cart"\. Did you mean cat'):
        predictor.predict(root / "a.jpg", classes="cart")


def test_a_detector_runs_at_another_size(root):
    assert coldframe.load(root / "run", image_size=64).serving.size == (64, 96)
    assert coldframe.load(root / "run", image_size=(16, 32)).serving.size == (16, 32)
    with pytest.raises(UserError, match="--image_size does not suit"):
        coldframe.load(root / "run", image_size=(16, 10**5))
