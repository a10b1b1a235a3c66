import re

import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, coco, pictures, write, write_json


def test_only_images_boxes_and_categories_are_needed(data, result):
    pictures(data)
    write_json(data / "labels.json", coco(ids={"cat": 17, "dog": 18, "unused": 90}))
    converted = result()
    assert converted.labels == LABELS
    assert converted.ids == {"cat": 17, "dog": 18}
    assert converted.summary["classes"] == ["cat", "dog", "unused"]
    assert converted.records["a.jpg"]["image/object/area"] == pytest.approx([32 * 16, 40 * 20])
    assert converted.records["a.jpg"]["image/object/is_crowd"] == [0, 0]


def test_ids_may_be_text_or_mixed_and_area_and_crowds_are_kept(data, result):
    pictures(data)
    document = coco()
    document["images"][1]["id"] = "IMG-b"
    first, second, third = document["annotations"]
    first.update(id=0, image_id="1", category_id="1", area=99.5, iscrowd=1)
    second.update(image_id=1.0, iscrowd=False, area=None)
    third.update(image_id="IMG-b", bbox=["0", "0", "80", "40"])
    converted = result(write_json(data / "labels.json", document))
    assert converted.labels == LABELS
    assert converted.records["b.jpg"]["image/source_id"] == [b"IMG-b"]
    assert converted.records["a.jpg"]["image/object/area"] == pytest.approx([99.5, 800])
    assert converted.records["a.jpg"]["image/object/is_crowd"] == [1, 0]


@pytest.mark.parametrize("parent", ["pets", "cat"])
def test_roboflows_layout_is_read_without_its_parent_category(data, result, parent):
    for split in ("train", "valid", "test"):
        pictures(data / split)
        document = coco()
        for category in document["categories"]:
            category["supercategory"] = parent
        document["categories"].insert(0, {"id": 0, "name": parent, "supercategory": "none"})
        write_json(data / split / "_annotations.coco.json", document)
    converted = result()
    assert converted.splits["val"] == ["valid/a.jpg", "valid/b.jpg"]
    assert converted.summary["classes"] == ["cat", "dog"]
    assert converted.ids == {"cat": 1, "dog": 2}
    assert converted.summary["notes"] == [
        f'Left out category 0, "{parent}": it is an unused parent of the others.'
    ]


def test_a_real_category_0_is_kept(data, result):
    pictures(data)
    write_json(data / "labels.json", coco(ids={"cat": 0, "dog": 1}))
    assert result().ids == {"cat": 0, "dog": 1}


def test_splits_that_number_classes_differently_are_joined_by_name(data, result):
    for split, ids in (("train", {"cat": 5, "dog": 6}), ("val", {"dog": 5, "cat": 6})):
        pictures(data / f"{split}2017")
        write_json(data / "annotations" / f"instances_{split}2017.json", coco(ids=ids))
    converted = result()
    assert (
        converted.labels["train2017/a.jpg"] == converted.labels["val2017/a.jpg"] == LABELS["a.jpg"]
    )
    assert {tuple(r["image/object/class/label"]) for r in converted.records.values()} == {
        (1, 2),
        (2,),
    }
    assert "joined by name" in converted.notes


def test_annotations_without_an_image_or_a_box_are_counted(data, result):
    pictures(data)
    document = coco()
    del document["annotations"][2]["bbox"]
    document["annotations"][2]["segmentation"] = [[0, 0, 30, 5, 9, 9], [80, 20, 70, 40, 60, 9]]
    document["annotations"] += [
        {"image_id": 7, "category_id": 1, "bbox": [1, 1, 5, 5]},
        {"image_id": 1, "category_id": 1, "bbox": []},
    ]
    converted = result(write_json(data / "labels.json", document))
    assert converted.labels == LABELS
    assert "enclosing box: 1 (labels.json, annotations[2])" in converted.notes
    assert "naming no listed image: 1 (labels.json, annotations[3])" in converted.notes
    assert "no box or polygon: 1 (labels.json, annotations[4])" in converted.notes


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("annotations", {"category_id": 9}, 'category_id 9 is not in "categories"'),
        ("annotations", {"bbox": [1, 2, 3]}, "bbox is a list of 3"),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "a bbox value is NaN"),
        ("annotations", {"iscrowd": "maybe"}, 'iscrowd is "maybe"'),
        (
            "annotations",
            {"category_id": None},
            'category_id is missing. Write one of the ids in "categories": 1, 2.',
        ),
        ("images", {"id": 1}, 'id 1 is both "a.jpg" and "b.jpg"'),
        ("images", {"file_name": None}, "file_name is missing"),
        ("categories", {"id": 1}, 'id 1 is both "cat" and "dog"'),
    ],
)
def test_a_faulty_entry_is_refused_by_its_place(data, result, key, change, message):
    pictures(data)
    document = coco()
    document[key][1].update(change)
    with pytest.raises(DataError, match=re.escape(f"labels.json, {key}[1]: {message}")):
        result(write_json(data / "labels.json", document))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"image_id": 1, "score": 0.5}]', 'has no list of "categories"'),
        ('[{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]', "results.*coldframe score"),
        ('{"images": [\n{"id": 1', ":2: is not valid JSON"),
        ('{"images": ' + "[" * 5000, "nested deeper than the limit"),
    ],
)
def test_other_json_is_refused(data, result, content, message):
    with pytest.raises(DataError, match=message):
        result(write(data / "labels.json", content))


def test_a_file_over_the_size_limit_is_refused_unread(data, result):
    with open(data / "labels.json", "wb") as sparse:
        sparse.truncate(2 * 2**30 + 1)
    with pytest.raises(DataError, match="larger than the limit"):
        result(data / "labels.json")
