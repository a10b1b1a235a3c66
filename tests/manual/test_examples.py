"""Follows each page of the manual from top to bottom, in a folder of tiny data."""

import contextlib
import copy
import glob
import json
import runpy
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import coldframe
from coldframe import plugins, registry, testing
from coldframe.cli.main import _parse, main
from coldframe.configs.loading.loader import from_layers, read_layers
from coldframe.configs.models import DINOV2_WEIGHTS
from coldframe.configs.sweep import read_sweep
from coldframe.datasets import Source
from coldframe.datasets.poses.joint_names import JointSettings
from coldframe.engine import dry_run, run as engine
from coldframe.engine.optim.groups import check_patterns
from coldframe.tasks.detr.config import DetrModel, Transformer
from coldframe.tasks.detr.recipes import published_detr
from coldframe.tasks.retinanet.config import Anchor, RetinaNetModel
from tests.manual import user_files
from tests.manual.pages import PAGES, blocks_of, cli_arguments, is_run
from tests.support import ROOT
from tests.tasks.detr.samples import TRANSFORMER

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/counting_plugin"
RECIPES = {"keypoints": "keypoints_small", "pose": "pose_embedding_small", "yolo": "yolo_small"}
"""What a page's YAML is laid over, if not retinanet_small."""
CONVERTS_ITS_OWN = ("first_model", "data")
PRETRAINED = ("resnet", "dinov2")
SCORED = ("first_model", "callbacks", "plugins")
"""Runs of the other pages only train, to save time."""
FOLLOWED = [page for page in PAGES if blocks_of(page) and page != "README"]
"""test_pages.py holds the README's commands to those of first_model."""
real_run, real_dry, real_check = engine.run, dry_run.dry_run, testing.check_task


def noise(text, model, config):
    """Stands in for ImageNet's weights. Without a bias against objects, a detector finds some."""
    random = np.random.default_rng(0)
    shapes = {name: weight.shape for name, weight in coldframe.named_weights(model).items()}
    biases = {name: np.zeros(shape) for name, shape in shapes.items() if name.endswith("bias")}
    return biases | {
        name: random.normal(0, 0.7 / np.sqrt(np.prod(shape[:-1])), shape)
        for name, shape in shapes.items()
        if name.endswith("kernel")
    }


coldframe.register_weights("noise", noise)


def shrunk(config):
    """Two steps of a small network, without a download."""
    config = copy.deepcopy(config)
    task, model, trainer = config.task, config.task.model, config.trainer
    trainer.train_steps, trainer.validation_steps, trainer.input_pictures = 2, 1, False
    trainer.train_epochs = None
    if task.init_checkpoint in ("imagenet", DINOV2_WEIGHTS, "detr_coco"):
        task.init_checkpoint, task.init_checkpoint_modules = "noise:", "all"
    if isinstance(model, coldframe.ImageModelConfig) and model.backbone.type in PRETRAINED:
        model.backbone.type, model.input_size = "tiny", [64, 64, 3]
        if isinstance(model, RetinaNetModel):
            # Four anchors that lie apart. Among more, rounding would decide which an export keeps.
            model.min_level = model.max_level = 5
            model.anchor = Anchor(num_scales=1, aspect_ratios=[1.0], anchor_size=1)
            model.head.num_convs = 0
        if isinstance(model, DetrModel):
            model.transformer = Transformer(**TRANSFORMER)
            model.short_side = model.short_side and 48
            task.min_short_side = None
    return config


def tiny_detr():
    config = shrunk(published_detr())
    config.task.init_checkpoint = "unchanged:"  # Registered with the videos of `user_files`.
    return config


@pytest.fixture(scope="module")
def template(tmp_path_factory, two_cpus):
    """The user's files, with the records and the runs that later pages start from."""
    folder = tmp_path_factory.mktemp("manual")
    user_files.write(folder)
    with contextlib.chdir(folder):
        coldframe.convert("my_dataset", "records")
        config = coldframe.get_experiment("retinanet_small", "records/data.yaml")
        real_run(shrunk(config), "runs/mine")
        shutil.copytree("runs/mine", "runs/other")
    return folder


@pytest.fixture
def workplace(page, template, tmp_path, monkeypatch):
    def short_run(config, model_dir, mode="train_and_eval", **options):
        mode = mode if page in SCORED else "train"
        return real_run(shrunk(config), model_dir, mode=mode, **options | {"minutes": None})

    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if page in CONVERTS_ITS_OWN:
        shutil.rmtree("records")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(plugins, "loaded", {})
    monkeypatch.setitem(registry.models._entries, "detr_coco", tiny_detr)
    # First, since the package looks the name up on first use, and would remember the stand-in.
    monkeypatch.setattr(coldframe, "run", short_run)
    monkeypatch.setattr(engine, "run", short_run)
    monkeypatch.setattr(dry_run, "dry_run", lambda config, *rest: real_dry(shrunk(config), *rest))
    monkeypatch.setattr(testing, "check_task", lambda config: real_check(shrunk(config)))


def run_command(words):
    if words[0] == "pip" and f"./{EXAMPLE.relative_to(ROOT)}" in words:
        plugins.load_plugin(str(EXAMPLE / "object_counter"))
    elif words[:2] == ["coldframe", "sweep"]:
        args = _parse(words[1:])
        layers, trials = read_layers(args.config_file, ()), read_sweep(args.sweep)
        assert len([from_layers(args.experiment, [*layers, trial.layer]) for trial in trials]) == 6
    elif words[0] == "pytest":
        [test] = [f for name, f in runpy.run_path(words[1]).items() if name.startswith("test_")]
        test()
    elif is_run(words):
        expanded = [name for word in cli_arguments(words) for name in glob.glob(word) or [word]]
        assert main(expanded) == 0, words


def load_yaml(block, page):
    if block.file_name == "joints.yaml":
        assert JointSettings(Source(Path.cwd())).joints
    elif block.file_name != "sweep.yaml":  # Its command reads that one.
        Path("block.yaml").write_text(block.text)
        recipe = RECIPES.get(page, "retinanet_small")
        config = coldframe.get_experiment(recipe, ["records/data.yaml", "block.yaml"])
        if groups := config.trainer.optimizer_config.parameter_groups:
            check_patterns(coldframe.get_task(config.task).build_model(), groups)


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_can_be_followed(page, workplace, logged):
    variables = {"__name__": page}
    for block in blocks_of(page):
        if name := block.file_name:
            Path(name).write_text(block.text)
        match block.language:
            case "sh":
                for words in block.commands:
                    run_command(words)
            case "python" if not name:
                exec(block.text, variables)
            case "python" if not name.startswith("test_"):
                plugins.load_plugin(name)
            case "yaml":
                load_yaml(block, page)
            case "json":
                entries = json.loads(Path("found/predictions.json").read_text())
                assert json.loads(block.text).keys() == entries[0].keys()
            case "toml":
                shown = tomllib.loads(block.text)["project"].items()
                real = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
                assert all(real[key] == value for key, value in shown)
    # A run outlives a callback that fails, so its status does not tell.
    assert not [message for message in logged if message.startswith("The callback")]
