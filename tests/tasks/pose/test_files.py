"""`predict` and `export` on a task that takes poses rather than images."""

import json

import numpy as np
import pytest

import coldframe
from coldframe.datasets import convert
from coldframe.inference.job import Job
from tests.support import ROOT


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    overrides = "trainer.train_steps=1,task.model.num_units=8,task.train_data.global_batch_size=8"
    config = coldframe.get_experiment(
        "pose_embedding_small", ROOT / "configs/demo_pose.yaml", overrides
    )
    coldframe.run(config, folder := tmp_path_factory.mktemp("run"), mode="train")
    return folder


def test_one_name_in_two_folders_gives_two_results_and_only_the_pictures_asked_for(run, tmp_path):
    model, poses = coldframe.load(run), np.random.default_rng(0).uniform(0, 99, (1, 13, 2))
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.json").write_text(json.dumps(poses.tolist()))
    for draws in (False, True, True):
        entries = (job := Job(model, str(tmp_path), draws=draws)).run([str(tmp_path)], [])
        assert [entry["neighbours"][0]["pose_file"] for entry in entries] == [
            "b/p.json",
            "a/p.json",
        ]
        assert (tmp_path / "matches.png").exists() == draws
        assert job.pictures == (str(tmp_path / "matches.png") if draws else None)


def test_an_image_size_is_refused(run, tmp_path):
    with pytest.raises(coldframe.ConfigError, match="takes no image"):
        coldframe.export(run, tmp_path / "model.onnx", "onnx", image_size=(8, 8))


def test_a_bvh_file_gives_what_its_converted_records_give(run, shared, tmp_path):
    clip, model = shared / "cmu_mocap/other_skeleton/02_01.bvh", coldframe.load(run)
    convert(clip, tmp_path / "table")
    direct, stored = (
        [entry["embedding"] for entry in Job(model, str(tmp_path), draws=False).run([path], [])]
        for path in (str(clip), str(tmp_path / "table/train-*"))
    )
    np.testing.assert_allclose(direct, stored, atol=1e-3)
