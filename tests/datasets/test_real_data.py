import json
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from coldframe.datasets import convert
from tests.datasets.samples import pixel_boxes, run


def voc_boxes(path):
    corners = ("xmin", "ymin", "xmax", "ymax")
    return [
        (element.findtext("name"), *(float(element.findtext(f"bndbox/{c}")) for c in corners))
        for element in ElementTree.parse(path).findall("object")
    ]


@pytest.mark.parametrize(
    "folder",
    [
        "pascalvoc_format",
        "coco_format_v1",
        "coco_format_v2",
        "yolo_format",
        "cvat_format",
        "openimages_format",
    ],
)
def test_every_annotation_set_of_voc100_gives_the_same_boxes(shared, out, folder):
    sets = shared / "voc100" / "gts"
    converted = run(sets / folder, out)
    assert (len(converted.records), sum(map(len, converted.labels.values()))) == (100, 273)
    for name, record in converted.records.items():
        expected = sorted(voc_boxes(sets / "pascalvoc_format" / name.replace(".jpg", ".xml")))
        assert sorted(pixel_boxes(record)) == expected
    if folder == "pascalvoc_format":
        assert sum(sum(r["image/object/difficult"]) for r in converted.records.values()) == 38


def test_bccds_csv_agrees_with_its_xml(shared, out):
    xml = run(shared / "bccd", out)
    assert [len(names) for names in xml.splits.values()] == [205, 87, 72]
    classes = Counter(box[0] for boxes in xml.labels.values() for box in boxes)
    assert classes == {"RBC": 4155 - 2, "WBC": 372, "Platelets": 361}
    assert "no area: 2" in xml.notes and "00338" in xml.notes and "00343" in xml.notes
    assert run(shared / "bccd" / "test.csv", out).labels == xml.labels


def test_coco_keeps_its_ids_crowds_and_bytes(shared, out):
    converted = run(shared / "coco_tiny", out)
    assert converted.summary["splits"] == {
        "train": {"images": 50, "objects": 470},
        "val": {"images": 50, "objects": 382},
    }
    assert sum(sum(r["image/object/is_crowd"]) for r in converted.records.values()) == 10
    assert (converted.ids["person"], converted.ids["toilet"]) == (1, 70)
    name = "val2017/000000006818.jpg"
    assert converted.records[name]["image/source_id"] == [b"6818"]
    assert converted.records[name]["image/encoded"] == [(shared / "coco_tiny" / name).read_bytes()]


@pytest.mark.garden
def test_model_gardens_decoder_reads_our_records(shared, out):
    import tensorflow as tf
    from official.vision.dataloaders.tf_example_decoder import TfExampleDecoder

    convert(shared / "coco_tiny", out)
    truth = json.loads((shared / "coco_tiny/annotations/instances_val2017.json").read_text())
    images = {image["id"]: image for image in truth["images"]}
    records = tf.data.TFRecordDataset([str(path) for path in out.glob("val-*")])
    for decoded in records.map(TfExampleDecoder().decode).as_numpy_iterator():
        image = images.pop(int(decoded["source_id"]))
        objects = [entry for entry in truth["annotations"] if entry["image_id"] == image["id"]]
        size = (image["height"], image["width"])
        assert decoded["image"].shape == (*size, 3)
        assert list(decoded["groundtruth_classes"]) == [entry["category_id"] for entry in objects]
        assert list(decoded["groundtruth_is_crowd"]) == [entry["iscrowd"] for entry in objects]
        assert list(decoded["groundtruth_area"]) == pytest.approx([e["area"] for e in objects])
        boxes = [(y, x, y + h, x + w) for x, y, w, h in (entry["bbox"] for entry in objects)]
        np.testing.assert_allclose(
            decoded["groundtruth_boxes"] * (size * 2), np.reshape(boxes, (-1, 4)), atol=0.01
        )
    assert not images
