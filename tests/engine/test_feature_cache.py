import os

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.dataloaders.reader import Stream
from coldframe.engine import feature_cache
from coldframe.engine.learner import Learner
from coldframe.engine.plan import make_plan
from tests.support import metrics

FROZEN = "task.freeze_backbone=true,task.cached_views=2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDFRAME_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/features"


@pytest.fixture
def learner(configure, tmp_path):
    def build(*overrides):
        plan = make_plan(configure(FROZEN, *overrides), str(tmp_path / "none"), "train")
        learner = Learner(plan.config, plan.task, plan.cluster)
        learner.use_cache()
        return learner

    return build


def fill(learner):
    return learner.cache.rows(learner.config.task.train_data, 0).paths


def test_cached_training_learns_and_scores_what_plain_training_does(train, tmp_path, logged):
    # The step takes the whole cache at once, so its order does not matter.
    settings = "task.train_data.global_batch_size=42,trainer.train_steps=1"
    cached = train("cached", FROZEN, settings, mode="train_and_eval")
    plain = train("plain", "task.freeze_backbone=true", settings, mode="train_and_eval")
    for name, array in plain.items():
        np.testing.assert_allclose(cached[name], array, atol=2e-3, err_msg=name)
    losses = [metrics(tmp_path / name, "validation")[-1]["loss"] for name in ("cached", "plain")]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert any("training: 42 computed and 0 found" in line for line in logged)


def test_the_model_takes_the_stored_features_and_each_pass_has_every_view_once(learner):
    built = learner("task.train_data.global_batch_size=21")
    data = built.config.task.train_data
    batches = list(built.batches(data, tf.distribute.InputContext(), Stream(0)).take(4))
    first, second = (np.vstack([b.inputs for b in batches[n : n + 2]]) for n in (0, 2))
    assert len(np.unique(first, axis=0)) == 42 and not np.array_equal(first, second)
    np.testing.assert_array_equal(np.unique(first, axis=0), np.unique(second, axis=0))
    inputs, labels = batches[0][:2]
    blind = built.outputs(tf.zeros_like(inputs), labels, training=False)
    np.testing.assert_allclose(blind, built.model(inputs), atol=5e-3)


def test_a_stopped_fill_goes_on_and_other_weights_share_nothing(learner, logged):
    paths = fill(learner())
    for path in paths[30:]:
        os.remove(path)
    os.truncate(paths[0], 5)
    assert fill(learner()) == paths and "13 computed and 29 found" in logged[-1]
    changed = learner()
    kernel = changed.model.get_layer("backbone").weights[0]
    kernel.assign(kernel + 1e-3)
    assert not set(fill(changed)) & set(paths)


def test_old_files_make_room_but_recent_ones_stay(learner, folder, monkeypatch):
    monkeypatch.setattr(feature_cache, "KEPT_BYTES", 150)
    folder.mkdir(parents=True)
    for name, time in {"recent": None, "old": (9, 9), "older": (1, 1)}.items():
        (folder / name).write_bytes(bytes(200 if name == "older" else 70))
        os.utime(folder / name, time)
    fill(learner())
    assert {"recent", "old", "older"} & set(os.listdir(folder)) == {"recent", "old"}


def test_a_backbone_that_learns_cannot_be_cached(configure):
    with pytest.raises(coldframe.ConfigError, match="cached_views needs freeze_backbone"):
        configure("task.cached_views=2")
