"""The pose embedding task, from its parser to its neighbours."""

import json

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.cli.main import main
from coldframe.datasets import convert
from coldframe.records.pose_profiles import KeypointProfile, register_keypoint_profile
from coldframe.tasks.pose.decoder import PoseDecoder
from coldframe.testing import check_task
from tests.support import ROOT, write_records
from tests.tasks.pose.samples import COCO13, pose_record

TINY = "task.model.num_units=16,task.model.num_blocks=1,task.train_data.global_batch_size=8"
COCO17 = ["nose", "left_eye", "right_eye", "left_ear", "right_ear", *map(str.lower, COCO13[1:])]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("poses") / "data"
    convert("demo:poses", folder)
    return folder


@pytest.fixture(scope="module")
def examples(data):
    records = tf.data.TFRecordDataset(list(map(str, data.glob("val-*")))).batch(64)
    return PoseDecoder("2DSTD13", "3DSTD16", num_objects=2)(next(iter(records)))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    overrides = "trainer.train_steps=1,task.model.num_units=64"
    demo = ROOT / "configs/demo_pose.yaml"
    config = coldframe.get_experiment("pose_embedding_small", demo, overrides)
    model_dir = tmp_path_factory.mktemp("run")
    coldframe.run(config, model_dir, mode="train")
    return model_dir


def task_of(overrides=None):
    return coldframe.get_task(coldframe.get_experiment("pose_embedding", overrides=overrides).task)


def parsed(examples, split, **parser):
    task = task_of({"task": {split: {"parser": parser}}})
    seeds = np.column_stack([np.ones(64, int), np.arange(64)])
    inputs, labels = task.build_parser(getattr(task.config, split))(examples, seeds)
    return inputs.numpy(), labels


@pytest.mark.slow
def test_the_task_keeps_the_contract(data, two_cpus):
    mixed = "task.losses.contrastive_weight=1,task.train_data.parser.stored_view_share=0.5"
    check_task(coldframe.get_experiment("pose_embedding", data / "data.yaml", [TINY, mixed]))


def test_two_replicas_mine_the_global_batch_and_get_the_gradients_of_one(examples, two_cpus):
    task = task_of("task.losses.contrastive_weight=1")
    labels = {key: value[:8] for key, value in parsed(examples, "train_data")[1].items()}
    means = tf.constant(np.random.default_rng(0).normal(size=(8, 2, 4)), tf.float32)

    def gradient(rows):
        mean = tf.gather(means, rows)
        with tf.GradientTape() as tape:
            tape.watch(mean)
            outputs = {
                "mean": mean,
                "stddev": tf.sigmoid(mean),
                "match_scale": 1,
                "match_offset": 0,
            }
            losses = task.compute_losses(
                {k: tf.gather(v, rows) for k, v in labels.items()}, outputs
            )
            total = tf.add_n([loss.total for loss in losses.values()])
        return tape.gradient(total, mean)

    def half():
        return gradient(
            4 * tf.distribute.get_replica_context().replica_id_in_sync_group + tf.range(4)
        )

    both = tf.function(lambda: two_cpus.gather(two_cpus.run(half), 0), autograph=False)()
    np.testing.assert_allclose(both, gradient(tf.range(8)), atol=1e-3)


def test_a_pose_within_the_least_distance_is_no_negative(examples):
    poses = parsed(examples, "validation_data")[1]["keypoints_3d"].numpy()
    outputs = {"mean": tf.zeros([2, 2, 4]), "match_scale": 1.0, "match_offset": 0.0}
    for other, expected in ((poses[0] * [1, -1, -1], 0), (poses[20], np.log(2))):
        labels = {"keypoints_3d": tf.constant([poses[0], other], tf.float32)}
        loss = task_of().compute_losses(labels, outputs)["triplet_loss"]
        np.testing.assert_allclose(loss.total, expected, atol=1e-5)


def test_stored_views_are_taken_in_pixels_and_equal_their_cameras_projections(examples):
    # The same pixels, as fractions of an image twice as wide.
    wide = examples | {
        "image_sizes": examples["image_sizes"] * [1, 2],
        "keypoints_2d": examples["keypoints_2d"] / [1, 2],
    }
    stored = parsed(wide, "validation_data", stored_view_share=1)[0]
    np.testing.assert_allclose(stored, parsed(examples, "validation_data")[0][:, :2], atol=1e-4)


def test_a_mirrored_pose_keeps_its_views_and_dropout_spares_the_torso(examples):
    still = {f"aug_{name}": [0, 0] for name in ("azimuth", "elevation", "roll")}
    inputs, labels = parsed(
        examples, "train_data", **still, aug_distance=[1e6, 1e6], keypoint_dropout_share=1
    )
    poses, plain = labels["keypoints_3d"].numpy(), parsed(examples, "validation_data")[1]
    is_mirrored = np.isclose(poses[:, 6], plain["keypoints_3d"][:, 7] * [1, -1, 1]).all(axis=1)
    assert 20 < is_mirrored.sum() < 44
    seen = inputs[..., 2] == 1
    assert seen[..., [1, 2, 7, 8]].all() and not inputs[~seen].any()
    assert seen[..., 9:].mean() == pytest.approx(0.8, abs=0.06)
    # From straight ahead, the line between the shoulders points the same way in 2D and 3D.
    flat, solid = inputs[:, 0, 1, :2] - inputs[:, 0, 2, :2], poses[:, 2, :2] - poses[:, 3, :2]
    np.testing.assert_allclose(np.arctan2(*flat.T), np.arctan2(*solid.T), atol=1e-3)


def test_predict_finds_a_moved_and_enlarged_pose_in_keypoint_results(
    trained, examples, tmp_path, logged
):
    poses = examples["keypoints_2d"][:9, 0].numpy()[..., ::-1] * 1000
    np.save(tmp_path / "index.npy", poses)
    points = np.column_stack([2 * poses[4] + [30, 70], np.ones(13)])[[0] * 5 + [*range(1, 13)]]
    entry = {"file_name": "a.jpg", "keypoints": points[::-1].ravel().tolist()}
    entry["keypoint_names"] = COCO17[::-1]
    (tmp_path / "found.json").write_text(json.dumps([{"keypoints": [0] * 51}, entry]))
    flags = [f"--model_dir={trained}", f"--out={tmp_path}/out", f"--index={tmp_path}/index.npy"]
    assert main(["predict", *flags, f"{tmp_path}/found.json"]) == 0
    [result] = json.loads((tmp_path / "out/predictions.json").read_text())
    assert (result["file_name"], result["pose_index"], len(result["embedding"])) == ("a.jpg", 1, 32)
    best, second, *_ = result["neighbours"]
    assert best["pose_index"] == 4 and best["distance"] < 1e-3 < second["distance"]
    assert (tmp_path / "out/matches.png").exists()
    assert any("left out 1 of 2 poses" in message for message in logged)


def test_without_an_index_a_pose_is_not_its_own_neighbour():
    pose = np.ones((13, 3)).tolist()
    entries = [{"embedding": [x], "normalized_keypoints": pose} for x in (0.0, 5.0, 1.0)]
    task_of().build_serving().finish(entries, None)
    assert [[n["index"] for n in e["neighbours"]] for e in entries] == [[2, 1], [2, 0], [0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"bbox": [1, 2, 3, 4]}], "pose 0: it has no `keypoints`"),
        ([[[1, 2]] * 14], "pose 0: it has 14 points, but the model takes 13"),
        ({"keypoints": [1, 2, 1], "keypoint_names": ["nose"]}, "no point LEFT_SHOULDER"),
        ([{"keypoints": ["a", "b"]}], "not a list of numbers"),
        ([], "holds no pose"),
    ],
)
def test_a_file_that_is_not_poses_is_refused(tmp_path, content, message):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(coldframe.DataError, match=message):
        list(task_of().build_serving().read(str(tmp_path / "a.json")))


def test_training_on_another_profile_stops_and_names_the_one_that_fits(tmp_path, capsys):
    path = write_records(tmp_path / "t.tfrecord", [pose_record()])
    flags = ["--experiment=pose_embedding_small", "--mode=train", f"--model_dir={tmp_path}/run"]
    assert main(["train", *flags, f"--params_override=task.train_data.input_path={path}"]) == 2
    assert (
        f"{path}, record 1: image/object/part_3d/HEAD/center/y is missing. "
        "The 3D profile LEGACY_3DH36M17 fits"
    ) in capsys.readouterr().err


def test_a_registered_profile_picks_its_joints_by_role(examples):
    roles = {"top": "HEAD", "base": "PELVIS"}
    stick = KeypointProfile(["top", "base"], 2, ["base"], [("top", "base")], roles=roles)
    register_keypoint_profile("STICK", stick)
    task = task_of("task.model.keypoint_profile=STICK")
    views = task.build_parser(task.config.validation_data)(examples, np.zeros((64, 2), int))[0]
    np.testing.assert_allclose(np.linalg.norm(views[..., :2], axis=-1) - [1, 0], 0, atol=1e-5)
    assert np.all(views[..., 0, 0] < 0)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.keypoint_profile=3DSTD16", "must name a 2D profile"),
        ("losses.triplet_weight=0", "to keep poses apart"),
        ("validation_data.parser.stored_view_share=0.5", "0 or 1 in validation"),
        ("train_data.decoder.type=simple_decoder", "must be pose_decoder"),
    ],
)
def test_settings_that_cannot_work_are_refused(override, message):
    with pytest.raises(coldframe.ConfigError, match=message):
        task_of(f"task.{override}")
