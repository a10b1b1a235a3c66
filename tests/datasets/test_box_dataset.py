import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, write, write_coco, write_csv


@pytest.mark.parametrize(
    ("corners", "mended", "note"),
    [
        ((-2, 4, 82, 20), [(0, 4, 80, 20)], "clipped to the image"),
        ((70, 4, 170, 20), [(70, 4, 80, 20)], "as if the image was resized after labelling"),
        ((40, 20, 8, 4), [(8, 4, 40, 20)], "were swapped"),
        ((8, 4, 8, 20), [], "having no area"),
        ((90, 4, 99, 20), [], "being off the image"),
    ],
)
def test_a_faulty_box_is_mended_or_dropped_and_its_line_is_given(
    data, result, corners, mended, note
):
    picture(data / "a.jpg")
    converted = result(write_csv(data, {"a.jpg": [("dog", 1, 2, 30, 40), ("cat", *corners)]}))
    assert converted.labels["a.jpg"] == [("dog", 1, 2, 30, 40), *(("cat", *c) for c in mended)]
    assert converted.summary["splits"]["train"]["objects"] == 1 + len(mended)
    assert f"{note}: 1 (labels.csv:3)" in converted.notes


@pytest.mark.parametrize("other", ["Café", "cafe\u0301", "caf é"])
def test_names_that_differ_only_in_spelling_are_kept_apart_and_pointed_out(data, result, other):
    picture(data / "a.jpg")
    converted = result(write_csv(data, {"a.jpg": [(other, 1, 2, 30, 40), ("café", 1, 2, 30, 40)]}))
    assert converted.ids == {other: 1, "café": 2}
    assert f'"{other}" and "café"' in converted.notes


def test_two_files_that_label_one_image_are_refused(data, result):
    pictures(data)
    write(data / "copy.json", write_coco(data).read_bytes())
    with pytest.raises(DataError, match=r"labels\.json: labels .*a\.jpg, and so does .*copy\.json"):
        result()


def test_a_source_without_boxes_is_refused(data, result):
    pictures(data)
    with pytest.raises(DataError, match="holds no boxes"):
        result(write_csv(data, {"a.jpg": []}))


def test_a_damaged_image_is_skipped_only_on_request(data, result):
    pictures(data, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
    write_csv(data / "train", LABELS | {"c.jpg": LABELS["a.jpg"]})
    write_csv(data / "val", {"d.jpg": LABELS["a.jpg"]})
    write(data / "c.jpg", (data / "c.jpg").read_bytes()[:900])
    with pytest.raises(DataError, match=r"c\.jpg: is a damaged image.*--skip_bad_images"):
        result()
    converted = result(skip_bad_images=True)
    assert converted.splits["train"] == ["a.jpg", "b.jpg"]
    assert "Unreadable images left out, with their labels: 1 (c.jpg)" in converted.notes


@pytest.mark.parametrize(("other", "is_split"), [("val", True), ("bus", False)])
def test_image_folders_are_splits_only_if_all_are_named_so(data, result, other, is_split):
    labels = {f"{folder}/{n}.jpg": LABELS["a.jpg"] for folder in ("train", other) for n in range(5)}
    pictures(data, labels)
    assert len(result(write_csv(data, labels)).splits["val"]) == (5 if is_split else 2)
