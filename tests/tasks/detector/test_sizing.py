import math

import numpy as np
import pytest

import coldframe
from coldframe.configs.auto import Means
from coldframe.configs.starters import DatasetFacts, choose_recipe
from coldframe.dataloaders.survey import Sizes
from tests.tasks.detector.samples import scenes

ENDLESS = Means(minutes=1e6)


def resolved(data, *overrides, means=ENDLESS, name="detector_small"):
    config = coldframe.get_experiment(name, overrides=[data, *overrides])
    return coldframe.get_task(config.task, means).resolve()


def test_the_input_has_the_images_shape_and_grows_for_small_objects(tmp_path, logged):
    large, small = (resolved(scenes(tmp_path, (600, 1800), side)).model.size for side in (300, 40))
    for height, width in (large, small):
        assert 2.5 < width / height <= 3.4 and height % 32 == width % 32 == 0
    assert 22 < 40 * min(small[0] / 600, small[1] / 1800) < 30 and large[1] < 600
    assert sum("task.model.input_size is" in line for line in logged) == 2
    assert not any("will be missed" in line for line in logged)


def test_little_time_shrinks_the_input_and_warns_of_what_is_lost(tmp_path, logged):
    config = resolved(scenes(tmp_path, (600, 1800), 20), "task.tile=null", means=Means(minutes=1))
    assert math.prod(config.model.size) < 256**2
    said = "\n".join(logged)
    assert "the most that 1 min on" in said and "100% of the objects are under 8 px" in said


def test_small_objects_in_large_images_are_learnt_in_tiles(tmp_path, logged):
    hurry = Means(minutes=1)
    config = resolved(scenes(tmp_path, (1500, 2000), 48), means=hurry)
    assert config.tile == 2 * max(config.model.size)
    assert not any("will be missed" in line for line in logged)
    assert resolved(scenes(tmp_path, (1500, 2000), 400), means=hurry).tile is None
    assert resolved(scenes(tmp_path, (600, 800), 12), means=hurry).tile is None


def test_auto_tiles_suit_an_input_size_that_is_given(tmp_path):
    data = scenes(tmp_path, (1500, 2000), 64)
    config = resolved(data, "task.tile=auto,task.model.num_classes=null", name="retinanet_small")
    assert config.tile == 2 * max(config.model.size)


@pytest.mark.parametrize(
    ("side", "minutes", "views", "level"),
    [(24, 0.1, 1, 3), (40, 0.1, 1, 4), (40, 0.1, None, 3), (40, 100, 1, 3), (80, 100, None, 4)],
)
def test_small_objects_get_a_finer_level_if_they_need_it_or_there_is_time(
    tmp_path, side, minutes, views, level
):
    data, halved = scenes(tmp_path, (128, 128), side), "task.model.input_size=[64,64,3]"
    cache = {"task.freeze_backbone": bool(views), "task.cached_views": views}
    assert resolved(data, halved, cache, means=Means(minutes=minutes)).model.min_level == level


def test_each_class_counts_alike_unless_it_has_few_objects():
    classes = np.array([7] * 40 + [2] * 10 + [0])
    shares = Sizes(None, None, None, classes).shares
    np.testing.assert_allclose([shares[classes == c].sum() * 2.2 for c in (7, 2, 0)], [1, 1, 0.2])


def test_no_object_of_the_most_crowded_image_is_lost(tmp_path):
    config = resolved(scenes(tmp_path, (64, 64), 8, counts=[1] * 9 + [300]))
    assert config.train_data.parser.max_num_instances >= 300
    kept = config.model.detection_generator.max_num_detections
    assert kept == config.max_num_eval_detections == 450


@pytest.mark.parametrize(
    ("name", "flips"),
    [("left hand", False), ("turnRight", False), ("lung_L", False), ("bright light", True)],
)
def test_a_class_that_names_a_side_turns_the_flip_off(tmp_path, name, flips):
    fixed = "task.model.input_size=[64,64,3]"
    config = resolved(scenes(tmp_path, (64, 64), 8, name=name), fixed)
    assert config.train_data.parser.aug_rand_hflip is flips


def test_the_transformer_is_frozen_and_cached_on_a_cpu_alone(tmp_path):
    data = scenes(tmp_path, (64, 64), 8)
    cpu, gpu = (
        resolved(data, name="detector_dino", means=means)
        for means in (Means(), Means(True, math.inf, 1e13))
    )
    assert cpu.freeze_backbone is True and cpu.cached_views > 1
    assert (gpu.freeze_backbone, gpu.cached_views) == (False, None)


@pytest.mark.parametrize(
    ("images", "objects", "means", "recipe"),
    [
        (200, 900, Means(), "detector_dino"),
        (200, 1100, Means(), "detector_small"),
        (20_000, 900, Means(), "detector_small"),
        (20_000, 20_000, Means(True, math.inf, 1e13), "detector_dino"),
    ],
)
def test_the_recipe_follows_the_amount_of_data_and_the_devices(images, objects, means, recipe):
    settings = {"train_data": {"num_examples": images}, "validation_data": {"num_examples": 50}}
    splits = {"train": {"images": images, "objects": objects}}
    facts = DatasetFacts(splits, ["weed", "crop"], settings)
    assert choose_recipe(facts, means, "cats").experiment == recipe
