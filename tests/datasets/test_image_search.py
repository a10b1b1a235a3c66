import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, write, write_coco

BOXES = LABELS["a.jpg"]


@pytest.mark.parametrize(
    "written",
    [
        "shots\\café 1.jpg",
        "C:\\Users\\kim\\old\\café 1.jpg",
        "/home/kim/shots/café 1.jpg",
        "café 1",
        "SHOTS/CAFÉ 1.JPG",
        "cafe\u0301 1.jpg",
        "café 1.jpeg",
        "/data/upload/3/0a1b2c3d-caf%C3%A9%201.jpg",
        "/data/local-files/?d=shots/caf%C3%A9%201.jpg",
        "https://example.org/café 1.jpg?signature=a/b",
    ],
)
def test_a_path_from_another_machine_finds_its_image(data, result, written):
    path = picture(data / "images" / "shots" / "café 1.jpg")
    pictures(data / "images" / "shots", ["café 11.jpg"])
    write(data / "images" / "shots" / "._café 1.jpg", "clutter from macOS")
    [record] = result(write_coco(data, {written: BOXES})).records.values()
    assert record["image/encoded"] == [path.read_bytes()]


def test_as_much_of_the_path_as_fits_chooses_between_namesakes(data, result):
    pictures(data / "images", ["north/1.jpg", "south/1.jpg"])
    labels = {"old/north/1.jpg": BOXES, "old/south/1.jpg": LABELS["b.jpg"]}
    converted = result(write_coco(data, labels))
    assert converted.labels == {"north/1.jpg": BOXES, "south/1.jpg": LABELS["b.jpg"]}


def test_a_name_that_fits_several_images_is_refused(data, result):
    pictures(data, ["north/1.jpg", "south/1.jpg"])
    with pytest.raises(DataError, match=r'"1.jpg" could be any of .*north/1.jpg, .*south/1.jpg'):
        result(write_coco(data, {"1.jpg": BOXES}))
    assert result(images=data / "south").labels == {"1.jpg": BOXES}


def test_a_missing_image_does_not_borrow_its_namesake(data, result):
    picture(data / "north" / "1.jpg")
    with pytest.raises(DataError, match="both lead to"):
        result(write_coco(data, {"north/1.jpg": BOXES, "south/1.jpg": BOXES}))


def test_a_missing_image_does_not_borrow_its_namesake_in_another_split(data, result):
    pictures(data / "train")
    picture(data / "valid" / "a.jpg")
    write_coco(data / "train")
    write_coco(data / "valid")
    with pytest.raises(DataError, match=r"valid/labels.json: .*b\.jpg"):
        result()


def test_missing_images_are_listed_and_skipped_only_on_request(data, result):
    pictures(data)
    write_coco(data, LABELS | {"x.jpg": BOXES, "y.jpg": BOXES})
    with pytest.raises(DataError, match=r"2 of 4 images are not under .*: x.jpg, y.jpg"):
        result()
    converted = result(skip_bad_images=True)
    assert converted.labels == LABELS
    assert "Missing images left out, with their labels: 2 (x.jpg, y.jpg)" in converted.notes


def test_an_images_folder_near_the_annotations_is_found_and_named(data, result):
    pictures(data / "images")
    converted = result(write_coco(data / "annotations"))
    assert converted.labels == LABELS
    assert f"found outside the source: {data / 'images'}" in converted.notes


def test_linked_folders_are_followed_but_not_in_circles(data, tmp_path, result):
    pictures(tmp_path / "disk")
    (data / "images").symlink_to(tmp_path / "disk")
    (data / "again").symlink_to(data)
    write_coco(data)
    assert result().labels == LABELS
