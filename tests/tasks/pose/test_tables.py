"""The pose table reader, on records whose keys are spelt out here."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from coldframe.dataloaders.faults import FAULT
from coldframe.errors import ConfigError, DataError
from coldframe.records.pose_keys import PoseKeys
from coldframe.tasks.pose.decoder import PoseDecoder
from coldframe.tasks.pose.tables import read_denormalized_pose_tables, read_pose_tables
from tests.support import example, write_records
from tests.tasks.pose.samples import COCO13, H36M17, STD16, pose_record

LEGACY = ("LEGACY_2DCOCO13", "LEGACY_3DH36M17")


def numbered(path, numbers):
    """A table whose records hold nothing but their number, as the height."""
    return write_records(path, [example({"image/height": n, "image/width": 1}) for n in numbers])


def heights(dataset):
    return [batch["image_sizes"][:, 0, 0].tolist() for batch in dataset.as_numpy_iterator()]


def test_three_tables_give_four_outputs_and_their_exact_rows_in_every_batch(tmp_path):
    paths = [
        write_records(tmp_path / f"t{table}", [pose_record(table)] * size)
        for table, size in enumerate([5, 7, 2])
    ]
    dataset = read_pose_tables(paths, [4, 2, 3], 2, *LEGACY, shuffle=True)
    for batch in dataset.take(6).as_numpy_iterator():
        assert {name: (value.shape, value.dtype) for name, value in batch.items()} == {
            "image_sizes": ((9, 2, 2), np.int64),
            "keypoints_2d": ((9, 2, 13, 2), np.float32),
            "keypoint_scores_2d": ((9, 2, 13), np.float32),
            "keypoints_3d": ((9, 2, 17, 3), np.float32),
        }
        assert batch["image_sizes"][:, 0, 0].tolist() == [100] * 4 + [101] * 2 + [102] * 3
    assert batch["image_sizes"][0].tolist() == [[100, 200], [300, 400]]
    # Values are joint + instance / 2, plus 20 for x and 40 for z.
    assert batch["keypoints_2d"][0, :, 12].tolist() == [[12, 32], [12.5, 32.5]]
    assert batch["keypoints_3d"][8, :, 2].tolist() == [[2, 22, 42], [2.5, 22.5, 42.5]]
    assert batch["keypoint_scores_2d"][0, 1, 4] == 0.25


def test_shards_are_disjoint_and_complete_though_shuffled_with_different_seeds(tmp_path):
    for name, numbers in {"a": range(11), "b": range(11, 14), "c": range(14, 23)}.items():
        numbered(tmp_path / f"table-{name}", numbers)
    seen = []
    for index in range(3):
        options = {"num_shards": 3, "shard_index": index, "seed": 7 * index, "num_epochs": 2}
        [rows] = heights(read_pose_tables([f"{tmp_path}/t*"], [99], 1, shuffle=True, **options))
        first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        assert sorted(first) == sorted(second) and first != second and len(first) in (7, 8)
        seen += first
    assert sorted(seen) == list(range(23))


def test_a_spent_table_drops_out_and_the_last_batch_is_kept_unless_asked(tmp_path):
    paths = [numbered(tmp_path / "a", range(7)), numbered(tmp_path / "b", [10])]
    read = functools.partial(read_pose_tables, paths, [2, 1], 1, num_epochs=1)
    assert heights(read()) == [[0, 1, 10], [2, 3, 4], [5, 6]]
    assert heights(read(drop_remainder=True)) == [[0, 1, 10], [2, 3, 4]]


def test_random_mixing_meets_the_shares_on_average_and_repeats_with_its_seed(tmp_path):
    paths = [numbered(tmp_path / str(table), [table] * 20) for table in range(2)]
    first, again = (
        heights(read_pose_tables(paths, [6, 2], 1, mixing="random", seed=3).take(100))
        for _ in range(2)
    )
    counts = np.sum(first, axis=1)
    assert first == again and len(set(counts)) > 3 and counts.mean() == pytest.approx(2, abs=0.3)


def test_pixels_use_each_instances_size_and_masks_keep_scores_at_the_threshold(tmp_path):
    path = write_records(tmp_path / "t", [pose_record()])
    [batch] = read_denormalized_pose_tables(
        [path], [2], 2, COCO13, H36M17, shuffle=False, num_epochs=1, min_keypoint_score_2d=0.25
    ).as_numpy_iterator()
    assert batch["keypoints_2d"][0, :, 1].tolist() == [[100, 4200], [450, 8600]]
    assert batch["keypoints_3d"][0, 0, 1].tolist() == [1, 21, 41]
    assert batch["keypoint_masks_2d"][0, 0].tolist() == [0] * 4 + [1] * 9


def test_frames_follow_instances_except_in_classes():
    record = {
        "image/height": [1, 2, 3, 4, 5, 6],
        "image/width": [9] * 6,
        "feature/data": np.arange(12.0),
        "image/object/part_3d/A/score": np.arange(6.0),
        **{f"image/object/part_3d/A/center/{axis}": np.arange(6.0) for axis in "yxz"},
    }
    classes = {
        "image/class/label": [0, 2, 2, 3, 9, -1],
        "image/class/confidence": [0.5, 0.9, 0.8, 0.1, 1.0, 1.0],
    }
    sizes = {"num_objects": 2, "num_frames": 3, "feature_dim": 2, "num_classes": 4}
    decoder = PoseDecoder(None, ["A"], include_keypoint_scores_3d=True, **sizes)
    batch = decoder(tf.constant([example(record | classes), example(record)]))
    assert batch["image_sizes"][0, :, :, 0].numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert batch["features"][1, 1].numpy().tolist() == [[6, 7], [8, 9], [10, 11]]
    assert batch["keypoints_3d"].shape == (2, 2, 3, 1, 3)
    assert batch["keypoint_scores_3d"][0, 1, :, 0].numpy().tolist() == [3, 4, 5]
    assert batch["class_targets"].numpy().tolist() == [[[0, 0, 1, 0]] * 2, [[0] * 4] * 2]
    assert batch["class_weights"].numpy().tolist() == [[[1, 0, 1, 1]] * 2, [[0] * 4] * 2]
    unpaired = example(record | {"image/class/label": [1]})
    assert b"differ in length" in decoder.parse(unpaired)[FAULT].numpy()


def test_dataset_class_parser_and_key_names_can_be_replaced(tmp_path):
    path = write_records(tmp_path / "t", [example({"h": 3, "image/width": 4})], "ZLIB")
    read = functools.partial(read_pose_tables, [path], [2], 1)

    def keyed(file):
        return tf.data.TFRecordDataset(file, "ZLIB").enumerate()

    batch = next(iter(read(dataset_class=keyed, common_module=PoseKeys("h", image_sizes="hw"))))
    assert batch["hw"].numpy().tolist() == [[[3, 4]]] * 2

    def creator(num_objects, **_):
        spec = {"h": tf.io.FixedLenFeature([num_objects], tf.int64)}
        return lambda record: tf.io.parse_single_example(record, spec)

    batch = next(iter(read(dataset_class=keyed, input_example_parser_creator=creator)))
    assert batch["h"].numpy().tolist() == [[3], [3]]


def test_a_wrong_profile_is_refused_with_table_record_key_and_the_profile_that_fits(tmp_path):
    path = write_records(tmp_path / "t", [pose_record(), pose_record(names_3d=STD16)])
    message = f"{path}, record 2: image/object/part_3d/Hip/center/y is missing. The 3D profile 3DS"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        next(iter(read_pose_tables([path], [2], 2, *LEGACY)))


def test_each_fault_in_a_batch_is_told_apart_and_spares_its_neighbours():
    knee, nose = "image/object/part/LEFT_KNEE/center/x", "image/object/part_3d/Neck/Nose/center/z"
    cases = {
        pose_record(changes={knee: None}): f"{knee} is missing. Check the keypoint profile",
        pose_record(changes={nose: [1.0] * 3}): f"{nose} has 3 values, not 2 (num_instances",
        pose_record(changes={knee: [0.0, np.nan]}): f"{knee} is not finite",
        pose_record(changes={"image/width": None}): "image/width is missing",
        pose_record(changes={knee: [1, 2]}): "it is not a tf.Example",
        b"\xff garbage": "it is not a tf.Example",
    }
    decoder = PoseDecoder(*LEGACY, num_objects=2)
    batch = decoder.parse(tf.constant([*cases, pose_record()]))
    *faults, sound = (fault.decode() for fault in batch[FAULT].numpy())
    for fault, start in zip(faults, cases.values(), strict=True):
        assert fault.startswith(start)
    assert sound == "" and batch["keypoints_3d"][-1, 1, 16].numpy().tolist() == [16.5, 36.5, 56.5]
    assert b"not finite" in decoder.parse(list(cases)[2])[FAULT].numpy()
    assert f"{knee} is a int64_list" in decoder.hint(faults[4], list(cases)[4])


@pytest.mark.parametrize(
    ("patterns", "sizes", "options", "message"),
    [
        ([], [], {}, "at least one table"),
        (["a", "b"], [1], {}, "a batch size for each"),
        (["a"], [0], {}, "at least 1"),
        (["a"], [1], {"num_shards": 2}, "shard_index must be from 0 to 1, not None"),
        (["a"], [1], {"keypoint_names_2d": "2DSTD14"}, "Did you mean 2DSTD13"),
        (["a"], [1], {"keypoint_names_2d": "3DSTD16"}, "a 3D profile"),
    ],
)
def test_bad_arguments_are_refused(patterns, sizes, options, message):
    with pytest.raises(ConfigError, match=message):
        read_pose_tables(patterns, sizes, 1, **options)


def test_an_empty_table_cannot_be_read_for_ever(tmp_path):
    with pytest.raises(DataError, match="holds no records"):
        read_pose_tables([numbered(tmp_path / "t", [])], [1], 1, shuffle=True)
