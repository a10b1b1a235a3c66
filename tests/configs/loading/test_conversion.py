import json
import warnings

import pytest

from coldframe import (
    Config,
    ConfigError,
    ExperimentConfig,
    OneOf,
    get_experiment,
    registry,
    setting,
)
from coldframe.configs.base import Listed
from coldframe.configs.experiment import TrainerConfig
from tests.support import start

RECIPES = [
    name
    for name in registry.experiments.names()
    if "coldframe." in registry.experiments.get(name).__module__
]


class Wheel(Config):
    spokes: int = setting(3, "")


class Spare(Wheel):
    is_flat: bool = setting(False, "")


class Part(OneOf):
    family = "part of a cart"


class Extra(Listed):
    family = "part of a cart"


class Cart(Config):
    spare: Wheel = setting(Spare, "")
    wheels: list[Wheel] = setting([], "")
    fifth: Wheel | None = setting(None, "")
    part: Part = setting(Part, "")
    extras: list[Extra] = setting([], "")


registry.register_variant("part of a cart", "wheel", Wheel, print)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_comes_back_from_json_whether_or_not_it_is_named(name):
    for config in (get_experiment(name), registry.experiments.get(name)()):
        back = ExperimentConfig.from_json(config.to_json())
        assert back == config and type(back.task) is type(config.task)
        assert config.to_dict() == config.as_dict()
    assert type(config.task).from_dict(config.task.to_dict()) == config.task


def test_changed_settings_come_back_without_a_warning():
    changes = {
        "task.train_data": {"input_path": {"a": "x", "b": ["y"]}, "weights": {"a": 1, "b": 3}},
        "task.classes": [{"id": 7, "name": "None"}],
        "trainer": {"train_epochs": 2, "loss_upper_bound": float("inf")},
        "trainer.optimizer_config": {"warmup": None, "ema": {}, "parameter_groups": [{}]},
    }
    config = get_experiment("retinanet_coco", overrides=changes)
    with warnings.catch_warnings(action="error"):
        assert ExperimentConfig.from_json(config.to_json(indent=2).encode()) == config


def test_a_plugins_groups_lists_and_choices_convert_both_ways():
    cart = Cart(
        spare=Spare(is_flat=True),
        wheels=[Wheel(spokes=4)],
        fifth=Wheel(),
        part=Part(wheel=Wheel(spokes=5)),
        extras=[Extra(wheel=Wheel(spokes=6))],
    )
    plain = {
        "spare": {"spokes": 3, "is_flat": True},
        "wheels": [{"spokes": 4}],
        "fifth": {"spokes": 3},
        "part": {"type": "wheel", "wheel": {"spokes": 5}},
        "extras": [{"wheel": {"spokes": 6}}],
    }
    assert cart.to_dict() == json.loads(cart.to_json()) == plain
    assert Cart.from_dict(plain) == cart and Cart.from_dict({}) == Cart()


def test_text_is_read_as_meant():
    assert TrainerConfig.from_dict({"input_pictures": "false"}).input_pictures is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"trainer": {"max_to_keep": 3.9}}', "trainer.max_to_keep must be a whole number"),
        ('{"trainer": {"max_to_kep": 3}}', "Did you mean max_to_keep"),
        ('{"trainer": {}, "trainer": {}}', "twice"),
        ('{"trainer": ', "is not valid JSON"),
        ("[1]", "expected settings"),
        ('{"experiment": "retinanet_cocoa"}', "Did you mean retinanet_coco"),
        ('{"task": {"model": 5}}', 'add "experiment"'),
        ('{"task": {"model": {"min_level": 3}}}', 'add "experiment"'),
    ],
)
def test_faults_are_refused_before_the_library_can_coerce_them(text, message):
    with pytest.raises(ConfigError, match=message):
        ExperimentConfig.from_json(text)


def test_reading_a_config_does_not_load_the_library():
    code = "import sys, coldframe; coldframe.get_experiment('retinanet_coco').as_dict()"
    process = start("-c", f"{code}; print('dataclasses_json' in sys.modules)")
    assert process.communicate()[0] == "False\n"
