import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, kitti, picture, pictures, write, write_kitti

CAT = LABELS["a.jpg"][0]


@pytest.fixture
def official(data):
    for folder in ("training/image_2", "training/image_3", "testing/image_2"):
        pictures(data / folder)
    write_kitti(data / "training" / "label_2")
    write(data / "training" / "calib" / "a.txt", "P0:" + " 7.07e+02" * 12)
    for split, names in (("train", "b"), ("val", "a"), ("test", "a\nb")):
        write(data / "ImageSets" / f"{split}.txt", names)
    return data / "training"


def test_labels_go_to_the_left_camera_of_the_training_folder(official, result):
    converted = result()
    assert (converted.labels, converted.splits) == (LABELS, {"train": ["b.jpg"], "val": ["a.jpg"]})
    assert converted.records["a.jpg"]["image/encoded"] == [
        (official / "image_2/a.jpg").read_bytes()
    ]
    assert result(official / "label_2").labels == LABELS


def test_a_missing_image_is_not_replaced_by_its_namesake(official, result):
    (official / "image_2" / "a.jpg").unlink()
    with pytest.raises(DataError, match=r"1 of 2 images are not under .*image_2: a\."):
        result()


def test_dont_care_is_no_class_and_a_constant_score_is_no_result(data, result):
    pictures(data / "images")
    rows = kitti([CAT, ("DontCare", 1, 2, 3, 4)]).replace("\n", " 1.0\n")
    write(data / "labels" / "a.txt", rows)
    write(data / "labels" / "b.txt", "")
    converted = result()
    assert converted.labels == {"a.jpg": [CAT], "b.jpg": []}
    assert converted.summary["classes"] == ["cat"]
    assert "DontCare regions left out: 1 (labels/a.txt:2)" in converted.notes


def test_a_short_row_is_refused_with_its_line(data, result):
    pictures(data)
    write(data / "a.txt", kitti([CAT]) + "cat 0 0 0 8 4 40")
    with pytest.raises(DataError, match=r"a\.txt:2: has 6 values after the class"):
        result()


@pytest.mark.parametrize("name", ["Zone 1", "Zone 12", "Bus 2 deck", "2wheeler", "Cola 500ml"])
@pytest.mark.parametrize(
    "row", ["0.00 0 -1.5 8 4 40 20 1.5 1.6 3.9 1 1.7 20 -1.5", "0 0 0 8 4 40 20 0 0 0 0 0 0 0"]
)
def test_digits_in_a_class_do_not_shift_the_box(data, result, name, row):
    picture(data / "a.jpg")
    write(data / "a.txt", f"{name} {row}\nCar {row} 1\n")
    assert result().labels == {"a.jpg": [(name, 8, 4, 40, 20), ("Car", 8, 4, 40, 20)]}


def test_an_image_may_be_named_like_a_split(data, result):
    for stem in ("a", "test"):
        picture(data / f"{stem}.jpg")
        write(data / f"{stem}.txt", "Car 0 0 0 8 4 40 20 0 0 0 0 0 0 0")
    assert result().labels["test.jpg"] == [("Car", 8, 4, 40, 20)]
