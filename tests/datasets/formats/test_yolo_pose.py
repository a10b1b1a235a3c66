import pytest
import yaml

import coldframe
from coldframe.errors import DataError
from tests.datasets.samples import picture, write

BOX = "0.3 0.3 0.4 0.4"
ROW = f"0 {BOX} 0.25 0.125 2 0 0 0 0.5 0.375 1"


def write_poses(data, config, *rows):
    picture(data / "images" / "a.jpg")
    write(data / "labels" / "a.txt", "\n".join(rows))
    write(data / "data.yaml", f"train: images\nnames: [cat, dog, ball]\n{config}")


def skeleton(out):
    return yaml.safe_load((out / "data.yaml").read_text())["task"]["skeleton"]


def parts(converted):
    return [converted.records["a.jpg"][f"image/object/parts/{key}"] for key in "xyv"]


@pytest.mark.parametrize(
    ("shape", "row", "flags"),
    [
        ("[3, 3]", ROW, [2, 0, 1]),
        ("[3, 3]", f"{ROW} 17", [2, 0, 1]),
        ("[3, 2]", f"0 {BOX} 0.25 0.125 0 0 0.5 0.375", [2, 0, 2]),
        ("[3, 2]", f"0 {BOX} 0.25 0.125 -1 -1 0.5 0.375", [2, 0, 2]),
    ],
)
def test_a_pose_dataset_converts_as_keypoints(data, out, result, shape, row, flags):
    write_poses(data, f"kpt_shape: {shape}\nflip_idx: [2, 1, 0]", row)
    converted = result()
    assert converted.labels == {"a.jpg": [("cat", 8, 4, 40, 20)]}
    assert parts(converted) == [[0.25, 0, 0.5], [0.125, 0, 0.375], flags]
    assert skeleton(out)["flip_pairs"] == [["point_0", "point_2"]]


def test_classes_with_keypoints_are_joined_and_the_others_counted(data, out, result):
    config = "kpt_shape: [3, 3]\nkpt_names:\n  0: [earL, no, earR]\n  1: [earL, no, earR]"
    write_poses(data, config, ROW, f"1{ROW[1:]}", f"2 {BOX}" + " 0" * 9)
    converted = result()
    assert converted.summary["splits"]["train"] == {"images": 1, "objects": 2, "keypoints": 4}
    assert skeleton(out)["names"] == ["earL", "no", "earR"]
    assert skeleton(out)["flip_pairs"] == [["earL", "earR"]]
    assert 'joined to "cat", whose keypoints they share: 1 (dog)' in converted.notes
    assert '"ball", a class without keypoints: 1 (labels/a.txt:3)' in converted.notes


def test_cocos_person_is_known_by_its_mirror_order(data, out, result):
    write_poses(data, "", f"0 {BOX}" + " 0.3 0.3 2" * 17)
    order = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
    write(data / "data.yaml", f"kpt_shape: [17, 3]\nflip_idx: {order}\nnames: [person]")
    result()
    assert (skeleton(out)["names"][1], skeleton(out)["sigmas"][0]) == ("left_eye", 0.026)


@pytest.mark.parametrize(
    ("config", "row", "message"),
    [
        ("kpt_shape: [3, 4]", ROW, "data.yaml: kpt_shape must be"),
        ("kpt_shape: [999999999, 3]", f"0 {BOX}", "at most 10,000"),
        ("kpt_shape: [4, 3]", ROW, "a.txt:1: has 14 values.*a row has 17"),
        ("kpt_shape: [3, 3]", f"{ROW} 0.9", "a.txt:1: .*confidence"),
        ("kpt_shape: [3, 3]", ROW.replace(" 2 ", " 0.97 "), "a.txt:1: .*model's results"),
        ("kpt_shape: [3, 3]\nflip_idx: [1, 2, 0]", ROW, "data.yaml: flip_idx"),
        ("kpt_shape: [3, 3]\nflip_idx: [1, 0]", ROW, "data.yaml: flip_idx"),
        ("kpt_shape: [3, 3]\nkpt_names: {0: [a, b]}", ROW, "must list 3 names"),
        (
            "kpt_shape: [3, 3]\nkpt_names: {0: [a, b, c], 1: [x, y, z]}",
            f"{ROW}\n1{ROW[1:]}",
            "one skeleton",
        ),
    ],
)
def test_faults_are_refused_with_their_place(data, result, config, row, message):
    write_poses(data, config, row)
    with pytest.raises(DataError, match=message):
        result()


def test_a_detector_given_the_folder_reads_its_boxes(data):
    write_poses(data, "kpt_shape: [3, 3]", ROW)
    config = coldframe.get_experiment("retinanet_small", (), f"task.train_data.input_path={data}")
    assert list(coldframe.get_task(config.task).classes.names.values()) == ["cat", "dog", "ball"]
