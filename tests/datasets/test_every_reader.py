"""Rules that hold in every format."""

import json
import shutil

import pytest

from coldframe.errors import DataError
from tests.datasets import samples
from tests.datasets.samples import LABELS, WRITERS, picture, pictures, write, write_json

BOXES = LABELS["a.jpg"]
LEARNT = {"a.jpg": BOXES}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("1f3a9c2e-a.jpg", "a.jpg"),
        ("a.jpg", "1f3a9c2e-a.jpg"),
        ("1f3a9c2e-my_cat_1.jpg", "my cat (1).jpg"),
        ("caf%C3%A9%20a.jpg", "café a.jpg"),
        ("café a.jpg", "caf%C3%A9%20a.jpg"),
    ],
)
def test_a_name_that_a_tool_changed_pairs_with_its_image(data, result, writer, written, file):
    picture(data / file)
    writer(data, {written: BOXES})
    converted = result()
    assert converted.labels == {file: BOXES}
    assert "upload prefix or percent-encoding" in converted.notes


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("written", "files"),
    [("20240101-a.jpg", ["20240102-a.jpg"]), ("a.jpg", ["11111111-a.jpg", "22222222-a.jpg"])],
)
def test_a_changed_name_is_never_guessed(data, result, writer, written, files):
    pictures(data, files)
    writer(data, {written: BOXES})
    with pytest.raises(DataError, match=r"not under|do not match|could be any of|could label"):
        result()


IN_FOLDERS = [writer for writer in WRITERS if writer is not samples.write_ultralytics]


@pytest.mark.parametrize("writer", IN_FOLDERS)
def test_split_folders_may_have_any_spelling(data, result, writer):
    for folder in ("TrainingSet", "VALIDATE", "test_data"):
        pictures(data / folder, LEARNT)
        writer(data / folder, LEARNT)
    assert result().splits == {
        "train": ["TrainingSet/a.jpg"],
        "val": ["VALIDATE/a.jpg"],
        "test": ["test_data/a.jpg"],
    }


@pytest.mark.parametrize(
    ("writer", "folder", "lists"),
    [
        (samples.write_voc, "Annotations", "imagesets/main"),
        (samples.write_labelme, "labels", "ImageSets"),
        (samples.write_kitti, "labels", "ImageSets"),
        (samples.write_yolo, ".", "."),
    ],
)
def test_split_lists_may_have_any_spelling(data, result, writer, folder, lists):
    pictures(data / "images")
    writer(data / folder)
    write(data / lists / "Training.txt", "b.jpg")
    write(data / lists / "Validation.txt", "a.jpg")
    assert result().splits == {"train": ["b.jpg"], "val": ["a.jpg"]}


def test_a_yolo_configs_keys_may_have_any_spelling(data, result):
    for folder in ("x", "y"):
        pictures(data / folder, LEARNT)
        samples.write_yolo(data / folder, LEARNT)
    write(data / "data.yaml", "Train: y\nValidation: x\nnames: [cat, dog]")
    assert result().splits == {"train": ["y/a.jpg"], "val": ["x/a.jpg"]}


@pytest.mark.parametrize("writer", IN_FOLDERS)
@pytest.mark.parametrize("boxes", [[], [("cat", 8, 4, 8, 20)]])
def test_a_training_split_without_an_object_is_refused(data, out, result, writer, boxes):
    for split, labels in (("train", {"a.jpg": boxes}), ("val", LEARNT)):
        pictures(data / split, labels)
        writer(data / split / "labels" if writer is samples.write_kitti else data / split, labels)
    (data / "train" / "classes.txt").unlink(missing_ok=True)
    with pytest.raises(DataError, match=r"train split of .* has no object"):
        result()
    assert not out.exists()


@pytest.mark.parametrize("good", LABELS)
@pytest.mark.parametrize("fault", ["damaged", "negative"])
def test_a_made_split_leaves_the_only_objects_to_training(data, result, good, fault):
    pictures(data)
    [other] = LABELS.keys() - {good}
    samples.write_voc(data, {good: BOXES, other: BOXES if fault == "damaged" else []})
    if fault == "damaged":
        write(data / other, "?")
    converted = result(skip_bad_images=True)
    assert converted.summary["splits"] == {
        "train": {"images": 1 + (fault == "negative"), "objects": 2}
    }
    assert converted.notes.count(f": 1 ({other})") == 1 and "80/20" not in converted.notes


def coco_with(*scores):
    document = samples.coco(LEARNT)
    for annotation, score in zip(document["annotations"], scores, strict=False):
        annotation["score"] = score
    return document


SCORED = {
    "a.json": json.dumps(coco_with(0.9, 0.4)),
    "a.csv": "file,class,xmin,ymin,xmax,ymax,Confidence\na.jpg,cat,8,4,40,20,0.9",
    "a.xml": samples.voc("a.jpg", BOXES).replace("</name>", "</name><score>0.9</score>"),
    "a.txt": samples.kitti(BOXES).replace("\n", " 0.9\n"),
    "gt/gt.txt": "1,1,8,4,32,16,0.9,-1,-1,-1",
    "b.json": json.dumps(
        [{"data": {"image": "a.jpg"}, "predictions": [{"result": [samples.studio_box(*BOXES[0])]}]}]
    ),
}


@pytest.mark.parametrize("name", SCORED)
def test_results_given_as_labels_are_refused(data, result, name):
    pictures(data, ["a.jpg", "img1/000001.jpg"])
    write(data / name, SCORED[name])
    with pytest.raises(DataError, match=f"{name}.*a model's results, not labels"):
        result()


@pytest.mark.parametrize(("scores", "is_noted"), [((1, 1.0), False), ((0.9,), True)])
def test_labels_may_have_a_constant_score_or_a_few_from_a_model(data, result, scores, is_noted):
    pictures(data, LEARNT)
    converted = result(write_json(data / "a.json", coco_with(*scores)))
    assert converted.labels == LEARNT
    assert ("a model's confidence" in converted.notes) == is_noted


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", "cat,10,20,30,40,a.jpg,80,40\n", "makesense.*without a header.*label_name"),
        ("l.csv", "annotation_id,annotator,image,label,lead_time\n", "Label Studio.*JSON"),
        ("Label/a.txt", "Tabby cat 10.5 20 40 60\r\n", "OID toolkit.*Open Images CSV"),
        ("a.txt", "cat 0.87 10 20 40 60\n", "confidence.*results"),
        ("a.txt", "gsd:0.1\n1.0 2.0 9.0 2.0 9.0 8.0 1.0 8.0 plane 0\n", "DOTA.*YOLO OBB"),
        ("det.txt", "1,-1,10,20,30,40,0.9,-1,-1,-1\n", "MOTChallenge"),
        ("l.xml", '<dataset><images><image file="a.jpg"/></images></dataset>', "dlib.*VOC"),
        ("l.xlsx", "PK", "spreadsheet.*CSV"),
        ("l.json", '{"categories": {}, "items": [{"annotations": [{"label_id": 0}]}]}', "Datumaro"),
        ("l.json", '[{"annotations": [{"label": "a", "coordinates": {}}]}]', "Create ML.*COCO"),
        ("l.json", '{"objects": [{"classTitle": "a"}]}', "Supervisely.*COCO"),
        ("l.json", '{"metadata": {"1": {"vid": "1", "xy": [2, 1, 2, 3, 4]}}}', "VIA 3.*COCO"),
        ("l.json", '{"images": [{"file": "a", "detections": [{"conf": 0.9}]}]}', "MegaDetector"),
        ("l.ndjson", '{"data_row": {}}\n{"data_row": {}}', "Labelbox.*COCO"),
    ],
)
def test_another_tools_file_is_refused_by_its_name(data, result, name, content, message):
    pictures(data)
    path = write(data / name, content)
    for source in (data, path):
        with pytest.raises(DataError, match=f"{name}: .*{message}"):
            result(source)


@pytest.mark.parametrize(
    "writer", [samples.write_labelme, samples.write_label_studio, samples.write_via]
)
def test_a_tools_json_may_be_named_as_the_source(data, result, writer):
    pictures(data.parent / "shots", LEARNT)
    assert result(writer(data, LEARNT), images=data.parent / "shots").labels == LEARNT
    shutil.rmtree(data.parent / "shots")
    with pytest.raises(DataError, match="1 of 1 images are not under"):
        result()


@pytest.mark.parametrize("writer", IN_FOLDERS)
def test_a_folder_named_dev_is_the_validation_split(data, result, writer):
    for folder in ("train", "dev", "test"):
        pictures(data / folder, LEARNT)
        writer(data / folder, LEARNT)
    assert result().splits["val"] == ["dev/a.jpg"]


@pytest.mark.parametrize("key", ["Split", "SUBSET", "set"])
@pytest.mark.parametrize("tool", ["label_studio", "via"])
def test_an_attribute_states_the_split_as_a_column_does(data, result, tool, key):
    pictures(data)
    splits = {"a.jpg": "Validation", "b.jpg": "Training"}
    if tool == "via":
        entries = samples.via().items()
        document = {k: e | {"file_attributes": {key: splits[e["filename"]]}} for k, e in entries}
    else:
        annotations = [{"result": [samples.studio_box(*BOXES[0])]}]
        document = [
            {"data": {"image": n, key: s}, "annotations": annotations} for n, s in splits.items()
        ]
    converted = result(write_json(data / "labels.json", document))
    assert converted.splits == {"train": ["b.jpg"], "val": ["a.jpg"]}
    assert "80/20" not in converted.notes


@pytest.mark.parametrize(
    "writer", [samples.write_voc, samples.write_labelme, samples.write_coco, samples.write_csv]
)
def test_an_image_found_only_beside_other_annotations_is_noted(data, result, writer):
    pictures(data / "monday")
    writer(data / "monday", {"b.jpg": BOXES})
    writer(data / "friday", LEARNT)
    assert "only beside other annotations" in result().notes
    pictures(data / "friday", LEARNT)
    assert "only beside other annotations" not in result().notes


@pytest.mark.parametrize("score", ["87%", "87"])
def test_a_confidence_may_be_a_percentage_but_a_grade_is_none(data, result, score):
    pictures(data, LEARNT)
    write(data / "a.csv", SCORED["a.csv"].replace("0.9", score))
    with pytest.raises(DataError, match="a model's results, not labels"):
        result()
    write(data / "a.csv", SCORED["a.csv"].replace("0.9", "3"))
    assert result().labels == {"a.jpg": BOXES[:1]}


def test_an_attribute_named_category_id_does_not_make_a_file_coco(data, result):
    pictures(data, LEARNT)
    write(
        data / "a.json",
        json.dumps(samples.via(LEARNT))
        .replace('"name": "cat"', '"category_id": "7"')
        .replace('"name": "dog"', '"category_id": "9"'),
    )
    assert result().ids.keys() == {"7", "9"}
    shape = {"label": "cat", "points": [[8, 4], [40, 20]], "shape_type": "rectangle"}
    write_json(data / "a.json", samples.labelme("a.jpg", [shape | {"category_id": 7}]))
    assert result().labels == {"a.jpg": BOXES[:1]}


def marked(tool, key, value):
    """The name and content of a file whose one object has this attribute."""
    labels = {"a.jpg": BOXES[:1]}
    if tool == "coco":
        document = samples.coco(labels)
        document["annotations"][0]["attributes"] = {key: value}
        return "a.json", json.dumps(document)
    if tool == "voc":
        pair = f"<attribute><name>{key}</name><value>{value}</value></attribute>"
        text = samples.voc("a.jpg", BOXES[:1])
        return "a.xml", text.replace("</object>", f"<attributes>{pair}</attributes></object>")
    box = samples.studio_box(*BOXES[0])
    choice = box | {"value": box["value"] | {"choices": [key if value == "True" else value]}}
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [box, choice]}]}
    return "a.json", json.dumps([task])


@pytest.mark.parametrize("tool", ["coco", "voc", "label_studio"])
@pytest.mark.parametrize(("value", "mark"), [("True", 1), ("__undefined__", 0), ("a bit", 0)])
def test_difficult_is_read_from_attributes_and_other_values_pass(data, result, tool, value, mark):
    pictures(data, LEARNT)
    name, content = marked(tool, "difficult", value)
    record = result(write(data / name, content)).records["a.jpg"]
    assert record["image/object/difficult"] == [mark]
    assert samples.pixel_boxes(record) == BOXES[:1]
