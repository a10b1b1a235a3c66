"""The loader, offline. `benchmarks/pretrained_weights.py` compares real weights with timm."""

import hashlib
import re

import huggingface_hub.constants
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

from coldframe.configs.models import Backbone, NormActivation, ResNet
from coldframe.errors import UserError
from coldframe.models.pretrained import hub
from coldframe.models.pretrained.timm import adopt_convention, is_pretrained, load_pretrained
from tests.torch_names import resnet18_state

RESNET18 = Backbone(resnet=ResNet(model_id=18, convention="timm"))
IMAGENET = "timm/resnet18.a1_in1k"
COMMIT = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
LATER = "f" * 40


@pytest.fixture(scope="module")
def model():
    return RESNET18.build(NormActivation())


@pytest.fixture(scope="module")
def state():
    return resnet18_state()


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty hub cache on a machine with no network."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))

    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    return tmp_path


def store(cache, repository, commit, state, name="model.safetensors"):
    """Lays out a download of the main branch as the hub's client does."""
    folder = cache / f"models--{repository.replace('/', '--')}"
    path = folder / "snapshots" / commit / name
    path.parent.mkdir(parents=True)
    (folder / "refs").mkdir(exist_ok=True)
    (folder / "refs" / "main").write_text(commit)
    save_file(state, path)
    return path


def test_hub_names_and_files_are_told_from_checkpoints():
    assert all(map(is_pretrained, ["imagenet", "timm/resnet18.a1_in1k", "hf://a/b"]))
    assert is_pretrained("weights/r18.safetensors") and is_pretrained("timm/resnet18.a1_in1k@v2")
    assert not any(map(is_pretrained, ["runs/first", "/runs/first", "ckpt-100", ""]))


def test_a_convention_is_adopted_only_when_none_is_stated():
    unset, stated = Backbone(), Backbone(resnet=ResNet(convention="garden"))
    adopt_convention(unset, "imagenet")
    adopt_convention(stated, "imagenet")
    assert (unset.resnet.convention, stated.resnet.convention) == ("timm", "garden")


def test_the_pinned_weights_load_quietly_from_the_cache_though_main_has_moved(
    model, state, hub_cache, capfd, monkeypatch
):
    digest = hashlib.sha256(store(hub_cache, IMAGENET, COMMIT, state).read_bytes()).hexdigest()
    monkeypatch.setitem(hub.PINS, IMAGENET, hub.PINS[IMAGENET]._replace(sha256=digest))
    store(hub_cache, IMAGENET, LATER, {key: 0 * value for key, value in state.items()})
    load_pretrained(model, RESNET18, "imagenet")
    kernel = model.get_layer("level3_block0_step1_conv").kernel.numpy()
    assert kernel[0, 2, 5, 100] == state["layer2.0.conv1.weight"][100, 5, 0, 2]
    norm = model.get_layer("level5_block0_shortcut_norm")
    assert_array_equal(norm.moving_variance, state["layer4.0.downsample.1.running_var"])
    assert_array_equal(model.get_layer("stem_norm").beta, state["bn1.bias"])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("source", ["imagenet", IMAGENET, f"hf://{IMAGENET}/model.safetensors"])
def test_other_content_under_a_pinned_name_is_refused(model, state, hub_cache, source):
    path = store(hub_cache, IMAGENET, COMMIT, state)
    with pytest.raises(UserError, match=f"{re.escape(str(path))}: is not the published.*Delete it"):
        load_pretrained(model, RESNET18, source)


def test_another_hub_model_takes_main_and_says_how_to_keep_to_it(model, state, hub_cache, logged):
    source, name = "hf://me/mine/small/r18.safetensors", "small/r18.safetensors"
    store(hub_cache, "me/mine", COMMIT, state, name)
    load_pretrained(model, RESNET18, source)
    fixed = logged.pop().split()[-1]
    store(hub_cache, "me/mine", LATER, {key: 0 * value for key, value in state.items()}, name)
    load_pretrained(model, RESNET18, source)
    assert not model.get_layer("stem_norm").beta.numpy().any()
    load_pretrained(model, RESNET18, fixed)
    assert_array_equal(model.get_layer("stem_norm").beta, state["bn1.bias"])


def test_being_offline_says_which_file_to_fetch(model, hub_cache):
    with pytest.raises(UserError, match=f"{IMAGENET}/resolve/{COMMIT}/model.safetensors"):
        load_pretrained(model, RESNET18, "imagenet")


@pytest.mark.parametrize("key", ["layer1.2.conv1.weight", "layer4.1.conv2.weight"])
def test_weights_of_another_network_are_refused_and_change_nothing(model, state, tmp_path, key):
    path = str(tmp_path / "other.safetensors")
    save_file(state | {key: np.ones((64, 64, 3, 3), "float32")}, path)
    model.get_layer("stem_norm").beta.assign(np.zeros(64))
    with pytest.raises(UserError, match=rf"other\.safetensors: .*ResNet-18.*{key}"):
        load_pretrained(model, RESNET18, path)
    assert not model.get_layer("stem_norm").beta.numpy().any()


@pytest.mark.parametrize(
    ("backbone", "source", "message"),
    [
        (Backbone(type="mobilenet"), "imagenet", "the backbone is mobilenet"),
        (Backbone(resnet=ResNet(model_id=34)), "imagenet", "not ResNet-34"),
        (Backbone(resnet=ResNet(convention="garden")), "imagenet", "convention to timm"),
        (RESNET18, "absent.safetensors", "cannot be read"),
        (RESNET18, "cut.safetensors", "not a whole safetensors file"),
    ],
)
def test_what_cannot_work_is_refused(model, hub_cache, monkeypatch, backbone, source, message):
    monkeypatch.chdir(hub_cache)
    (hub_cache / "cut.safetensors").write_bytes(b"<html>")
    with pytest.raises(UserError, match=message):
        load_pretrained(model, backbone, source)
