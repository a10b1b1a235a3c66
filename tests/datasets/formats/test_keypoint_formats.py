import json

import numpy as np
import pytest
import tensorflow as tf
import yaml
from PIL import Image

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import Notes, convert
from coldframe.datasets.keypoints.skeletons import completed
from coldframe.errors import DataError
from tests.support import image_bytes

HEADER = "scorer,me,me,me,me\nbodyparts,earL,earL,earR,earR\ncoords,x,y,x,y\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def converted(source, out, **options):
    """The skeleton, each image's stored lists by its name, and the notes."""
    notes = " ".join(convert(source, out, **options)["notes"])
    images = {}
    for record in tf.data.TFRecordDataset(list(map(str, out.glob("*.tfrecord")))):
        features = tf.train.Example.FromString(record.numpy()).features.feature
        lists = {k: list(getattr(v, v.WhichOneof("kind")).value) for k, v in features.items()}
        images[lists["image/filename"][0].decode()] = {
            key.removeprefix("image/object/"): value for key, value in lists.items()
        }
    return yaml.safe_load((out / "data.yaml").read_text())["task"].get("skeleton"), images, notes


def coco(category=None, image=None, *annotations):
    default = {"image_id": 1, "category_id": 3, "bbox": [8, 6, 16, 12], "area": 100}
    default["keypoints"] = [8, 12, 2, 99, 99, 0, 24, 6, 1]
    parts = {"keypoints": ["nose", "left_ear", "right_ear"], "skeleton": [[1, 2], [1, 3]]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"} | (image or {})],
        "annotations": [default | changes for changes in annotations or [{}]],
        "categories": [{"id": 3, "name": "cat"} | parts | (category or {})],
    }
    return json.dumps(document)


def test_coco_keypoints_keep_their_skeleton_flags_and_area(data, out):
    write(data, {"a.jpg": image_bytes(), "cats.json": coco({"sigmas": [0.1, 0.2, 0.2]})})
    skeleton, images, _ = converted(data, out)
    assert skeleton == {
        "names": ["nose", "left_ear", "right_ear"],
        "flip_pairs": [["left_ear", "right_ear"]],
        "edges": [["nose", "left_ear"], ["nose", "right_ear"]],
        "sigmas": [0.1, 0.2, 0.2],
        "category_id": 3,
        "category_name": "cat",
    }
    stored = images["a.jpg"]
    assert [stored[f"parts/{k}"] for k in "xyv"] == [[0.25, 0, 0.75], [0.5, 0, 0.25], [2, 0, 1]]
    assert (stored["area"], stored["bbox/count"], stored["image/id"]) == ([100], [1], [b"1"])


def test_boxes_win_only_beside_a_box_file_or_on_request(data, tmp_path):
    files = {"person_keypoints.json": coco(), "instances.json": coco(None, None, {"keypoints": []})}
    write(data, {"a.jpg": image_bytes(), **files})
    both = convert(data, tmp_path / "1")
    assert both["format"] == "coco" and "--format=coco_keypoints" in " ".join(both["notes"])
    assert converted(data, tmp_path / "2", format="coco_keypoints")[0]
    assert converted(data / "person_keypoints.json", tmp_path / "3")[0]
    assert convert(data / "person_keypoints.json", tmp_path / "4", format="coco")["classes"]


def test_a_lone_object_without_a_box_takes_the_whole_frame(data, out):
    write(data, {"a.jpg": image_bytes(), "cats.json": coco(None, None, {"bbox": None})})
    stored = converted(data, out)[1]["a.jpg"]
    assert [stored[f"bbox/{k}"] for k in ("xmin", "ymin", "xmax", "ymax")] == [[0], [0], [1], [1]]
    assert stored["parts/x"] == [0.25, 0, 0.75]


def test_keypoints_turn_with_an_image_that_was_labelled_unturned(data, out):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (32, 24)).save(data / "a.jpg", exif=exif)
    write(data, {"cats.json": coco(None, {"width": 32, "height": 24})})
    stored = converted(data, out)[1]["a.jpg"]
    assert (stored["parts/x"], stored["parts/y"]) == ([0.5, 0, 0.75], [0.25, 0, 0.75])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (coco(None, None, {"keypoints": [1, 2, 2]}), r"annotations\[0\]: keypoints has 3 values"),
        (coco(None, None, {"keypoints": [1, 2, 7] * 3}), "a visibility is 7"),
        (coco(None, None, {"keypoints": [100, 2, 2] * 3}), "nose lies far outside a.jpg"),
        (coco(None, None, {"keypoints": [0] * 9}), "holds no labelled keypoint"),
        (coco(None, None, {}, {"bbox": None}), r"annotations\[1\]: has no bbox"),
        (coco(None, None, {"keypoints": [1, 2, 0.9] * 3}), "0.9, a confidence.*model's results"),
        (coco(None, None, {"category_id": None}), 'one of the ids in "categories": 3'),
        (coco({"sigmas": [0.1]}), "sigmas has 1 values for 3 parts"),
        (coco({"keypoints": ["a", "b", "a"]}), 'has "a" twice'),
        (coco({"keypoints": []}), 'no category lists its "keypoints"'),
    ],
)
def test_faulty_coco_keypoints_are_refused(data, out, text, words):
    write(data, {"a.jpg": image_bytes(), "cats.json": text})
    with pytest.raises(DataError, match=f"cats.json.*{words}"):
        convert(data, out)


def test_an_edge_that_names_no_part_is_left_out(data, out):
    write(data, {"a.jpg": image_bytes(), "cats.json": coco({"skeleton": [[1, 2], [32, 33]]})})
    skeleton, _, notes = converted(data, out)
    assert skeleton["edges"] == [["nose", "left_ear"]]
    assert "Edges left out" in notes and "skeleton[1]" in notes


@pytest.mark.parametrize(
    ("bbox", "corners"),
    [
        ([8, 12, 16, 0], [8, 4, 24, 20]),
        ([8, 6, 0, 12], [2, 6, 14, 18]),
        ([8, 12, 0, 0], [6.8, 10.8, 9.2, 13.2]),
    ],
)
def test_a_flat_box_is_widened_and_keeps_its_keypoints(data, out, bbox, corners):
    write(data, {"a.jpg": image_bytes(), "cats.json": coco(None, None, {"bbox": bbox})})
    _, images, notes = converted(data, out)
    stored = [images["a.jpg"][f"bbox/{key}"][0] for key in ("xmin", "ymin", "xmax", "ymax")]
    assert np.multiply(stored, [32, 24, 32, 24]) == pytest.approx(corners, abs=1e-4)
    assert images["a.jpg"]["parts/x"] == [0.25, 0, 0.75]
    assert "widened" in notes


def test_a_deeplabcut_project_joins_its_videos_by_part_name(data, out):
    newer = "scorer,,,me,me\nbodyparts,,,earR,earR\ncoords,,,x,y\nlabeled-data,two,0.png,16,18\n"
    older = HEADER + "labeled-data\\one\\0.png,8,6,,\n"
    files = {
        "config.yaml": "bodyparts: [earL, earR]\nskeleton:\n- [earL, earR]\n- [earL, objectA]\n",
        "labeled-data/one/0.png": image_bytes(format="PNG"),
        "labeled-data/two/0.png": image_bytes(format="PNG", seed=1),
        "labeled-data/one/CollectedData_me.csv": older,
        "labeled-data/one/machinelabels.csv": older,
        "labeled-data/two/CollectedData_me.csv": newer,
        "training-datasets/iteration-0/CollectedData_me.csv": older,
    }
    write(data, files)
    skeleton, images, notes = converted(data, out)
    assert skeleton["edges"] == skeleton["flip_pairs"] == [["earL", "earR"]]
    assert [images["one/0.png"][f"parts/{k}"] for k in "xyv"] == [[0.25, 0], [0.25, 0], [2, 0]]
    assert [images["two/0.png"][f"parts/{k}"] for k in "xyv"] == [[0, 0.5], [0, 0.75], [0, 2]]
    assert images["one/0.png"]["area"] == [24 * 32]
    assert "objectA" in notes and "whole frame" in notes


def animals(*rows, parts="nose tail nose tail", who="m m f f"):
    twice = ([name for name in names.split() for _ in "xy"] for names in (who, parts))
    header = zip(["individuals", "bodyparts"], twice, strict=True)
    count = len(parts.split())
    lines = ["scorer" + ",a,a" * count, *(",".join([title, *cells]) for title, cells in header)]
    return "\n".join([*lines, "coords" + ",x,y" * count, *rows])


def test_individuals_that_are_alike_become_objects_with_boxes_around_their_points(data, out):
    rows = "a.png,4,6,14,16,20,12,30,12", "b.png,,,,,10,10,,", "c.png,,,,,,,,"
    pictures = {f"{name}.png": image_bytes(format="PNG", seed=ord(name)) for name in "abc"}
    write(data, pictures | {"x.csv": animals(*rows)})
    skeleton, images, notes = converted(data / "x.csv", out)
    assert skeleton["names"] == ["nose", "tail"] and images.keys() == {"a.png", "b.png"}
    np.testing.assert_allclose(images["a.png"]["parts/x"], np.divide([4, 14, 20, 30], 32))
    # The usual animal is 10 px long. A side has half of that at least, and a tenth is added to it.
    for name, boxes in {
        "a.png": [[3, 5, 15, 17], [19, 8.5, 31, 15.5]],
        "b.png": [[7, 7, 13, 13]],
    }.items():
        sides = [images[name][f"bbox/{key}"] for key in ("xmin", "ymin", "xmax", "ymax")]
        np.testing.assert_allclose(np.transpose(sides) * [32, 24, 32, 24], boxes, atol=1e-4)
    assert "--individuals=joined" in notes and "Frames without any label, left out: 1" in notes


@pytest.mark.parametrize("who", ["m m f", "m f single"])
def test_individuals_whose_parts_differ_stay_joined_unless_asked(data, out, who):
    text = animals(
        "a.png,4,6,14,16,20,12",
        parts="nose tail nose" if who[2] == "m" else "nose nose nest",
        who=who,
    )
    write(data, {"a.png": image_bytes(format="PNG"), "x.csv": text})
    skeleton, _, notes = converted(data / "x.csv", out)
    assert len(skeleton["names"]) == 3 and "--individuals=separate" in notes
    skeleton, images, notes = converted(
        data / "x.csv", out.with_name("again"), individuals="separate"
    )
    assert len(images["a.png"]["bbox/xmin"]) == 2 and "nest" not in skeleton["names"]
    assert ("belong to no animal" in notes) == ("single" in who)


def test_joined_individuals_make_one_skeleton_and_decimal_commas_are_read(data, out):
    text = "scorer;a;a;a;a\nindividuals;m;m;f;f\nbodyparts;tip;tip;tip;tip\ncoords;x;y;x;y\n"
    write(data, {"a.png": image_bytes(format="PNG"), "x.csv": text + "a.png;0,5;6;33;NaN\n"})
    with pytest.raises(DataError, match=r"x\.csv:5: y of tip"):
        convert(data / "x.csv", out)
    write(data, {"x.csv": text + "a.png;0,5;6;33;3\n"})
    skeleton, images, notes = converted(data / "x.csv", out, individuals="joined")
    assert skeleton["names"] == ["m_tip", "f_tip"]
    np.testing.assert_allclose(images["a.png"]["parts/x"], [0.5 / 32, 33 / 32])
    assert "Keypoints outside their image, kept: 1 (x.csv:5 f_tip)" in notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "a.png,1,2,3\n", ":4: has 4 cells, but the header has 5"),
        (HEADER + "a.png,1,2,3,four\n", ":4: y of earR"),
        (HEADER + "b.png,1,2,3,4\n", "images are not under"),
        (HEADER.replace("x,y\n", "x,x\n"), '"earR" has two x columns'),
        (HEADER.replace("x,y\n", "x,likelihood\n"), "holds predictions"),
    ],
)
def test_faulty_deeplabcut_labels_are_refused(data, out, text, words):
    write(data, {"a.png": image_bytes(format="PNG"), "CollectedData.csv": text})
    with pytest.raises(DataError, match=f"CollectedData.csv.*{words}"):
        convert(data, out)


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("nose leftear rightear tail", [["leftear", "rightear"]]),
        ("R_wing L_wing paw_LF paw_RF", [["L_wing", "R_wing"], ["paw_LF", "paw_RF"]]),
        ("LeftEye RightEye left_hand", []),
        ("earL earR paw1LH paw4RH", []),
        ("head tail", []),
    ],
)
def test_pairs_come_from_names_only_when_every_side_has_a_partner(names, pairs):
    assert completed(Skeleton(names=names.split()), "", Notes()).flip_pairs == pairs


def test_mirror_mouse_has_its_known_counts_and_is_never_flipped(shared, out):
    skeleton, images, _ = converted(shared / "mirror_mouse", out)
    flags = np.array([image["parts/v"] for image in images.values()])
    assert flags.shape == (90, 17) and (flags == 0).sum() == 134
    assert skeleton["flip_pairs"] == []
