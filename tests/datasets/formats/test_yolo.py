import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, write, write_yolo, yolo

NAMES = ["cat", "dog"]
SPLITS = {"train": "a.jpg", "val": "b.jpg"}


def write_splits(data, images, labels):
    for split, name in SPLITS.items():
        picture(data / images.format(split) / name)
        write(data / labels.format(split) / f"{name[0]}.txt", yolo(LABELS[name], NAMES))


@pytest.mark.parametrize(
    ("images", "labels", "config"),
    [
        ("images/{}", "labels/{}", "path: ../datasets/pets\ntrain: images/train\nval: images/val"),
        (
            "{}/images",
            "{}/labels",
            "train: ../train/images\nval: ../val/images\ntest: ../test/images",
        ),
        ("{}/images", "{}/labels", "train: C:\\old\\train\\images\nval: [/old/val/images]\ntest:"),
        ("{}", "{}", "train: train\nval: val\nnc: 2"),
        ("images/{}", "annotations/{}", "train: images/train\nval: images/val"),
        ("images/{}", "labels/{}", "nc: 2"),
    ],
)
def test_ultralytics_layouts_are_read_wherever_they_were_written(
    data, result, images, labels, config
):
    write_splits(data, images, labels)
    write(data / "data.yaml", f"{config}\nnames:\n  1: dog\n  0: cat\n")
    converted = result()
    assert {split: converted.labels[name] for split, [name] in converted.splits.items()} == {
        split: LABELS[name] for split, name in SPLITS.items()
    }
    assert converted.ids == {"cat": 0, "dog": 1}


def test_a_config_may_lie_apart_from_its_data(data, result):
    write_splits(data, "images/{}", "labels/{}")
    text = "path: ../data\ntrain: images/train\nval: images/val\nnames: [cat, dog]"
    assert (
        result(write(data.parent / "cfg" / "pets.yaml", text)).labels["val/b.jpg"]
        == LABELS["b.jpg"]
    )


def test_darknet_lists_give_the_splits(data, result):
    write_splits(data, "obj", "obj")
    write(
        data / "obj.data",
        "classes = 2\ntrain = data/t.txt\nvalid=data/v.txt\nnames = data/obj.names",
    )
    write(data / "obj.names", "cat\ndog\n")
    write(data / "t.txt", "data/obj/a.jpg\n")
    write(data / "v.txt", "data\\obj\\b.jpg\r\n")
    converted = result(data / "obj.data")
    assert (converted.labels, converted.splits) == (LABELS, {"train": ["a.jpg"], "val": ["b.jpg"]})


def test_images_may_lie_elsewhere(data, tmp_path, result):
    pictures(tmp_path / "elsewhere")
    write_yolo(data)
    assert result(images=tmp_path / "elsewhere").labels == LABELS


def test_a_polygon_among_boxes_gives_its_enclosing_box(data, result):
    picture(data / "a.jpg")
    write(data / "a.txt", "0\t0.3\t0.3\t0.4\t0.4  \n\n1.00e+00 0.25 0.5 0,5 0.25 0.75 0.75\r\n")
    converted = result()
    assert converted.labels["a.jpg"] == [("0", 8, 4, 40, 20), ("1", 20, 10, 60, 30)]
    assert "enclosing box: 1 (a.txt:3)" in converted.notes
    assert "named by their number" in converted.notes


def test_empty_missing_and_stray_label_files_are_counted(data, result):
    pictures(data, ["a.jpg", "b.jpg", "c.jpg"])
    write_yolo(data, LABELS | {"b.jpg": [], "z.jpg": LABELS["b.jpg"]})
    write(data / "predictions" / "c.txt", "0 0.5 0.5 0.5 0.5")
    converted = result()
    assert converted.labels == {"a.jpg": LABELS["a.jpg"], "b.jpg": [], "c.jpg": []}
    assert "kept as negatives: 2" in converted.notes
    assert "without a label file: 1 (c.jpg)" in converted.notes
    assert "having no image: 2 (predictions/c.txt, z.txt)" in converted.notes


def test_keypoints_are_not_taken_for_a_polygon(data, result):
    picture(data / "a.jpg")
    write(data / "a.txt", "0 0.3 0.3 0.4 0.4 0.9 0.9 2 0.8 0.8 2")
    write(data / "data.yaml", "train: .\nkpt_shape: [2, 3]\nnames: [cat]")
    converted = result(format="yolo")
    assert converted.labels["a.jpg"] == [("cat", 8, 4, 40, 20)]
    assert "Keypoints left out: 1" in converted.notes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["0.25 0.5 0.3 0.5 0.2 0.4 2 0.3 0.6 2"], r"kpt_shape: \[2, 3\]"),
        (["0.25 0.5 0.3 0.5 0.2 0.4 1 0 0 0", "0.5 0.5 0.2 0.2"], r"kpt_shape: \[2, 3\]"),
        (["0.25 0.5 0.3 0.5 0.2 0.4 2"], r"kpt_shape: \[1, 3\]"),
        (["0.25 0.5 0.3 0.5 0.2 0.4 0.3 0.6"], r"kpt_shape: \[2, 2\]"),
        (["0.7 0.7 0.2 0.3 0.65 0.6 0.75 0.8 0.65 0.8 0.75 0.6"], r"kpt_shape: \[4, 2\]"),
        (["0.7 0.7 0.1 0.1 0.9 0.1 0.2 0.9"] * 3, r"kpt_shape: \[2, 2\]"),
        (["0.3 0.3 0.4 0.4 0.87"], "confidence.*model's results"),
        (["0.3 0.3 0.4 0.4 0.87 12"], "a confidence and a track id"),
        (["0.3 0.3 0.4 0.4 0.87 1", "0.4 0.3 0.4 0.4 0.6 1"], "a confidence and a track id"),
        (["0.1 0.1 0.9 0.1 0.5 0.9 0.87"], "one more than a polygon"),
    ],
)
def test_long_rows_that_are_no_polygon_are_refused_by_their_cause(data, result, rows, message):
    picture(data / "a.jpg")
    write(data / "a.txt", "".join(f"0 {row}\n" for row in rows))
    with pytest.raises(DataError, match=rf"a\.txt:1: .*{message}"):
        result()


@pytest.mark.parametrize(
    ("row", "corners", "note"),
    [
        ("0.3 0.3 0.4 0.4 7", (8, 4, 40, 20), "Track ids left out: 1"),
        ("0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6", (32, 16, 48, 24), "would also fit a box and keypoints"),
        ("0 0 1 0 1 1 0 1 0 0", (0, 0, 80, 40), "enclosing box"),
        ("0.1 0.1 0.9 0.1 0.5 1", (8, 4, 72, 40), "enclosing box"),
    ],
)
def test_track_ids_and_true_polygons_are_read(data, result, row, corners, note):
    picture(data / "a.jpg")
    write(data / "a.txt", f"0 {row}")
    converted = result()
    assert converted.labels == {"a.jpg": [("0", *corners)]}
    assert note in converted.notes


def test_labels_that_match_no_image_are_refused_as_such(data, result):
    pictures(data, ["x.jpg"])
    write_yolo(data)
    with pytest.raises(DataError, match=r"a\.txt, b\.txt\) do not match .* images \(x\.jpg"):
        result()


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.txt", "\n2 0.5 0.5 0.1 0.1", "b.txt:2: class 2 has no name"),
        ("b.txt", "cat 0.5 0.5 0.1 0.1", 'b.txt:1: the class is "cat"'),
        ("b.txt", "0 0.9 0.5 0.5 0.1 0.1", "b.txt:1: has 6 values"),
        ("b.txt", "0 40 20 10 10", "b.txt:1: a box reaches 45, but this format holds fractions"),
        ("b.txt", "0 nan 0.5 0.1 0.1", 'b.txt:1: a coordinate is "nan"'),
        ("data.yaml", "train: .\nnc: 3\nnames: [cat, dog]", "3 classes, but names 2"),
        ("data.yaml", "train: nowhere\nnames: [cat, dog]", '"nowhere", which does not exist'),
        ("data.yaml", LAUGHS + "names: *a60", "passes the limit"),
    ],
)
def test_faults_are_refused_with_their_place(data, result, name, content, message):
    pictures(data)
    write_yolo(data)
    write(data / name, content)
    with pytest.raises(DataError, match=message):
        result()


def test_one_label_file_for_two_images_is_refused(data, result):
    pictures(data, ["a.jpg", "a.png", "b.jpg"])
    write_yolo(data)
    with pytest.raises(DataError, match=r"a\.txt: could label"):
        result()


def test_one_flat_outline_does_not_make_rotated_boxes_keypoints(data, result):
    picture(data / "a.jpg")
    write(data / "a.txt", "0 .4 .4 .6 .45 .55 .6 .35 .55\n" * 20 + "0 .4 .4 .6 .4 .6 .4 .4 .4")
    assert result().labels == {"a.jpg": [("0", 28, 16, 48, 24)] * 20}


def test_a_section_of_settings_is_no_split(data, result):
    picture(data / "a.jpg")
    write(data / "a.txt", "0 .5 .5 .5 .5")
    write(data / "data.yaml", "train: .\nevaluation: {iou: 0.5}\nnames: [cat]")
    assert result().labels == {"a.jpg": [("cat", 20, 10, 60, 30)]}


def test_a_stale_path_may_lead_through_a_folder_named_dev(data, result):
    picture(data / "images" / "a.jpg")
    write(data / "labels" / "a.txt", "0 .5 .5 .5 .5")
    write(data / "data.yaml", "train: /home/someone/dev/images\nnames: [cat]")
    assert result().splits == {"train": ["a.jpg"]}
